import importlib

import pytest

from tests.support import HAS_AGENTS
from tfspecs import agents

# These files import TF-Agents, which some lanes lack.
collect_ignore_glob = [] if HAS_AGENTS else ["test_*.py"]


@pytest.fixture(scope="module")
def reverb():
    """The real Reverb, or the local one where that is missing."""
    with agents.installed():
        yield importlib.import_module("reverb")
