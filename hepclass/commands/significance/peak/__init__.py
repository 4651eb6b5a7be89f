"""`significance` for a config with `peak`."""
