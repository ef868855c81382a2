.PHONY: demo test quick lint

demo:
	@bash scripts/setup.sh demo
	.venv/bin/imbench run --model small --data demo

test:
	@bash scripts/setup.sh test
	.venv/bin/pytest -n auto --maxprocesses 4 --dist loadfile

# The tests of formulas, metrics, scoring and tables: about a minute.
quick:
	@bash scripts/setup.sh test
	.venv/bin/pytest -n auto --maxprocesses 4 -x -q tests/latex tests/formats tests/metrics/trees \
		tests/metrics/test_text_metrics.py tests/scoring/test_scorer.py tests/test_api.py

lint:
	@bash scripts/setup.sh python
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
