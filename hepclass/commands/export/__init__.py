"""`hepclass export`."""
