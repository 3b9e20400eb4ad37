"""Changes to what TF-Agents' own classes give, where that is wrong."""
