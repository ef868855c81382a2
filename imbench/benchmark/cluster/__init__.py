"""Spreading a job over Dask workers."""
