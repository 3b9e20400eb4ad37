"""What the replay store, the record files and the local Reverb share. It needs only NumPy."""
