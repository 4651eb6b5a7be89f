"""`hepclass significance`."""
