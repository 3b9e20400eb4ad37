"""Spec files: TF-Agents' pbtxt, and a readable JSON."""

from tfspecs.formats._files import load, save

__all__ = ["load", "save"]
