"""`hepclass inspect`."""
