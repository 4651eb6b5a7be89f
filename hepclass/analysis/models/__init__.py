"""The trained models of an analysis: whether they are current, and how to load them."""
