"""The command line's entry point. The options are in each command's folder."""
