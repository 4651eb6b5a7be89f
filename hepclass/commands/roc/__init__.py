"""`hepclass roc`."""
