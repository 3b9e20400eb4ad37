import json
import pathlib
import signal
import sys
import zipfile

import numpy as np
import pytest
import tensorflow as tf

from tests.agents.local_reverb.support import local, table, take, write_windows
from tests.agents.local_reverb.test_storage import frame_stack, noise
from tests.support import run_python

Checkpointer = local.checkpointers.DefaultCheckpointer
DATA = pathlib.Path(__file__).parents[2] / "data" / "local_reverb"


def tables():
    return [table(sampler="MaxHeap", max_times_sampled=2), local.Table.queue("q", 9)]


@pytest.fixture
def saved(serve, tmp_path):
    """A client whose server has just been saved, and the file."""
    client = serve(*tables(), checkpointer=Checkpointer(tmp_path))
    writer = client.trajectory_writer(3)
    for number in range(6):
        writer.append(
            {"s": b"\xff\n%d\0" % number, "h": tf.ones(2, tf.bfloat16)}, partial_step=True
        )
        writer.append({"x": np.full((2, 1), number), "empty": np.zeros(0, bool)})
        history = writer.history
        item = [history[key][-min(number + 1, 3) :] for key in history] + [history["s"][-1]]
        writer.create_item("t", number % 4, item)
        writer.create_item("q", 1, history["x"][-1])
    take(client, 3)
    take(client, 2, "q")
    return client, pathlib.Path(client.checkpoint(), "local_reverb.zip")


def everything(client):
    infos = client.server_info()
    samples = [
        *client.sample("t", 9, emit_timesteps=False),
        *client.sample("q", 4, emit_timesteps=False),
    ]
    return infos, [(s.info, [(x.dtype, x.shape, x.tolist()) for x in s.data]) for s in samples]


def test_a_new_server_goes_on_as_the_saved_one_would(serve, saved, tmp_path):
    client, file = saved
    again = serve(*tables(), checkpointer=Checkpointer(tmp_path))
    fallback = Checkpointer(tmp_path / "new", fallback_checkpoint_path=file.parent)
    started = serve(*tables(), checkpointer=fallback)
    assert everything(again) == everything(started) == everything(client)


@pytest.mark.parametrize("version", ["version1", "version2"])
def test_a_stored_checkpoint_opens(serve, saved, tmp_path, version):
    checkpointer = Checkpointer(tmp_path / "new", fallback_checkpoint_path=DATA / version)
    old = everything(serve(*tables(), checkpointer=checkpointer))[1]
    new = everything(saved[0])[1]
    assert [(info.priority, info.times_sampled, data) for info, data in old] == [
        (info.priority, info.times_sampled, data) for info, data in new
    ]


def test_only_the_latest_is_kept_and_an_unfinished_one_is_ignored(serve, saved, tmp_path):
    client, _ = saved
    client.reset("t")
    latest = client.checkpoint()
    assert list(tmp_path.iterdir()) == [pathlib.Path(latest)]
    (tmp_path / "9999").mkdir()
    infos = serve(*tables(), checkpointer=Checkpointer(tmp_path)).server_info()
    assert (infos["t"].current_size, infos["q"].current_size) == (0, 4)


def test_a_shared_step_is_saved_once(serve, tmp_path):
    client = serve(table(), checkpointer=Checkpointer(tmp_path))
    write_windows(client, 50, 10, step=lambda n: noise(n)[:10_000])
    assert pathlib.Path(client.checkpoint(), "local_reverb.zip").stat().st_size < 512_000


def test_a_damaged_file_is_refused_by_name_or_loads_the_same(serve, saved, tmp_path):
    client, file = saved
    good, expected, refused = file.read_bytes(), everything(client), 0
    flipped = [good[:i] + bytes([good[i] ^ 16]) + good[i + 1 :] for i in range(0, len(good), 23)]
    for data in [b"", good[:-30], *flipped]:
        file.write_bytes(data)
        fresh = tables()
        try:
            loaded = serve(*fresh, checkpointer=Checkpointer(tmp_path))
        except ValueError as error:
            refused += str(error).startswith(f"cannot load {file}: it is cut or damaged")
            assert [each.info.current_size for each in fresh] == [0, 0]
        else:
            assert everything(loaded) == expected
    assert refused > len(flipped) / 2


def test_a_checkpoint_that_does_not_fit_is_refused(serve, saved, tmp_path):
    with pytest.raises(ValueError, match="it has the table 'q'"):
        serve(table(), checkpointer=Checkpointer(tmp_path))
    with pytest.raises(ValueError, match="more items for 't' than the max_size, 2"):
        serve(table(max_size=2), tables()[1], checkpointer=Checkpointer(tmp_path))
    with zipfile.ZipFile(saved[1], "w") as archive:
        archive.writestr("index.json", json.dumps({"format": "tfspecs local reverb", "version": 3}))
    with pytest.raises(ValueError, match="it has version 3"):
        serve(*tables(), checkpointer=Checkpointer(tmp_path))


def write_frames(client):
    """Items that span episodes, in two tables, as in the stored `version*_frames`."""
    writer = client.trajectory_writer(3)
    for number in range(8):
        writer.append([frame_stack(number), noise(number)[:4096], number])
        for name in "tq" if number > 1 else "":
            writer.create_item(name, number, [column[-3:] for column in writer.history])
        writer.end_episode(clear_buffers=False)
    take(client, 1, "q")


@pytest.mark.parametrize("version", ["version1_frames", "version2_frames"])
def test_stored_large_values_and_episodes_open_whole(serve, tmp_path, version):
    def drained(client):
        infos = client.server_info()
        items = [*client.sample("t", 12, emit_timesteps=False)]
        items += client.sample("q", 5, emit_timesteps=False)
        data = [(x.info[1:], [column.tobytes() for column in x.data]) for x in items]
        return infos, data, client.server_info()

    fresh = serve(*tables())
    write_frames(fresh)
    checkpointer = Checkpointer(tmp_path, fallback_checkpoint_path=DATA / version)
    assert drained(serve(*tables(), checkpointer=checkpointer)) == drained(fresh)


def test_frame_stacks_take_less_room_than_in_the_real_reverb(serve, tmp_path):
    client = serve(table(max_size=4000), checkpointer=Checkpointer(tmp_path))
    write_windows(client, 4000, 1, step=frame_stack)
    assert pathlib.Path(client.checkpoint(), "local_reverb.zip").stat().st_size < 4000 * 300
    again = serve(table(sampler="Lifo", max_size=4000), checkpointer=Checkpointer(tmp_path))
    assert take(again) == [[frame_stack(3999).tolist()]]


@pytest.mark.parametrize("kind", ["Fifo", "Lifo", "MinHeap", "MaxHeap", "Uniform", "Prioritized"])
def test_each_selector_goes_on_after_a_load(serve, tmp_path, kind):
    def start():
        subject = table(sampler=kind, remover="MinHeap", max_size=30, max_times_sampled=1)
        return serve(subject, checkpointer=Checkpointer(tmp_path))

    def insert(client, numbers):
        for number in numbers:
            client.insert(number, {"t": number * 7 % 61})

    clients = [start()]
    insert(clients[0], range(25))
    clients[0].checkpoint()
    clients.append(start())
    orders = []
    for client in clients:
        insert(client, range(25, 60))
        orders.append(take(client, 30))
    if kind in ("Uniform", "Prioritized"):
        orders = list(map(sorted, orders))
    assert orders[0] == orders[1]


def test_items_that_are_held_back_survive_a_checkpoint_and_a_reset(serve, tmp_path):
    client = serve(local.Table.queue("t", 2), checkpointer=Checkpointer(tmp_path))
    writer = client.trajectory_writer(1)
    for number in range(5):
        writer.append(number)
        writer.create_item("t", 1, writer.history[-1])
    client.checkpoint()
    again = serve(local.Table.queue("t", 2), checkpointer=Checkpointer(tmp_path))
    assert (again.server_info()["t"].current_size, take(again, 5)) == (2, [0, 1, 2, 3, 4])
    client.reset("t")
    assert take(client, 3) == [2, 3, 4]


def test_a_new_checkpoint_is_the_latest_whatever_the_others_are_called(serve, saved, tmp_path):
    client, file = saved
    for name in ("best", "2999-01-01T00-00-00.000000Z"):
        (tmp_path / name).mkdir()
        (tmp_path / name / file.name).write_bytes(file.read_bytes())
    client.reset("t")
    client.checkpoint()
    assert sorted(x.name for x in tmp_path.iterdir()) == ["2999-01-01T00-00-00.000001Z", "best"]
    again = serve(*tables(), checkpointer=Checkpointer(tmp_path))
    assert again.server_info()["t"].current_size == 0


def test_a_table_that_could_not_be_loaded_replaces_no_checkpoint(serve, tmp_path):
    subject = table()
    client = serve(subject, checkpointer=Checkpointer(tmp_path))
    write_windows(client, 4)
    good = client.checkpoint()
    subject.live.items()._keys[:] = 1
    with pytest.raises(ValueError, match="repeated"):
        client.checkpoint()
    assert list(tmp_path.iterdir()) == [pathlib.Path(good)]


LIMITED = """
import resource, signal, sys
import numpy as np
from tfspecs.agents.local_reverb import reverb
checkpointer = reverb.checkpointers.DefaultCheckpointer(sys.argv[1])
server = reverb.Server([reverb.Table.queue("t", 9)], checkpointer=checkpointer)
client = server.localhost_client()
client.insert(np.random.default_rng(0).random(10_000), {"t": 1})
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
try:
    client.checkpoint()
except OSError as error:
    print(error.filename.startswith(sys.argv[1]), client.server_info()["t"].current_size)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
def test_a_full_disk_or_a_kill_keeps_the_last_checkpoint_and_leaves_no_draft(serve, tmp_path):
    client = serve(local.Table.queue("t", 9), checkpointer=Checkpointer(tmp_path))
    client.insert(5, {"t": 1})
    good = pathlib.Path(client.checkpoint())
    assert run_python("-c", LIMITED, tmp_path, "SIG_IGN").stdout == "True 2\n"
    assert list(tmp_path.iterdir()) == [good]
    assert run_python("-c", LIMITED, tmp_path, "SIG_DFL").returncode == -signal.SIGXFSZ
    again = serve(local.Table.queue("t", 9), checkpointer=Checkpointer(tmp_path))
    assert take(again) == [[5]]
    latest = pathlib.Path(again.checkpoint())
    assert list(tmp_path.iterdir()) == [latest]
