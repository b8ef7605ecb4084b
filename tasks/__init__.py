"""Steps that touch the world, as plain functions."""
