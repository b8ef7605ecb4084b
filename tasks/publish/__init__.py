"""The gate, the published file, exports and alerts."""
