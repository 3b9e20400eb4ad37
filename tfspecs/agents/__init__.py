"""Drop-in replacements for parts of TF-Agents. Importing this patches nothing.

It imports neither TensorFlow nor TF-Agents: each class and module is imported at its first use.
"""

from typing import TYPE_CHECKING

from tfspecs._imports import lazy_names as _lazy_names
from tfspecs.agents._install import install, installed, uninstall

__all__ = [
    "GymnasiumEnvironment",
    "GymnasiumVectorEnvironment",
    "PyTFEagerPolicy",
    "PyUniformReplayBuffer",
    "ReverbAddEpisodeObserver",
    "ReverbAddTrajectoryObserver",
    "ReverbTrajectorySequenceObserver",
    "TFUniformReplayBuffer",
    "composite",
    "install",
    "installed",
    "nest_utils",
    "reverb_signature",
    "tensor_spec",
    "uninstall",
]

if TYPE_CHECKING:
    from tfspecs.agents import composite, nest_utils, tensor_spec
    from tfspecs.agents._gymnasium import GymnasiumEnvironment
    from tfspecs.agents._gymnasium_vector import GymnasiumVectorEnvironment
    from tfspecs.agents._policy import PyTFEagerPolicy
    from tfspecs.agents._py_buffer import PyUniformReplayBuffer
    from tfspecs.agents._reverb import (
        ReverbAddEpisodeObserver,
        ReverbAddTrajectoryObserver,
        ReverbTrajectorySequenceObserver,
        reverb_signature,
    )
    from tfspecs.agents._tf_buffer import TFUniformReplayBuffer
else:
    __getattr__, __dir__ = _lazy_names(
        globals(),
        [
            "composite",
            "nest_utils",
            "tensor_spec",
            "_gymnasium",
            "_gymnasium_vector",
            "_policy",
            "_py_buffer",
            "_reverb",
            "_tf_buffer",
        ],
    )
