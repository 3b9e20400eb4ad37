import importlib
import importlib.util
import inspect
import pickle
import pkgutil
import sys

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.agents.td3 import td3_agent
from tf_agents.agents.tf_agent import TFAgent
from tf_agents.environments import batched_py_environment, suite_gym
from tf_agents.networks import q_network
from tf_agents.policies import random_tf_policy
from tf_agents.specs import array_spec, tensor_spec
from tf_agents.trajectories import time_step

from tfspecs import agents
from tfspecs.agents.repairs.old_names._lookup import used
from tfspecs.agents.repairs.old_names._table import ARGUMENTS, MOVED, REMOVED, Dropped

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

OBSERVATION = tf.TensorSpec([4])
ACTION = tensor_spec.BoundedTensorSpec([], tf.int32, 0, 2)


@pytest.fixture(autouse=True, scope="module")
def installed():
    with agents.installed():
        yield


def find(name):
    module, _, path = name.partition(":")
    if module.partition(".")[0] in ("IPython", "ale_py", "matplotlib", "pandas"):
        pytest.importorskip(module)
    if "matplotlib" in path:
        pytest.importorskip("matplotlib")
    value = importlib.import_module(module)
    for step in filter(None, path.split(".")):
        value = getattr(value, step)
    return value


@pytest.mark.parametrize("old", [old for old in MOVED if "*" not in old])
def test_a_moved_name_leads_to_its_successor_unless_it_still_exists(old):
    value = find(old)
    if old.replace(":", ".") in used:
        new = pkgutil.resolve_name(MOVED[old])
        assert value is new or (value.__name__ == new.__name__ and value.__path__ == [])


@pytest.mark.parametrize("old", REMOVED)
def test_a_removed_name_says_what_to_write_unless_it_still_exists(old):
    try:
        value = find(old)
        if inspect.ismodule(value) and value.__spec__ is None:
            value.anything_else  # noqa: B018
    except (AttributeError, ImportError) as error:
        message = str(error)
    else:
        pytest.skip("the installed release has it")
    assert REMOVED[old] in message


def test_the_advice_survives_each_form_of_import():
    with pytest.raises(ImportError, match="RecordVideo"):
        from gym.wrappers import Monitor  # noqa: F401
    with pytest.raises(ImportError, match="pygame"):
        from gym.envs.classic_control import rendering  # noqa: F401
    with pytest.raises(ModuleNotFoundError, match=r"tf\.nest"):
        import tensorflow.contrib.slim  # noqa: F401
    assert not hasattr(tf, "contrib")
    assert not hasattr(tf, "Session")
    assert importlib.util.find_spec("tensorflow.contrib") is None


def test_a_moved_package_does_not_run_its_modules_again():
    import tf_agents.experimental.train.utils.spec_utils as old
    from tf_agents.experimental.train import learner
    from tf_agents.train.utils import spec_utils

    assert old is spec_utils
    assert learner is sys.modules["tf_agents.train.learner"]
    assert old.__spec__.name == "tf_agents.train.utils.spec_utils"


def test_an_old_pickle_opens():
    assert pickle.loads(b"ctf_agents.environments.time_step\nTimeStep\n.") is time_step.TimeStep


def test_names_of_tensorflow_1_lead_to_compat_v1():
    tf.enable_eager_execution()
    assert tf.train.AdamOptimizer is tf.compat.v1.train.AdamOptimizer
    assert tf.logging is tf.compat.v1.logging
    assert float(tf.log(1.0)) == 0
    assert used["tensorflow.train.AdamOptimizer"] == "tensorflow.compat.v1.train.AdamOptimizer"
    with pytest.raises(AttributeError, match="no attribute 'nothing'"):
        tf.nothing  # noqa: B018


def test_listings_do_not_change():
    assert np.float is float
    assert "float" not in {*dir(np), *np.__all__}


def test_a_stand_in_for_a_removed_module_is_not_left_for_libraries_to_find():
    from pkg_resources import parse_version

    assert parse_version("0.23.0") > parse_version("0.9.6")
    assert "pkg_resources" not in sys.modules or sys.modules["pkg_resources"].__file__
    with pytest.raises(ModuleNotFoundError):
        import pkg_resources.absent  # noqa: F401


LIBRARY = """
import contextlib
import numpy as np
import tensorflow as tf

asked = [hasattr(np, "float"), getattr(tf, "log", False)]
try:
    from time import clock
except ImportError:
    clock = None
with contextlib.suppress(AttributeError):
    asked.append(np.int)
needed = np.float
"""


def test_an_installed_library_gets_an_old_name_only_where_it_would_fail(tmp_path, monkeypatch):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "asking_library.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    library = importlib.import_module("asking_library")
    del sys.modules["asking_library"]
    assert (library.asked, library.clock, library.needed) == ([False, False], None, float)


def test_gin_configures_an_optimizer_through_gin_tf():
    import gin.tf.external_configurables

    with gin.config_scope("old_names"):
        gin.parse_config("old_names/tf.train.AdamOptimizer.learning_rate = 0.25")
        assert gin.get_configurable("tf.train.AdamOptimizer")()._lr == 0.25
    assert issubclass(gin.tf.GinConfigSaverHook, tf.compat.v1.train.SessionRunHook)


@pytest.mark.parametrize("target", ARGUMENTS)
def test_only_arguments_that_are_gone_are_renamed_and_to_ones_that_exist(target):
    if "atari" in target:
        pytest.importorskip("cv2")
    function = inspect.unwrap(find(f"tf_agents.{target}"))
    present = inspect.signature(function).parameters
    for old, new in ARGUMENTS[target].items():
        assert old not in present
        assert isinstance(new, Dropped) or new in present


def test_a_renamed_argument_reaches_the_network_and_its_copy():
    network = q_network.QNetwork(observation_spec=OBSERVATION, action_spec=ACTION)
    assert network.copy().input_tensor_spec == OBSERVATION
    with pytest.raises(TypeError, match="both input_tensor_spec and its old name"):
        q_network.QNetwork(observation_spec=OBSERVATION, input_tensor_spec=OBSERVATION)


def test_a_dropped_argument_is_refused_only_if_it_asks_for_something():
    steps = time_step.time_step_spec(OBSERVATION)
    policy = random_tf_policy.RandomTFPolicy(steps, ACTION)
    own = type("Own", (TFAgent,), {"_train": None})
    agent = own(steps, ACTION, policy, policy, None, validate_args=False, policy_state_spec=())
    assert agent.policy is policy
    with pytest.raises(TypeError, match="dqda_clipping from Td3Agent.*gradient_clipping"):
        td3_agent.Td3Agent(dqda_clipping=1.0)


def test_a_batch_of_environments_is_seeded():
    batch = batched_py_environment.BatchedPyEnvironment([suite_gym.load("CartPole-v1")])
    batch.seed(3)
    first = batch.reset().observation
    batch.seed(3)
    np.testing.assert_array_equal(batch.reset().observation, first)


def test_the_functions_that_are_written_again(tmp_path):
    spec = array_spec.BoundedArraySpec([2], np.int32, 0, 5, "a")
    assert array_spec.update_spec_shape(spec, ()) == array_spec.BoundedArraySpec((), np.int32, 0, 5)
    assert array_spec.update_spec_dtype(spec, np.int64).dtype == np.int64
    dropout = find("tf_agents.networks.utils:maybe_permanent_dropout")
    assert np.min(dropout(0.9, permanent=True)(tf.ones([200]))) == 0
    assert np.min(dropout(0.9)(tf.ones([200]))) == 1
    assert np.asfarray([1], np.int8).dtype == np.float64
    assert np.in1d([[1, 2]], [2]).tolist() == [False, True]
    assert np.msort([[2, 1], [1, 2]]).tolist() == [[1, 1], [2, 2]]
    assert find("fractions:gcd")(4, -6) == -2
    assert inspect.getargspec(lambda a, b=1, **c: 0) == (["a", "b"], None, "c", (1,))
    assert find("pkg_resources:get_distribution")("numpy").version == np.__version__
    assert b"def loads" in find("pkg_resources:resource_string")("json", "__init__.py")
    (tmp_path / "settings.txt").write_text("size = 3")
    assert find("imp:load_source")("old_settings", str(tmp_path / "settings.txt")).size == 3
    del sys.modules["old_settings"]


def test_an_optimizer_with_old_names_is_saved_and_restored(tmp_path):
    weight, optimizer = tf.Variable(1.0), tf.keras.optimizers.RMSprop()
    optimizer.apply_gradients([(tf.constant(1.0), weight)])
    path = tf.train.Checkpoint(optimizer=optimizer).save(str(tmp_path / "checkpoint"))
    restored = tf.keras.optimizers.RMSprop()
    tf.train.Checkpoint(optimizer=restored).restore(path).expect_partial()
    assert int(restored.iterations) == 1
