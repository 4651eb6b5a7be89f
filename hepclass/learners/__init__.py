"""Training: each learner fits a predictor to events."""
