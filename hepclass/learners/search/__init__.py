"""Model selection: cross-validation, hyperparameter searches and learning curves."""
