"""Version 1 of the JSON format, which kept an order only as the order of an object's keys."""

from __future__ import annotations

from tfspecs.nest._paths import listing

#: The fields of TF-Agents' namedtuples, which a file can name without TF-Agents installed.
_KNOWN_FIELDS = {
    "TimeStep": "step_type reward discount observation",
    "Trajectory": "step_type observation action policy_info next_step_type reward discount",
    "PolicyStep": "action state info",
    "Transition": "time_step action_step next_time_step",
}


def restored_order(class_name: str, keys: list[str]) -> list[str]:
    """The order that `keys` had before a tool sorted the file, or a ValueError if it is lost."""
    if len(keys) < 2 or keys not in (sorted(keys), sorted(keys, key=str.lower)):
        return keys
    known = _KNOWN_FIELDS.get(class_name, "").split()
    if set(known) == set(keys):
        return known
    raise ValueError(
        f"the keys of this version 1 file were sorted, so the order of {listing(keys)} in"
        f" {class_name:.40} is lost: save the specs again, or write these entries in their"
        " right order as a list of [key, node] pairs"
    )
