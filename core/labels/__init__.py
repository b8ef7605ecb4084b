"""The rules that turn figures into a regime, signals and an ensemble's call."""
