.PHONY: demo test lint

demo:
	@bash scripts/setup.sh demo
	.venv/bin/imbench run --model small --protocol icml2017 --data demo

test:
	@bash scripts/setup.sh test
	.venv/bin/pytest -n auto --maxprocesses 4 --dist loadfile

lint:
	@bash scripts/setup.sh python
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
