"""Annotation and selection: what a method is lent, and how its answers are checked."""
