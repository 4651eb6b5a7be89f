"""`hepclass cv`."""
