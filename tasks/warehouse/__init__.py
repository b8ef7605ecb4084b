"""The working DuckDB file and its published copy."""
