"""Whether the labels say anything about what follows them."""
