"""`TFPyEnvironment(isolation=True).close()` joins its pool before closing it, which is an error."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs.agents._patching import Patch


@Patch(__name__).replace("tf_agents.environments.tf_py_environment:TFPyEnvironment.close")
def _closing_first(original: Callable[[object], None]) -> Callable[[object], None]:
    def close(self: Any) -> None:
        if self._pool:
            self._pool.close()
        original(self)

    return close
