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
    from tfspecs.agents._checked._policy import PyTFEagerPolicy
    from tfspecs.agents._checked._py_buffer import PyUniformReplayBuffer
    from tfspecs.agents._checked._reverb import (
        ReverbAddEpisodeObserver,
        ReverbAddTrajectoryObserver,
        ReverbTrajectorySequenceObserver,
        reverb_signature,
    )
    from tfspecs.agents._checked._tf_buffer import TFUniformReplayBuffer
    from tfspecs.agents._gymnasium._environment import GymnasiumEnvironment
    from tfspecs.agents._gymnasium._vector import GymnasiumVectorEnvironment
else:
    __getattr__, __dir__ = _lazy_names(
        globals(),
        [
            "composite",
            "nest_utils",
            "tensor_spec",
            "_gymnasium._environment",
            "_gymnasium._vector",
            "_checked._policy",
            "_checked._py_buffer",
            "_checked._reverb",
            "_checked._tf_buffer",
        ],
    )
