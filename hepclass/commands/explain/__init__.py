"""`hepclass explain`."""
