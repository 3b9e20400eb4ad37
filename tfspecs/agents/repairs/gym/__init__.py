"""Repairs for gym, and its replacement by Gymnasium."""
