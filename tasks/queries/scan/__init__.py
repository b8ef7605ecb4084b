"""Filtering and ranking the universe on one day."""
