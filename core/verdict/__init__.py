"""The answers that people and programs read: the macro verdict, and the explanation of a ticker's label."""
