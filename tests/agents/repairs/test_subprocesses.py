"""What `install()` has done holds in each Python of this environment that the program starts."""

import os
import shlex
import sys
import venv

from tests.support import HAS_KERAS_3, ROOT, python_output
from tfspecs import agents

STARTER = """
import os, sys
assert "tensorflow" not in sys.modules and "tf_agents" not in sys.modules
sys.exit(bool(os.system(sys.argv[1])))
"""
WORKER = """
import os
os.environ["TF_USE_LEGACY_KERAS"] = {value!r}
import {first}
import keras, keras.optimizers, reverb, tensorflow as tf
from keras.layers import Dense
from tensorflow.keras import layers
from tfspecs.agents import nest_utils as ours  # Here it is tfspecs that imports TF-Agents.
from tf_agents.networks import sequential
from tf_agents.utils import nest_utils
from tfspecs.agents._options import options

assert Dense is layers.Dense is tf.keras.layers.Dense is tf.compat.v2.keras.layers.Dense
assert keras.optimizers.Adam is tf.optimizers.Adam and nest_utils.where is ours.where
assert os.environ["TF_USE_LEGACY_KERAS"] == "1"
net = sequential.Sequential([Dense(2)])
net.create_variables(tf.TensorSpec([3]))
print(len(net.trainable_weights), reverb.Server.__module__.partition(".")[0], options.exact)
"""
BYSTANDER = """
import importlib.util, sys
importlib.util.find_spec("tensorflow")
print(sys.path, "tfspecs" in sys.modules, getattr(sys.modules.get("sitecustomize"), "own", None))
"""


def test_a_child_of_a_child_has_the_options_whatever_it_sets_the_keras_variable_to(tmp_path):
    (tmp_path / "starter.py").write_text(STARTER)
    commands = []
    for first in ("reverb", "keras"):
        worker = WORKER.format(first=first, value="0" if HAS_KERAS_3 else "1")
        (tmp_path / f"uses_{first}.py").write_text(worker)
        commands.append(shlex.join([sys.executable, f"uses_{first}.py"]))
    child = shlex.join([sys.executable, "starter.py", " && ".join(commands)])
    run = ["-m", "tfspecs", "run", "--local-reverb", "--keras2", "--exact", "starter.py", child]
    assert python_output(*run, cwd=tmp_path, timeout=600) == "2 tfspecs True\n" * 2


def test_other_children_are_as_before(tmp_path):
    (tmp_path / "starter.py").write_text(STARTER)
    (tmp_path / "bystander.py").write_text(BYSTANDER)
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "sitecustomize.py").write_text("own = 'ran'")
    venv.create(tmp_path / "other", symlinks=True)
    other = shlex.quote(str(tmp_path / "other" / "bin" / "python"))
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "reverb.py").touch()
    commands = [
        f"{shlex.quote(sys.executable)} bystander.py 2>&1",
        f"{other} bystander.py 2>&1",
        f"cd lib && {other} -c 'import reverb, sys; print(\"tfspecs\" in sys.modules)'",
    ]
    for path in ([ROOT], [ROOT, tmp_path / "own"]):
        options = {"cwd": tmp_path, "env": {"PYTHONPATH": os.pathsep.join(map(str, path))}}
        expected = python_output("starter.py", " && ".join(commands), **options)
        assert expected.count("False ran") == 2 * (len(path) - 1)
        run = ["-m", "tfspecs", "run", "starter.py", " && ".join(commands)]
        assert python_output(*run, **options) == expected


def test_uninstall_restores_the_variables():
    agents.uninstall()
    before = dict(os.environ)
    with agents.installed():
        assert dict(os.environ) != before
    assert dict(os.environ) == before
