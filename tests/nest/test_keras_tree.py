"""Our containers in Keras 3's `keras.tree`, and in the models that rest on it."""

import importlib.metadata

import pytest

from tests.support import python_output

needs_keras_3 = pytest.mark.skipif(
    importlib.metadata.version("keras").startswith("2."), reason="needs Keras 3"
)

DEFINITIONS = """
import dataclasses, tfspecs
from tfspecs import Composite, LazyStack

@tfspecs.register_node
@dataclasses.dataclass
class Pose:
    position: object
    angle: object
"""

USES = """
import itertools, tempfile, warnings
import numpy as np, tensorflow as tf
tree = keras.tree
assert keras.src.tree.tree_api.tree_impl.__name__.endswith(BACKEND + "_impl")

nest = Composite(z=1, a={"p": Pose(2, [3]), "empty": {}}, s=LazyStack([{"x": 4}, {"x": 5}]))
assert tree.flatten(nest) == tf.nest.flatten(nest) == [2, 3, 4, 5, 1]
assert tree.flatten_with_path(nest) == tfspecs.nest.flatten_with_tuple_paths(nest)
doubled = tree.map_structure(lambda x: 2 * x, nest)
assert doubled == tree.pack_sequence_as(nest, [4, 6, 8, 10, 2])
assert str(tfspecs.structure(doubled)) == str(tfspecs.structure(nest))
assert tree.map_structure(max, Composite(a=1, b=4), Composite(b=2, a=3)) == {"a": 3, "b": 4}

warnings.filterwarnings("error", ".*structure of `inputs`")
plain = {"v": np.ones((4, 1), "f"), "arm": {"q": np.arange(8, dtype="f").reshape(4, 2)}}
for built_from, called_with in [(Composite, Composite), (dict, Composite), (Composite, dict)]:
    inputs = built_from(v=keras.Input([1], name="v"), arm={"q": keras.Input([2], name="q")})
    joined = keras.layers.Concatenate()([inputs["v"], inputs["arm"]["q"]])
    dense = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant([[1], [2], [3]]))
    model = keras.Model(inputs, dense(joined))
    data, targets = called_with(plain), np.zeros((4, 1), "f")
    assert model(data).numpy().ravel().tolist() == [4, 14, 24, 34]
    assert model.predict(data, batch_size=2, verbose=0).ravel().tolist() == [4, 14, 24, 34]
    model.compile(keras.optimizers.SGD(0.001), "mse")
    first = model.fit(data, targets, batch_size=2, validation_split=0.5, verbose=0)
    model.fit(tf.data.Dataset.from_tensors((data, targets)), verbose=0, shuffle=False)
    assert model.predict(data, verbose=0)[0] < 4
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder + "/model.keras")
        loaded = keras.saving.load_model(folder + "/model.keras")
    assert np.array_equal(loaded(data), model(data))

x = keras.Input([1])
model = keras.Model(x, Composite(mean=x + 1, spread=x * 0))
assert model.predict(plain["v"], batch_size=2, verbose=0)["mean"].shape == (4, 1)
model.compile("sgd", Composite(mean="mse", spread="mse"))
for container in (Composite, dict):
    targets = container(mean=plain["v"], spread=plain["v"])
    assert model.evaluate(plain["v"], targets, verbose=0, return_dict=True)["loss"] == 2
"""


@needs_keras_3
@pytest.mark.parametrize(
    ("backend", "is_keras_first"), [("optree", True), ("optree", False), ("dmtree", False)]
)
def test_keras_opens_our_containers(backend, is_keras_first):
    start = f"import sys\nBACKEND = {backend!r}\n"
    if backend == "dmtree":
        start += "sys.modules['optree'] = None\n"
    steps = ["import keras\n", DEFINITIONS] if is_keras_first else [DEFINITIONS, "import keras\n"]
    python_output("-c", start + "".join(steps) + USES, timeout=300)


def test_a_backend_is_not_imported_but_learns_of_the_classes_once_it_is():
    pytest.importorskip("optree")
    python_output("-c", f"""
import sys, tensorflow
before = {{"keras", "optree"}} & set(sys.modules)
{DEFINITIONS}
assert {{"keras", "optree"}} & set(sys.modules) == before
import optree
assert optree.tree_leaves(Composite(b=1, a=Pose(2, 3)), namespace="keras") == [2, 3, 1]
""")  # fmt: skip
