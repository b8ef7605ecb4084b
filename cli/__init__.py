"""The `regimes` command."""
