"""`_get_next` for the fast paths of both uniform buffers."""

from __future__ import annotations

from collections.abc import Callable

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest

Method = Callable[..., Nest]


def sampling_with(sample: Method, original: Method) -> Method:
    """A `_get_next` that tries `sample`, and calls the original where that gives None."""

    def get_next(
        self: object,
        sample_batch_size: int | None = None,
        num_steps: int | None = None,
        time_stacked: bool = True,
    ) -> Nest:
        is_plain = _is_size(sample_batch_size) and _is_size(num_steps)
        result = sample(self, sample_batch_size, num_steps, time_stacked) if is_plain else None
        if result is None:
            return original(self, sample_batch_size, num_steps, time_stacked)
        return result

    return get_next


@unconverted
def _is_size(size: object) -> bool:
    return size is None or (type(size) is int and size > 0)
