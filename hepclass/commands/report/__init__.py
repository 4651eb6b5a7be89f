"""`hepclass report`."""
