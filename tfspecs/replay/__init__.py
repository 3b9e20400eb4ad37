"""A checked replay store that needs only NumPy."""

from tfspecs.replay._batch import Batch
from tfspecs.replay._n_step import NStepReturns, n_step_returns
from tfspecs.replay._store import Store
from tfspecs.replay._transitions import Transitions

__all__ = ["Batch", "NStepReturns", "Store", "Transitions", "n_step_returns"]
