"""Small reference files that ship with the package."""
