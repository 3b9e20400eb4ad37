"""Faster methods for TF-Agents' classes, with the results of the originals.

`tfspecs/agents/_patches.py` applies them.
"""

#: For each module of TF-Agents, the modules of this package that patch it.
PATCHES: dict[str, tuple[str, ...]] = {
    # Acting.
    # Environments and metrics.
    # Replay and learning.
}
