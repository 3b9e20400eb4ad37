"""The jobs that look at the package index. None is part of CI, so no release can break that."""
