"""`hepclass demo`."""
