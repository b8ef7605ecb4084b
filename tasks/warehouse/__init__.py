"""The DuckDB files of a home: the published one, a run's draft of the next, and those kept for undo."""
