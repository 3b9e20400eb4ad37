"""Patches that make old code run beside newer libraries. Importing this applies none."""
