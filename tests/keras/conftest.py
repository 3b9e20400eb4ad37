from tests.support import HAS_KERAS_3

collect_ignore = [] if HAS_KERAS_3 else ["test_encode.py", "test_models.py"]
