from tests.support import HAS_AGENTS

# These files import TF-Agents, which the lane of the newest TensorFlow lacks.
collect_ignore_glob = [] if HAS_AGENTS else ["test_*.py"]
