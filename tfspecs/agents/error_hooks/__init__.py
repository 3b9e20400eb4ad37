"""Errors that name the leaf and the fix, wherever TF-Agents takes a value for a spec.

A hook changes only a message, and looks at its arguments only after the original has raised.
"""
