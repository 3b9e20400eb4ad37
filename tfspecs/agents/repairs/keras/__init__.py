"""Repairs for Keras 3."""
