"""Whether the items of a Reverb observer can be told from its steps."""

from __future__ import annotations

from tfspecs._tensorflow import unconverted

#: The methods through which one of TF-Agents' observers turns steps into items.
_METHODS = ("_write_cached_steps", "_get_writer")


@unconverted
def writes_whole_steps(observer: object) -> bool:
    """False if the program has replaced one of those methods, so that an item can be anything."""
    functions = (getattr(getattr(observer, name, None), "__func__", None) for name in _METHODS)
    homes = (getattr(function, "__globals__", {}).get("__name__", "") for function in functions)
    return all(home.startswith(("tf_agents.", "tfspecs.")) for home in homes)
