"""Figures as plain data to PNG and PDF files. Only this package imports matplotlib."""
