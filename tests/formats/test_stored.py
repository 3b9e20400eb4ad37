"""Files that released versions wrote open whole."""

import json
import pickle

import pytest

import tfspecs
from tests.formats import stored
from tests.formats.test_round_trip import everything, with_sorted_keys
from tests.support import ROOT, S

DATA = ROOT / "tests" / "data" / "specs"
VERSION_1 = DATA / "version1"


@pytest.mark.parametrize(
    ("name", "specs"),
    [
        ("version1/specs.json", stored.IN_JSON),
        ("version1/specs.pbtxt", stored.IN_BOTH_FORMATS),
        ("version1/flat_values.pbtxt", stored.FLAT_VALUES),
        ("version2/specs.json", stored.IN_VERSION_2),
    ],
)
def test_spec_files(name, specs):
    assert everything(tfspecs.load(DATA / name)) == everything(specs)


@pytest.mark.parametrize("name", stored.NESTS)
def test_structure_strings_and_pickles(name):
    text = json.loads((VERSION_1 / "structures.json").read_text())[name]
    pickled = pickle.loads((VERSION_1 / "structures.pickle").read_bytes())[name]
    expected = tfspecs.structure(stored.NESTS[name])
    for found in (tfspecs.Structure.parse(text), pickled):
        assert (found, found.paths, str(found)) == (expected, expected.paths, text)
        assert tfspecs.structure(found.pack([0] * found.num_leaves)) == expected


def test_pickled_values():
    values = pickle.loads((VERSION_1 / "values.pickle").read_bytes())
    assert values == stored.VALUES and repr(values) == repr(stored.VALUES)
    assert values["text"].limits == stored.TEXT.limits
    assert (values["look_alike"].z, values["composite"]["z", "b"]) == (1, S([2]))


def version_1(tmp_path, node):
    file = tmp_path / "a.json"
    file.write_text(json.dumps({"format": "tfspecs", "version": 1, "specs": {"dict": {"a": node}}}))
    return file


def nodes(names):
    return {name: {"tensor": {"dtype": "float32", "shape": [], "name": name}} for name in names}


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("TimeStep", "step_type reward discount observation"),
        ("PolicyStep", "action state info"),
        ("Trajectory", "step_type observation action policy_info next_step_type reward discount"),
        ("Transition", "time_step action_step next_time_step"),
        ("Single", "only"),
    ],
)
def test_a_sorted_version_1_file_gives_known_fields_their_order(tmp_path, name, fields):
    file = version_1(tmp_path, {"namedtuple": name, "fields": nodes(fields.split())})
    loaded = tfspecs.load(with_sorted_keys(file))["a"]
    assert list(loaded._fields) == [spec.name for spec in loaded] == fields.split()


@pytest.mark.parametrize(
    "node", [lambda body: {"namedtuple": "P", "fields": body}, lambda body: {"ordered_dict": body}]
)
def test_a_lost_order_is_refused_and_the_advice_works(tmp_path, node):
    assert len(tfspecs.load(version_1(tmp_path, node(nodes("xy"))))["a"]) == 2
    with pytest.raises(ValueError, match=r"at a: .*sorted.* x, y .*\[key, node\] pairs"):
        tfspecs.load(with_sorted_keys(version_1(tmp_path, node(nodes("yx")))))
    repaired = with_sorted_keys(version_1(tmp_path, node(list(nodes("yx").items()))))
    assert list(tfspecs.to_flat_dict(tfspecs.load(repaired))) == ["a/y", "a/x"]
