"""Migrations and views, as SQL files."""
