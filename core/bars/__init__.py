"""Daily bars: what a valid one is, and how deliveries become one adjusted history."""
