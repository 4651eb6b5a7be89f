"""A scan of signals with `parameters`: each point on its own, and then all together."""
