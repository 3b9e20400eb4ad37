"""`Learner.run` as one direct call of the graph that TF-Agents has traced for it.

The original runs first for each iterator. Its summary writer, its condition for summaries and
its strategy matter only while it traces, and to triggers, so later calls set them up only for a
trigger that may do something.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from tfspecs._tensorflow import (
    DirectCall,
    count_traces,
    find_trace,
    flush_summaries,
    has_soft_placement_set,
    is_plain_eager,
    is_tf_function,
    tf,
    unconverted,
    variable_numpy,
)
from tfspecs._types import Array, Nest, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._stock import is_stock
from tfspecs.agents.fast_paths._function_calls import are_eager_tensors, with_constants
from tfspecs.nest._structure import flatten_with_structure

_patch = Patch(__name__)

#: A learner that writes no checkpoints has an empty function of this name as a trigger.
_EMPTY_TRIGGER = "Learner._get_checkpoint_trigger.<locals>.<lambda>"


class _Training:
    """The graph of `Learner._train` for one iterator. It does not keep the iterator alive."""

    def __init__(self, call: DirectCall, handles: list[Tensor], loss_info: Nest) -> None:
        self._call, self._handles = call, handles
        self._structure, leaves = flatten_with_structure(loss_info)
        self._gaps = [(place, None) for place, leaf in enumerate(leaves) if leaf is None]
        self._last = (1, tf.constant(1))

    @classmethod
    def of(
        cls, train: object, iterator: object, parallel_iterations: int, loss_info: Nest
    ) -> _Training | None:
        """The graph that has just given `loss_info`, or None if it cannot be called directly."""
        iterations = tf.constant(1)
        found = find_trace(train, (iterations, iterator, parallel_iterations), {})
        outputs = [leaf for leaf in flatten_with_structure(loss_info)[1] if leaf is not None]
        if found is None or not are_eager_tensors(outputs):
            return None
        concrete, inputs = found
        call = DirectCall.of(concrete)
        if call is None or call.num_outputs != len(outputs) or inputs[0] is not iterations:
            return None
        return cls(call, inputs[1:], loss_info)

    def __call__(self, iterations: int) -> Nest:
        last = self._last
        if iterations != last[0]:
            last = self._last = (iterations, tf.constant(iterations))
        leaves = self._call([last[1], *self._handles])
        return self._structure.pack(with_constants(leaves, self._gaps))


if TYPE_CHECKING:
    _ByIterator = weakref.WeakKeyDictionary[object, tuple[tuple[int, int], "_Training | None"]]


class _Triggers:
    """Calls a learner's triggers, except for those that are sure to do nothing."""

    def __init__(self, module: ModuleType) -> None:
        self._soft_placement = module.common.soft_device_placement
        call = module.interval_trigger.IntervalTrigger.__call__
        self._interval_call = call if is_stock(call) else None

    def _is_idle(self, trigger: Any, step: Array) -> bool:
        if type(trigger).__call__ is self._interval_call:
            interval = trigger._interval
            return interval <= 0 or step < trigger._last_trigger_value + interval
        return type(trigger) is FunctionType and trigger.__qualname__ == _EMPTY_TRIGGER

    def run(self, learner: Any) -> None:
        step = variable_numpy(learner.train_step)
        for trigger in learner.triggers:
            if not self._is_idle(trigger, step):
                break
        else:
            return

        def is_summary_step() -> Tensor:
            every = learner.summary_interval
            return tf.equal(learner.train_step % every, 0) if every else tf.constant(False)

        writer, condition = learner.train_summary_writer, tf.summary.record_if(is_summary_step)
        with writer.as_default(), self._soft_placement(), condition, learner.strategy.scope():
            for trigger in learner.triggers:
                trigger(step)


def _can_skip_contexts(learner: Any) -> bool:
    return (
        _patch.is_active
        and is_plain_eager()
        and learner.strategy is tf.distribute.get_strategy()
        and has_soft_placement_set()
    )


@_patch.replace("tf_agents.train.learner:Learner.run", with_owner=True)
def _fast_run(original: Callable[..., Nest], owner: type) -> Callable[..., Nest]:
    triggers = _Triggers(sys.modules[owner.__module__])
    #: For each learner's `_train` and each iterator: what the graph depends on, and the graph.
    known: weakref.WeakKeyDictionary[object, _ByIterator] = weakref.WeakKeyDictionary()

    def run(
        self: Any, iterations: int = 1, iterator: object = None, parallel_iterations: int = 10
    ) -> Nest:
        source = getattr(self, "_experience_iterator", None) if iterator is None else iterator
        train = self._train
        if not (
            type(iterations) is int
            and 1 <= iterations < 2**31
            and type(parallel_iterations) is int
            and isinstance(source, tf.data.Iterator)
            and is_tf_function(train)
            and _can_skip_contexts(self)
        ):
            return original(self, iterations, iterator, parallel_iterations)
        by_iterator = known.get(train)
        if by_iterator is None:
            by_iterator = known[train] = weakref.WeakKeyDictionary()
        key, training = by_iterator.get(source) or (None, None)
        if key != (count_traces(train), parallel_iterations):
            loss_info = original(self, iterations, iterator, parallel_iterations)
            by_iterator[source] = (
                (count_traces(train), parallel_iterations),
                _Training.of(train, source, parallel_iterations, loss_info),
            )
            return loss_info
        if training is None:
            return original(self, iterations, iterator, parallel_iterations)
        try:
            loss_info = training(iterations)
            triggers.run(self)
        finally:
            flush_summaries(self.train_summary_writer)
        return loss_info

    return unconverted(run)


@_patch.replace("tf_agents.train.learner:Learner.train_step_numpy")
def _fast_train_step(original: property) -> property:
    @unconverted
    def train_step_numpy(self: Any) -> Array:
        return variable_numpy(self.train_step)

    return property(train_step_numpy, doc=original.__doc__)
