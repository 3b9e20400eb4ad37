"""What `import reverb` gives, what is left out, and which addresses can be reached."""

import os
import pickle
import warnings

import pytest

from tests.agents.local_reverb.support import local, table, take
from tests.support import run_python

PROGRAM = """
import sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and print(event))
from tfspecs.agents import local_reverb
assert "reverb" not in sys.modules
local_reverb.activate()
local_reverb.activate()
import reverb.platform.checkpointers_lib
from reverb import rate_limiters, Server
from reverb.server import Table
assert reverb is local_reverb.reverb and rate_limiters.MinSize(2).min_size_to_sample == 2
server = Server([Table.queue("q", 1)], port=8000)
reverb.Client("localhost:8000").insert(3, {"q": 1})
print(next(reverb.Client("127.0.0.1:8000").sample("q"))[0].data[0])
local_reverb.deactivate()
print([name for name in sys.modules if name.startswith(("reverb", "tensorflow"))])
"""


def test_activating_logs_one_line_and_nothing_opens_a_socket():
    result = run_python("-c", PROGRAM)
    assert result.stdout == "3\n[]\n", result.stderr
    (line,) = result.stderr.splitlines()
    assert "local Reverb" in line


def test_every_name_that_a_module_lists_exists():
    from tfspecs.agents.local_reverb._modules import MODULES

    missing = [(m, name) for m in MODULES.values() for name in m.__all__ if not hasattr(m, name)]
    assert missing == []


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda: local.PatternDataset, "reverb.PatternDataset"),
        (lambda: local.structured.create_config, "structured_writer.create_config"),
        (lambda: local.Client("localhost:1").structured_writer([1]), "structured_writer"),
        (lambda: table(extensions=[object()]), "extensions"),
        (lambda: table().info.table_worker_time, "table_worker_time"),
    ],
)
def test_what_is_left_out_is_named(use, name):
    with pytest.raises(NotImplementedError, match=f"{name}.*dm-reverb"):
        use()


def test_an_address_without_a_server_points_to_the_real_reverb(serve):
    client = serve(table())
    with pytest.raises(RuntimeError, match="another server"):
        serve(table(), port=serve.servers[0].port)
    with pytest.raises(local.ReverbError, match="dm-reverb"):
        local.Client(client.server_address.replace("localhost", "elsewhere.invalid"))
    serve.servers[0].stop()
    with pytest.raises(local.ReverbError, match="dm-reverb"):
        client.server_info()
    with pytest.raises(local.DeadlineExceededError, match="dm-reverb"):
        client.server_info(timeout=0.01)


def test_a_client_can_be_pickled(serve):
    client = serve(table())
    pickle.loads(pickle.dumps(client)).insert(4, {"t": 1})
    assert take(client) == [[4]]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_cannot_write_to_its_copy_of_a_table(serve):
    writer = serve(table()).trajectory_writer(1)
    writer.append(1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # The process has threads.
        child = os.fork()
    if not child:
        try:
            writer.create_item("t", 1, writer.history[-1])
        except local.ReverbError as error:
            os._exit(7 if "dm-reverb" in str(error) else 1)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


@pytest.mark.parametrize("keys", [-1, [2**64]])
def test_a_key_that_is_no_uint64_is_refused(serve, keys):
    client = local.TFClient(serve(local.Table.queue("t", 1)).server_address)
    with pytest.raises(ValueError, match="keys must be uint64"):
        client.update_priorities("t", keys, [1.0])
