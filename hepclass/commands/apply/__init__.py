"""`hepclass apply`."""
