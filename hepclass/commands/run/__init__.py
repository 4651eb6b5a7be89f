"""`hepclass run`."""
