"""`hepclass ftest`."""
