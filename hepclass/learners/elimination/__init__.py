"""`keep_features`: choosing the features of one fold, on its training events alone."""
