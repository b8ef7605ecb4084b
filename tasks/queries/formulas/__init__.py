"""The language of screens: SQL on one ticker's day, with functions that look back."""
