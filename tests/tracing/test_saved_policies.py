"""`load_function` on what TF-Agents' `PolicySaver` wrote."""

import collections
import json

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import ROOT, B, S, assert_same, needs_agents

DATA = ROOT / "tests" / "data" / "tf215"
Step = collections.namedtuple("Step", "observation step_type reward discount")


def time_steps():
    """Those of tests/data/tf215/write.py, as dicts."""
    observations = np.float32(3 * np.sin(np.arange(120.0) ** 2).reshape(5, 6, 4))
    return [
        {
            "step_type": np.full(6, min(index, 1), np.int32),
            "reward": x[:, 0] * min(index, 1),
            "discount": np.full(6, 0.9 if index else 1, np.float32),
            "observation": x,
        }
        for index, x in enumerate(observations)
    ]


@pytest.mark.parametrize("kind", ["plain", "recurrent"])
def test_it_acts_as_it_did_with_tf_agents(kind):
    policy = tfspecs.load_function(DATA / kind / "greedy")
    expected = json.loads((DATA / kind / "expected.json").read_text())["saved"]
    state, own_state = policy.get_initial_state(6), policy.get_initial_state()
    for step, actions in zip(time_steps(), expected["actions"]):
        action, state, _ = policy({**step, "extra": 0}, state)
        own = policy.action(Step(**tfspecs.unstack(step)[2]), policy_state=own_state)
        own_state = own.state
        assert action.numpy().tolist() == actions and own.action.numpy().tolist() == actions[2]
    np.testing.assert_allclose(tf.nest.flatten(state), expected["state"], atol=1e-5)
    assert policy.get_train_step() == expected["train_step"] and policy.action_spec.maximum == 2
    assert policy.time_step_spec.discount.maximum == 1
    with pytest.raises(tfspecs.SpecError, match="time_step/observation +dtype"):
        policy({**step, "observation": np.ones((6, 4))}, state)
    with pytest.raises(TypeError, match="no 'reward'"):
        policy(tfspecs.exclude(step, "reward"), state)
    if kind == "plain":
        assert policy(tfspecs.stack(time_steps())).action.numpy().tolist() == expected["actions"]
    else:
        starts = [policy(step, policy.get_initial_state(size)) for size in (None, 6)]
        assert_same(starts[0].state, starts[1].state)
        with pytest.raises(TypeError, match="get_initial_state"):
            policy(step)


@needs_agents
@pytest.mark.parametrize("parses", [False, True])
def test_a_policy_for_one_batch_size(tmp_path, parses):
    from tf_agents.policies.fixed_policy import FixedPolicy
    from tf_agents.policies.policy_saver import PolicySaver
    from tf_agents.trajectories import PolicyStep, time_step

    spec = time_step.time_step_spec({"b": S([2]), "a": S([], tf.int32)})
    original = FixedPolicy(np.int32(1), spec, B([], tf.int32, 0, 1))
    parser = (lambda text: (tfspecs.zeros(spec, [1]), ()), S([], tf.string, "text"))
    saver = PolicySaver(original, batch_size=1, input_fn_and_spec=parser if parses else None)
    saver.save(str(tmp_path))
    policy, given = tfspecs.load_function(tmp_path), parser[1] if parses else spec
    for outer in ((), (1,)):
        result = policy(tfspecs.zeros(given, outer))
        assert_same(result[:2], (np.ones(outer, np.int32), policy.get_initial_state()))
        assert result.info.log_probability.shape == outer
    assert type(result) is PolicyStep
    with pytest.raises(ValueError, match="batch_size=1.*got 2"):
        policy(tfspecs.zeros(given, [2]))
