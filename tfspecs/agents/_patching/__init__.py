"""The one way to change another library.

A module of `repairs`, `corrections`, `fast_paths` or `error_hooks` makes a `Patch`, and declares
each target beside the code that replaces it:

    _patch = Patch(__name__)

    @_patch.replace("tf_agents.train.actor:Actor.run")
    def _run(original):
        def run(self): ...
        return run

A target is changed when its module has been imported. Classes are never replaced: TF-Agents writes
`super(Class, self)`, and programs subclass them, pickle them and configure them with gin.
"""

from tfspecs.agents._patching._patch import Patch, PatchError
from tfspecs.agents._patching._registry import apply, declared, undo

__all__ = ["Patch", "PatchError", "apply", "declared", "undo"]
