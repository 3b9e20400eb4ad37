"""What the other packages of tfspecs may import from `agents`, besides its public names."""

from tfspecs.agents._diagnosis import diagnose
from tfspecs.agents._requirements import problems
from tfspecs.agents._trial import try_example
from tfspecs.agents._versions import expects_real_reverb, package_versions

__all__ = [
    "diagnose",
    "expects_real_reverb",
    "package_versions",
    "problems",
    "try_example",
]
