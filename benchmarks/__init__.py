"""Measurements of Panewise beside its peers. Each module with a `main` runs as `python -m benchmarks.NAME`."""
