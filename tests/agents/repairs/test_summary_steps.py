import pytest
import tensorflow as tf
from tf_agents.utils import common


def summarize(step):
    common.summarize_scalar_dict({"loss": tf.constant(1.0)}, step, "Losses/")
    tf.summary.histogram("values", tf.ones([2]), step)


@pytest.mark.parametrize(
    "wrap", [lambda function: function, common.function], ids=["eager", "graph"]
)
def test_an_int32_counter_is_refused_only_when_a_summary_is_written(wrap, tmp_path):
    counter = tf.Variable(0)
    wrap(summarize)(counter)
    with tf.summary.create_file_writer(str(tmp_path)).as_default():
        with tf.summary.record_if(False):
            wrap(summarize)(counter)
        with pytest.raises((TypeError, ValueError), match="int64"):
            wrap(summarize)(counter)
