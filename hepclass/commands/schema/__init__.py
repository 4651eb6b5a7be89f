"""`hepclass schema`."""
