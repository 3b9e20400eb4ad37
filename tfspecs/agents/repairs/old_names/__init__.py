"""Names that have been moved or removed since 2019. `_table.py` declares them."""
