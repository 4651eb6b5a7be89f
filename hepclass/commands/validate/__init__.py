"""`hepclass validate`."""
