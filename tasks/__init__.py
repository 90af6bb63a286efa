"""The built-in tasks: one YAML file each, in a folder per family, with their preprocessors and metrics."""
