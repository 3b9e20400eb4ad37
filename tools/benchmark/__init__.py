"""Speed as ratios to peers, from interleaved runs: python -m tools.benchmark [GROUP ...]"""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
