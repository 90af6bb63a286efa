"""Two runs, compared on the rows that they share."""
