"""TF-Agents environments over those of Gymnasium."""
