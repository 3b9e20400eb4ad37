"""Errors that name the leaf and the fix, wherever TF-Agents takes a value for a spec.

A hook looks at its arguments only after the original has raised. `tfspecs/agents/_patches.py`
applies them.
"""

#: For each module of TF-Agents, the modules of this package that patch it.
PATCHES: dict[str, tuple[str, ...]] = {
    # Environments, drivers and policies.
    # Networks, agents and replay.
}
