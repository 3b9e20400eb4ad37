import numpy as np
import pytest
import tensorflow as tf

from tfspecs import agents

optimizers = tf.keras.optimizers


@pytest.fixture(autouse=True, scope="module")
def installed():
    with agents.installed():
        yield


def train(optimizer, before_step=lambda: None):
    weight = tf.Variable([1.0, -2.0])
    for _ in range(4):
        before_step()
        optimizer.apply_gradients([(2 * weight, weight)])
    return weight.numpy()


@pytest.mark.parametrize("name", ["Adadelta", "Adagrad", "Adam", "Adamax", "RMSprop", "SGD"])
@pytest.mark.parametrize("arguments", [{"lr": 0.125}, {"lr": 0.125, "decay": 0.5}, {"lr": 0.0}])
def test_old_arguments_train_as_with_the_legacy_optimizer(name, arguments):
    if name != "SGD":
        arguments = {**arguments, "epsilon": None}
    with pytest.warns(UserWarning, match="`lr` argument is deprecated"):
        legacy = getattr(optimizers.legacy, name)(**arguments)
    new = getattr(optimizers, name)(**arguments)
    np.testing.assert_allclose(train(new), train(legacy), rtol=1e-4)
    assert float(new._decayed_lr(tf.float32)) == pytest.approx(legacy._decayed_lr(tf.float32))
    assert type(new).from_config(new.get_config()).get_config() == new.get_config()


@pytest.mark.parametrize("is_function", [False, True])
def test_a_variable_or_a_function_is_read_at_each_step(is_function):
    def run(cls):
        rate = tf.Variable(0.5)
        optimizer = cls((lambda: rate * 1) if is_function else rate)
        return train(optimizer, lambda: rate.assign(rate / 2))

    np.testing.assert_allclose(run(optimizers.SGD), run(optimizers.legacy.SGD), rtol=1e-6)


def test_a_decay_of_zero_leaves_a_rate_that_can_be_set():
    optimizer = optimizers.Adam(lr=0.5, decay=0.0)
    optimizer.lr = 0.25
    assert float(optimizer.learning_rate) == 0.25


@pytest.mark.parametrize(
    ("arguments", "cause"), [({"decay": -1}, "less than 0"), ({"decay": 1, "lr": float}, "legacy")]
)
def test_a_decay_that_cannot_be_applied_is_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        optimizers.Adam(**arguments)
