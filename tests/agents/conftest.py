import importlib
import pathlib

import pytest

from tests.support import HAS_AGENTS
from tfspecs import agents

# Some lanes lack TF-Agents, which all the other tests import.
collect_ignore = [
    path.name
    for path in pathlib.Path(__file__).parent.iterdir()
    if not HAS_AGENTS and path.name not in ("local_reverb", "packages")
]


@pytest.fixture(scope="module")
def reverb():
    """The real Reverb, or the local one where that is missing."""
    with agents.installed():
        yield importlib.import_module("reverb")
