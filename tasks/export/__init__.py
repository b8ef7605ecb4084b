"""Copies of the published tables and views, kept up to date in files or in PostgreSQL."""
