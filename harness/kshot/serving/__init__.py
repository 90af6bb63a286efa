"""A saved selector at work: on a file, and behind an HTTP server."""
