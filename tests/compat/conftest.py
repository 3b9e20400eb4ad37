"""These tests run on every stack. Their expected values are those of TensorFlow 2.15 and NumPy 1,
where nothing is repaired."""

from tests.support import HAS_AGENTS

if HAS_AGENTS:
    from tfspecs.agents._upstream import repair

    repair()
else:
    collect_ignore_glob = ["test_*.py"]
