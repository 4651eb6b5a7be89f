"""The discriminant: a layer on top of a model that knows the systematics."""
