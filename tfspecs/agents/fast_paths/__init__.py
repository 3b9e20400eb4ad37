"""Faster methods for TF-Agents' classes, with the results of the originals.

`tfspecs/agents/_patches.py` applies them.
"""

#: For each module of TF-Agents, the modules of this package that patch it.
PATCHES: dict[str, tuple[str, ...]] = {
    # Acting.
    "drivers.py_driver": ("_library_views",),
    "policies.py_tf_eager_policy": ("_py_tf_eager_policy",),
    "policies.tf_policy": ("_tf_policy",),
    "train.actor": ("_actor",),
    "trajectories.time_step": ("_library_views",),
    "trajectories.trajectory": ("_library_views",),
    # Environments and metrics.
    "environments.batched_py_environment": ("_batched_environment",),
    "environments.gym_wrapper": ("_gym_wrapper",),
    "environments.py_environment": ("_py_environment",),
    "environments.tf_py_environment": ("_tf_py_environment",),
    "environments.wrappers": ("_environment_wrappers",),
    "metrics.py_metrics": ("_py_metrics",),
    "replay_buffers.py_uniform_replay_buffer": ("_py_uniform_buffer",),
    "replay_buffers.tf_uniform_replay_buffer": ("_tf_uniform_buffer",),
    # Replay and learning.
    "replay_buffers.reverb_utils": ("_reverb_observers",),
    "replay_buffers.reverb_replay_buffer": ("_reverb_datasets",),
    "train.learner": ("_learner",),
}
