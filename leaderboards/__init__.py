"""Boards, the entries submitted to them, and the pages that are rendered from those."""
