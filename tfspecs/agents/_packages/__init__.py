"""Which packages are installed, which ones TF-Agents needs, and how to cure a bad set."""
