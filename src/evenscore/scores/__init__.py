"""Score ranges, count tables, and how a result responds to a table."""
