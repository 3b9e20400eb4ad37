"""The folder that `install` puts on the `PYTHONPATH` of child processes. Add no module to it."""
