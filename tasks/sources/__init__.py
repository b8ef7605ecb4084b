"""Live providers."""
