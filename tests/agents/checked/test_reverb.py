import numpy as np
import pytest
from tf_agents.replay_buffers import reverb_utils
from tf_agents.replay_buffers.reverb_replay_buffer import ReverbReplayBuffer
from tf_agents.trajectories import trajectory

import tfspecs
from tests.support import S
from tfspecs import SpecError, agents


def step(number, make=trajectory.mid):
    observation = {"b": np.float32([number]), "a": np.float32([-number])}
    return make(observation, np.int32(0), (), np.float32(0), np.float32(1))


SPEC = tfspecs.spec_of(step(0))


@pytest.fixture
def client(reverb):
    tables = [
        reverb.Table.queue("pairs", 99, signature=agents.reverb_signature(SPEC, 2)),
        reverb.Table.queue("episodes", 99, signature=agents.reverb_signature(SPEC)),
        reverb.Table.queue("plain", 99),
    ]
    server = reverb.Server(tables)
    yield reverb.Client(f"localhost:{server.port}")
    server.stop()


def read(reverb, client, table):
    dataset = reverb.TrajectoryDataset.from_table_signature(client.server_address, table, 1)
    return next(iter(dataset)).data.observation["b"].numpy().ravel().tolist()


@pytest.mark.parametrize(
    ("observer", "table", "length", "stored"),
    [
        (agents.ReverbAddTrajectoryObserver, "pairs", 2, [1, 2]),
        (agents.ReverbTrajectorySequenceObserver, "pairs", 2, [1, 2]),
        (agents.ReverbAddEpisodeObserver, "episodes", 9, [1, 2, 3]),
    ],
)
def test_a_wrong_step_sends_nothing(reverb, client, observer, table, length, stored):
    observe = observer(client, table, length)
    observe(step(1))
    with pytest.raises(SpecError, match="observation/a +missing"):
        observe(tfspecs.rename(step(7), "observation/a", "observation/c"))
    observe(step(2))
    observe(step(3, trajectory.boundary))
    observe.close()
    assert read(reverb, client, table) == stored


def test_the_spec_must_be_the_tables(client):
    other = SPEC.replace(observation={"b": S([1]), "c": S([1])})
    with pytest.raises(SpecError, match="signature of table 'pairs'"):
        agents.ReverbAddTrajectoryObserver(client, "pairs", 2, spec=other)
    with pytest.raises(ValueError, match="no table 'other'"):
        agents.ReverbAddTrajectoryObserver(client, "other", 2)
    observe = agents.ReverbAddTrajectoryObserver(
        client, "plain", 1, spec=SPEC, drop_extra_keys=True
    )
    observe(tfspecs.set_in(step(1), "observation/debug", object()))
    observe.close()
    assert client.server_info()["plain"].current_size == 1


@pytest.mark.parametrize("home", [agents, reverb_utils])
def test_a_subclass_may_make_items_of_its_own(reverb, home):
    class Rewards(home.ReverbAddTrajectoryObserver):
        def _write_cached_steps(self):
            self._writer.create_item("t", 1.0, {"reward": self._writer.history.reward[-1:]})

    spec = {"reward": S([])}
    with agents.installed():
        server = reverb.Server([reverb.Table.queue("t", 9, signature={"reward": S([1])})])
        buffer = ReverbReplayBuffer(spec, "t", 1, local_server=server)
        dataset, observe = buffer.as_dataset(), Rewards(buffer.py_client, "t", 2)
        observe(step(1))
        observe.close()
        assert next(iter(dataset))[0]["reward"].shape == (1,)
    server.stop()


def test_a_masked_value_is_refused(client):
    observe = agents.ReverbAddTrajectoryObserver(client, "pairs", 2)
    observe(step(1))
    masked = {**step(2).observation, "a": np.ma.array(np.float32([999]), mask=True)}
    with pytest.raises(ValueError, match="(?s)(?=.*observation/a).*mask"):
        observe(step(2)._replace(observation=masked))
    observe.close()
