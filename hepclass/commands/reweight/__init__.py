"""`hepclass reweight`."""
