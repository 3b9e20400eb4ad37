"""Writing and reading trajectories as TFRecord files, beside TF-Agents."""

import tempfile
from collections.abc import Callable, Iterator

import tensorflow as tf
from tf_agents.trajectories import time_step, trajectory
from tf_agents.utils.example_encoding_dataset import TFRecordObserver, load_tfrecord_dataset

import tfspecs
from tfspecs import records
from tools.benchmark.timing import Peer, Row

TARGET, BATCH, STEPS = 3, 256, 50_000
OBSERVATIONS = {
    "17 floats": tf.TensorSpec([17]),
    "a dict of 4": {
        "position": tf.TensorSpec([24], tf.float64),
        "velocity": tf.TensorSpec([24]),
        "contacts": tf.TensorSpec([4], tf.int64),
        "grid": tf.TensorSpec([8, 8, 3], tf.uint8),
    },
}


def trajectory_spec(observation) -> trajectory.Trajectory:
    steps = time_step.time_step_spec(observation)
    kind, action = steps.step_type, tfspecs.BoundedTensorSpec([6], tf.float32, -1, 1)
    return trajectory.Trajectory(kind, observation, action, (), kind, steps.reward, steps.discount)


def writing(writer, steps: list, copies: int) -> Callable[[], None]:
    def run() -> None:
        for step in steps * copies:
            writer(step)
        writer.flush()

    return run


def reading(dataset) -> Callable[[], None]:
    def run() -> None:
        for _ in dataset.batch(BATCH):
            pass

    return run


def rows() -> Iterator[Row]:
    for label, observation in OBSERVATIONS.items():
        spec = trajectory_spec(observation)
        steps = [tfspecs.sample(tfspecs.to_array_spec(spec), seed=seed) for seed in range(100)]
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = f"{folder}/ours", f"{folder}/theirs"
            for copies in (1, STEPS // len(steps)):
                with records.Writer(ours, spec, mode="w") as writer:
                    observer = TFRecordObserver(theirs, spec, py_mode=True)
                    own, other = writing(writer, steps, copies), writing(observer, steps, copies)
                    if copies == 1:
                        peers = [Peer("TFRecordObserver", other, TARGET)]
                        yield Row(f"write {len(steps)} steps, {label}", own, peers)
                    else:
                        own(), other()
                    observer.close()
            stock = reading(load_tfrecord_dataset([theirs], add_batch_dim=False))
            yield Row(
                f"read {STEPS:,} steps in batches of {BATCH}, {label}",
                reading(records.dataset(ours)),
                [Peer("load_tfrecord_dataset", stock, TARGET)],
            )
