"""Text for a terminal, a notebook or a Markdown page."""
