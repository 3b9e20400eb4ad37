import json
import pathlib
import zipfile

import numpy as np
import pytest
import tensorflow as tf

from tests.local_reverb.support import local, table, take, write_windows

Checkpointer = local.checkpointers.DefaultCheckpointer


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


def test_a_checkpoint_of_version_1_opens(serve, saved, tmp_path):
    stored = pathlib.Path(__file__).parents[1] / "data" / "local_reverb" / "version1"
    checkpointer = Checkpointer(tmp_path / "new", fallback_checkpoint_path=stored)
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
    write_windows(client, 50, 10, step=lambda n: np.full(10_000, n, np.uint8))
    assert pathlib.Path(client.checkpoint(), "local_reverb.zip").stat().st_size < 510_000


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
        archive.writestr("index.json", json.dumps({"format": "tfspecs local reverb", "version": 2}))
    with pytest.raises(ValueError, match="it has version 2"):
        serve(*tables(), checkpointer=Checkpointer(tmp_path))
