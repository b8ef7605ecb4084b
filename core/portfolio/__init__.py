"""A book of holdings: what each is worth, where its risk comes from, and how large a new position may be."""
