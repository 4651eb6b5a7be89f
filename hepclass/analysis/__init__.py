"""The physics that commands share: categories, blinding, and scored and varied events."""
