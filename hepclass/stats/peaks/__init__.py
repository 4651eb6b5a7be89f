"""A peak over a smooth background: shapes, likelihoods and tests, as functions of arrays."""
