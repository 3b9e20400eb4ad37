"""Faster methods for TF-Agents' classes, with the results of the originals."""
