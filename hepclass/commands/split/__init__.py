"""`hepclass split`."""
