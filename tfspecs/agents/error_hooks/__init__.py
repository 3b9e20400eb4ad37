"""Errors that name the leaf and the fix, wherever TF-Agents takes a value for a spec.

A hook looks at its arguments only after the original has raised. `tfspecs/agents/_patches.py`
applies them.
"""

#: For each module of TF-Agents, the modules of this package that patch it.
PATCHES: dict[str, tuple[str, ...]] = {
    # Environments, drivers and policies.
    "drivers.dynamic_episode_driver": ("_drivers",),
    "drivers.dynamic_step_driver": ("_drivers",),
    "drivers.py_driver": ("_drivers",),
    "drivers.tf_driver": ("_drivers",),
    "environments.batched_py_environment": ("_environments",),
    "environments.gym_wrapper": ("_environments",),
    "environments.parallel_py_environment": ("_environments",),
    "environments.py_environment": ("_array_as_number", "_environments"),
    "environments.tf_environment": ("_environments",),
    "environments.tf_py_environment": ("_tf_py_environment",),
    "environments.utils": ("_validator",),
    "metrics.py_metrics": ("_metrics",),
    "metrics.tf_metric": ("_metrics",),
    "policies.py_policy": ("_policies",),
    "policies.py_tf_eager_policy": ("_policies",),
    "policies.q_policy": ("_q_actions",),
    "policies.tf_policy": ("_policies",),
    # Networks, agents and replay.
    "agents.categorical_dqn.categorical_dqn_agent": ("_n_step",),
    "agents.ddpg.actor_network": ("_network_building",),
    "agents.ddpg.critic_network": ("_network_building",),
    "agents.dqn.dqn_agent": ("_q_actions",),
    "agents.tf_agent": ("_agent",),
    "distributions.utils": ("_actor_outputs",),
    "networks.categorical_projection_network": ("_actor_outputs",),
    "networks.encoding_network": ("_network_building",),
    "networks.network": ("_network", "_network_building"),
    "networks.q_network": ("_q_actions",),
    "networks.utils": ("_network_building",),
    "replay_buffers.episodic_replay_buffer": ("_other_stores",),
    "replay_buffers.py_uniform_replay_buffer": ("_uniform_buffers",),
    "replay_buffers.reverb_replay_buffer": ("_reverb",),
    "replay_buffers.reverb_utils": ("_reverb",),
    "replay_buffers.tf_uniform_replay_buffer": ("_uniform_buffers",),
    "train.learner": ("_learner",),
    "trajectories.trajectory": ("_n_step", "_transitions"),
    "utils.example_encoding_dataset": ("_other_stores",),
}
