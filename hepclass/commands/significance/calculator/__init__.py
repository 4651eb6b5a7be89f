"""`hepclass significance` without a config: p and Z for a few numbers."""
