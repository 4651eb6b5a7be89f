"""Draws figures as PNG and PDF files. Only this package imports matplotlib."""
