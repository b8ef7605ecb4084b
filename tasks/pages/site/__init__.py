"""The pages, which the dashboard serves and the report saves."""
