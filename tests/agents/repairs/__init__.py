"""These tests run on every stack. They expect the values of TensorFlow 2.15 and NumPy 1."""
