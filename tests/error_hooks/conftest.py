from tests.support import HAS_AGENTS

# These files import TF-Agents, which some lanes lack.
collect_ignore_glob = [] if HAS_AGENTS else ["test_*.py"]
