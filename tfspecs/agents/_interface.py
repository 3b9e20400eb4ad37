"""What the other packages of tfspecs may import from `agents`, besides its public names."""

from tfspecs.agents._versions import expects_real_reverb, package_versions, problems

__all__ = [
    "expects_real_reverb",
    "package_versions",
    "problems",
]
