"""`hepclass init`."""
