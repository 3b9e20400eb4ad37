"""A checked replay store that needs only NumPy."""

from tfspecs.replay._batch import Batch
from tfspecs.replay._n_step import NStepReturns, n_step_returns
from tfspecs.replay._store import Store

__all__ = ["Batch", "NStepReturns", "Store", "n_step_returns"]
