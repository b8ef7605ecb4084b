"""Turns the stored inputs into snapshots."""
