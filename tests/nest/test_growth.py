"""Work grows in step with the input. It is counted in calls and in uses of the data."""

import contextlib
import difflib
import sys

import pytest

import tfspecs
from tests.support import S
from tfspecs import Composite, LazyStack, nest


class Key(str):
    """Each time that a key is hashed is a Python call, so copying a dict counts too."""

    def __hash__(self):
        return str.__hash__(self)


class Items(list):
    def __iter__(self):
        yield from list.__iter__(self)


def wide(n, prefix="key"):
    return {Key(f"{prefix}{i}"): 0 for i in range(n)}


def count_calls(function, *args):
    count = 0

    def profile(frame, event, argument):
        nonlocal count
        count += event == "call"

    sys.setprofile(profile)
    try:
        function(*args)
    finally:
        sys.setprofile(None)
    return count


def look_up(container, keys):
    for key in keys:
        with contextlib.suppress(KeyError):
            container[key]


JOBS = {
    "select": lambda n: nest.select({"a": wide(n)}, *(f"a/{key}" for key in wide(n))),
    "exclude": lambda n: nest.exclude(Items([0] * n), *range(n)),
    "odd keys": lambda n: nest.select(dict.fromkeys(zip(wide(n))), *map(str, zip(wide(n)))),
    "merge": lambda n: nest.merge(*({"a": {key: 0}} for key in wide(n))),
    "in keys": lambda n: list(map(nest.keys(Items([0] * n)).__contains__, range(n))),
    "len of keys": lambda n: list(map(len, [nest.keys(wide(n))] * n)),
    "in values": lambda n: wide(n) in nest.values(wide(n)),
    "get_in": lambda n: [nest.get_in(x, f"0/{i}") for i, x in enumerate([[Items([0] * n)]] * n)],
    "absent keys": lambda n: look_up(Composite(wide(n)), wide(n, "other")),
    "members": lambda n: look_up(LazyStack([{"x": 0}] * n), [(i, "x") for i in range(n)]),
    "renamed keys": lambda n: tfspecs.explain(wide(n, "new"), dict.fromkeys(wide(n), S([]))),
}  # fmt: skip


@pytest.mark.parametrize("name", JOBS)
def test_four_times_the_input_is_four_times_the_work(name):
    assert count_calls(JOBS[name], 800) < 5 * count_calls(JOBS[name], 200)


@pytest.mark.parametrize(("groups", "size"), [(1, 3000), (60, 50)])
def test_a_report_compares_few_names_closely(groups, size, monkeypatch):
    calls, ratio = [], difflib.SequenceMatcher.quick_ratio
    monkeypatch.setattr(
        difflib.SequenceMatcher, "quick_ratio", lambda self: calls.append(0) or ratio(self)
    )
    values = [wide(size, f"sensor_{i}_") for i in range(groups)]
    specs = [dict.fromkeys(wide(size, f"sensor{i}_"), S([])) for i in range(groups)]
    faults = tfspecs.explain(values, specs).faults
    assert len(faults) == 6000 and "the value has 'sensor_0_0'" in faults[0].hint
    assert len(calls) < 3000
