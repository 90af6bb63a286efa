"""The home of board definitions and submitted results. There are no boards yet."""
