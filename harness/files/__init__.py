"""Reading tables and YAML as people really save them."""
