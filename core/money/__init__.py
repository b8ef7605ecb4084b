"""Currencies: what a ticker is quoted in, and what one currency was worth in another on each day."""
