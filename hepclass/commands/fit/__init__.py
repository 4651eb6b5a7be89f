"""`hepclass fit`."""
