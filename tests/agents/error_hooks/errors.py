"""An error under `install()`, beside the one that TF-Agents alone raises."""

import re

import pytest

from tfspecs.agents import installed


def _both_errors(call):
    with pytest.raises(Exception) as stock:
        call()
    # Gin makes a subclass of an error's class that has the same name.
    cls = [one for one in stock.type.__mro__ if one.__name__ == stock.type.__name__][-1]
    with installed(), pytest.raises(cls) as caught:
        call()
    return stock.value, caught.value


def explained(call, *words, path=None):
    """The message, which says all `words`, of an error that has kept its class."""
    error = _both_errors(call)[1]
    message = str(error)
    assert [word for word in words if word not in message] == [], message
    assert "outer_rank" not in message
    assert not re.search(r"Tensor(Spec|Shape)\(.*Tensor(Spec|Shape)\(", message), message
    if path is not None:
        assert path in [fault.path for fault in error.report.faults]
        assert len(message) < 1500
    return message


def untouched(call):
    stock, ours = _both_errors(call)
    assert ours.args == stock.args
