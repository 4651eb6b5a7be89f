"""Runs stages: fingerprints, the output folder, locks, threads and Dask. It knows no physics."""
