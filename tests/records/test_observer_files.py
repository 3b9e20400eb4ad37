"""Files of TF-Agents' `TFRecordObserver`."""

import shutil

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.records.support import plain, write
from tests.support import ROOT, B, S, needs_agents
from tfspecs import records

STORED = ROOT / "tests/data/records/observer.tfrecord"


def test_a_stored_file_opens_with_or_without_tf_agents():
    specs = tfspecs.load(f"{STORED}.spec")
    assert type(specs).__name__ == "Trajectory"
    assert specs.action == B([], tf.int64, 0, 3, "action")
    assert tfspecs.load(STORED) == specs
    assert tfspecs.load(f"{STORED}.spec", array_specs=True).observation["pos"].dtype == np.float64
    first, second = map(plain, records.dataset(STORED))
    assert (first.step_type, first.action, first.policy_info, first.reward) == (0, 2, (), 0.5)
    assert second.observation == {"pos": [1, 0.1], "image": [[[100]] * 8] * 8}


def test_load_says_what_is_wrong_with_a_binary_file(tmp_path):
    with pytest.raises(ValueError, match="data: it holds data and no spec"):
        tfspecs.load(shutil.copy(STORED, tmp_path / "data"))
    (tmp_path / "a.spec").write_bytes(STORED.with_suffix(".tfrecord.spec").read_bytes()[:-9])
    with pytest.raises(ValueError, match="a.spec: .*record 0 is cut short"):
        tfspecs.load(tmp_path / "a.spec")


@needs_agents
@pytest.mark.parametrize("compress_image", [False, True])
def test_beside_tf_agents(tmp_path, compress_image):
    from tf_agents.utils import example_encoding_dataset as theirs

    names = ["float16", "float32", "float64", "uint8", "int8", "uint16", "int16", "int32", "int64"]
    specs = {"all": tuple(S([2], name) for name in names), "image": S([8, 4, 3], tf.uint8)}
    items = [tfspecs.sample(tfspecs.to_array_spec(specs), seed=seed) for seed in range(3)]
    path = str(tmp_path / "theirs")
    observer = theirs.TFRecordObserver(path, specs, py_mode=True, compress_image=compress_image)
    for item in items:
        observer(item)
    observer.close()

    def read_by_them(file, **options):
        return plain(list(theirs.load_tfrecord_dataset([file], add_batch_dim=False, **options)))

    assert tfspecs.load(f"{path}.spec") == theirs.parse_encoded_spec_from_file(f"{path}.spec")
    assert plain(list(records.dataset(path))) == read_by_them(path, compress_image=compress_image)
    if not compress_image:
        assert read_by_them(str(write(tmp_path / "ours", specs, items)), spec=specs) == plain(items)


@needs_agents
def test_a_writer_observes_a_driver_in_a_graph(tmp_path):
    from tf_agents.drivers.dynamic_step_driver import DynamicStepDriver
    from tf_agents.environments import test_envs, tf_py_environment
    from tf_agents.policies.random_tf_policy import RandomTFPolicy

    env = tf_py_environment.TFPyEnvironment(test_envs.CountingEnv(steps_per_episode=9))
    policy = RandomTFPolicy(env.time_step_spec(), env.action_spec())
    with records.Writer(tmp_path / "a", policy.collect_data_spec) as writer:
        driver = DynamicStepDriver(env, policy, [writer], num_steps=2)
        driver.run()
        tf.function(driver.run, autograph=False)()
    assert [int(step.observation) for step in records.dataset(tmp_path / "a")] == [0, 1, 2, 3]
