"""Checks what the sources deliver, reconciles it with what is stored, and quarantines the rest."""
