from imbench.cli.main import main

main()
