"""When each company reports, as it was known on each day, and how far its price has moved on a report."""
