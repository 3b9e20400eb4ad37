"""Changes to what TF-Agents' own classes give, where that is wrong.

`tfspecs/agents/_patches.py` applies them.
"""

#: For each module of TF-Agents, the modules of this package that patch it.
PATCHES: dict[str, tuple[str, ...]] = {
    "replay_buffers.py_uniform_replay_buffer": ("_empty_buffer", "_failed_add"),
    "replay_buffers.tf_uniform_replay_buffer": ("_failed_add", "_torn_items", "_wrapped_pass"),
}
