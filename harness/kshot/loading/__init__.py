"""From a task's name, or a user's files, to its checked rows and its metrics."""
