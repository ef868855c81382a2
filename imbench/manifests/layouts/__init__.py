"""The ways that datasets lie on disk: telling which one a folder has, and reading each."""
