"""HTML over the queries."""
