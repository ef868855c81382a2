"""The gate's result, in each of its formats."""
