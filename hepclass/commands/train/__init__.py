"""`hepclass train`."""
