import pickle
import random

import numpy as np
import pytest

from tfspecs import agents

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(autouse=True, scope="module")
def installed():
    with agents.installed():
        yield


@pytest.mark.parametrize("bound", [400.0, np.float32(400)])
def test_a_whole_float_draws_what_the_integer_draws(bound):
    assert random.Random(0).randint(0, bound) == random.Random(0).randint(0, 400)
    assert random.Random(0).randrange(0, bound, 20.0) == random.Random(0).randrange(0, 400, 20)


@pytest.mark.parametrize("bound", [2.5, "3", float("nan")])
def test_other_bounds_are_still_refused(bound):
    with pytest.raises((TypeError, ValueError)):
        random.randrange(bound)


def test_a_set_is_sampled():
    assert sorted(random.sample({1, 2, 3}, 3)) == [1, 2, 3]
    assert random.Random(0).sample({"a": 1}.keys(), k=1) == ["a"]
    assert pickle.loads(pickle.dumps(random.sample))([4], 1) == [4]
    with pytest.raises(TypeError):
        random.sample({"a": 1}, 1)


def test_yaml_loads_without_a_loader_and_calls_no_function():
    yaml = pytest.importorskip("yaml")
    assert yaml.load("layers: !!python/tuple [64, 64]") == {"layers": (64, 64)}
    assert list(yaml.load_all("1\n---\n2")) == [1, 2]
    assert yaml.load("1", Loader=yaml.BaseLoader) == "1"
    with pytest.raises(yaml.YAMLError):
        yaml.load("!!python/object/apply:len [[1]]")


def test_a_style_has_its_old_name():
    style = pytest.importorskip("matplotlib.style")
    with style.context("seaborn-darkgrid"):
        assert pytest.importorskip("matplotlib").rcParams["axes.grid"]


def test_bytes_are_read_into_an_array_of_its_own():
    pixels = np.fromstring(b"abc", dtype=np.uint8, sep="")
    pixels[0] = 0
    assert pixels.tolist() == [0, 98, 99]
    assert np.fromstring("ab", np.uint8, 1).tolist() == [97]
    assert np.fromstring("1,2", sep=",").tolist() == [1.0, 2.0]


def test_a_game_is_loaded_by_its_name():
    ale_py = pytest.importorskip("ale_py")
    from ale_py.roms import SpaceInvaders

    console = ale_py.ALEInterface()
    console.loadROM(SpaceInvaders)
    assert console.getScreenRGB2().shape == (210, 160, 3)
    assert not hasattr(ale_py.roms, "NoSuchGame")
