"""Repairs for NumPy 2."""
