"""The built-in retrievers, one method to a file. They use the same protocol as any plugin."""
