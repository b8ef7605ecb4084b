"""The macro verdict, a ticker's explanation and the morning brief."""
