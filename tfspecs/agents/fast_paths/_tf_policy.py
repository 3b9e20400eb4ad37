"""`trace_policies=True`: an eager `TFPolicy.action` becomes one call of a graph.

The first call with given shapes and dtypes runs eagerly. It builds the networks, raises the usual
errors for bad input, and shows whether the policy returns tensors, keeps its attributes as they
are, and draws nothing from `random` or `np.random`. Only then is the policy traced.
"""

from __future__ import annotations

import dataclasses
import pickle
import random
import weakref
from collections.abc import Callable, Hashable

import numpy as np

from tfspecs._tensorflow import DirectCall, classes, is_plain_eager, private, tf, unconverted
from tfspecs._types import Nest, Tensor
from tfspecs.agents._options import options
from tfspecs.agents._patching import Patch
from tfspecs.agents.fast_paths._function_calls import Arguments, are_eager_tensors
from tfspecs.nest._structure import flatten_with_structure

_patch = Patch(__name__)

#: A trace costs tens of eager calls. A policy that has had this many must show that the next one
#: will be used, by making `_CALLS_BEFORE_LATE_TRACE` eager calls with one signature.
_EARLY_TRACES = 8
_CALLS_BEFORE_LATE_TRACE = 200
_MAX_SIGNATURES = 64

_Action = Callable[..., Nest]


@_patch.replace("tf_agents.policies.tf_policy:TFPolicy.action", with_owner=True)
def _traced_action(original: _Action, owner: type) -> _Action:
    tracer = _Tracer(owner, original)

    # AutoGraph converts this function, and through it the original and the policy's own code.
    def action(self: object, time_step: Nest, policy_state: Nest = (), seed: object = None) -> Nest:
        if seed is None and tracer.is_on():
            return tracer.act(self, time_step, policy_state)
        return original(self, time_step, policy_state, seed)

    return action


class _Snapshot:
    """Notices an assignment to a policy or to one that it wraps, and a call of `set_seed`.

    It holds nothing that could keep the policy alive.
    """

    def __init__(self, policy: object, policy_class: type) -> None:
        policies = [policy]
        for outer in policies:
            inner = [value for value in vars(outer).values() if isinstance(value, policy_class)]
            policies += [one for one in inner if not any(one is seen for seen in policies)]
        self._ids = [(weakref.ref(one), list(map(id, vars(one).values()))) for one in policies]
        self._seed = private.seed_token()
        # While these live, no later value can have the id of one of them.
        plain = (int, float, str, np.generic, np.ndarray, classes.Tensor, classes.Variable)
        self._kept = [x for one in policies for x in vars(one).values() if isinstance(x, plain)]

    def is_current(self) -> bool:
        for reference, ids in self._ids:
            policy = reference()
            if policy is None or list(map(id, vars(policy).values())) != ids:
                return False
        return self._seed is private.seed_token()


@dataclasses.dataclass
class _Variant:
    """What is known of a policy's calls with one signature."""

    eager_calls: int = 0
    is_traceable: bool = True
    graph: Callable[[list[Tensor]], Nest] | None = None


@dataclasses.dataclass
class _History:
    """What is known of one policy. The variants hold only while the snapshot is current."""

    snapshot: _Snapshot
    variants: dict[Hashable, _Variant] = dataclasses.field(default_factory=dict)
    traces: int = 0


class _GraphSeeds:
    """A seed for each trace. With the global one, all traces would draw the same numbers."""

    def __init__(self) -> None:
        self._token: object = None
        self._generator = random.Random(0)

    def next(self, global_seed: int) -> int:
        """The seeds repeat after each `set_seed`, and take nothing from the eager stream."""
        token = private.seed_token()
        if token is not self._token:
            self._token, self._generator = token, random.Random(repr(global_seed))
        return self._generator.randrange(1, 2**31 - 1)


@unconverted
class _Tracer:
    """The graphs of all policies, kept by id so that no policy's own state changes."""

    def __init__(self, policy_class: type, action: _Action) -> None:
        self._policy_class, self._action = policy_class, action
        self._histories: dict[int, _History] = {}
        self._seeds = _GraphSeeds()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # After `uninstall`, cloudpickle copies a bound `action` together with its closure.
        return type(self), (self._policy_class, self._action)

    def is_on(self) -> bool:
        return options.trace_policies and _patch.is_active and is_plain_eager()

    def act(self, policy: object, time_step: Nest, state: Nest) -> Nest:
        arguments = _as_arguments(time_step, state)
        if arguments is None:
            return self._action(policy, time_step, state)
        history = self._history(policy)
        variant = history.variants.get(arguments.signature)
        if variant is None:
            variant = history.variants[arguments.signature] = _Variant()
        if variant.graph is None and variant.is_traceable:
            wait = 1 if history.traces < _EARLY_TRACES else _CALLS_BEFORE_LATE_TRACE
            if variant.eager_calls >= wait:
                history.traces += 1
                variant.graph = self._trace(policy, arguments)
                variant.is_traceable = variant.graph is not None
        graph = variant.graph
        if graph is not None:
            try:
                return graph(arguments.tensors)
            except tf.errors.OpError:
                pass  # Bad input gets its usual error below.
        if not variant.is_traceable:
            return self._action(policy, time_step, state)
        generators = _state_of_generators()
        step = self._action(policy, time_step, state)
        if generators == _state_of_generators():  # Building a layer draws too, but only once.
            variant.eager_calls += 1
        if graph is not None or not are_eager_tensors(flatten_with_structure(step)[1]):
            variant.graph, variant.is_traceable = None, False
        return step

    def _history(self, policy: object) -> _History:
        history = self._histories.get(id(policy))
        if history is None:
            history = self._histories[id(policy)] = _History(_Snapshot(policy, self._policy_class))
            weakref.finalize(policy, self._histories.pop, id(policy), None)
        elif not history.snapshot.is_current() or len(history.variants) > _MAX_SIGNATURES:
            history.snapshot, history.variants = _Snapshot(policy, self._policy_class), {}
        return history

    def _trace(self, policy: object, arguments: Arguments) -> Callable[[list[Tensor]], Nest] | None:
        """The policy as a function of flat tensors, or None if it cannot be traced."""
        reference, action, structures = weakref.ref(policy), self._action, []
        seeds = self._seeds

        def policy_action(*tensors: Tensor) -> list[Tensor]:
            graph = tf.compat.v1.get_default_graph()
            if graph.seed is not None:
                graph.seed = seeds.next(graph.seed)
            structure, leaves = flatten_with_structure(
                action(reference(), *arguments.pack(tensors))
            )
            structures.append(structure)
            return leaves

        specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in arguments.tensors]
        try:
            concrete = tf.function(policy_action, autograph=False).get_concrete_function(*specs)
        except Exception:  # The policy reads the values of tensors in Python, for example.
            return None
        call, pack = DirectCall.of(concrete), structures[-1].pack
        if call is None or call.num_outputs != structures[-1].num_leaves:
            return None
        return lambda tensors: pack(call(tensors))


def _as_arguments(time_step: Nest, state: Nest) -> Arguments | None:
    """None unless all leaves are eager tensors. A policy may treat an array differently."""
    try:
        step_structure, step_leaves = flatten_with_structure(time_step)
        state_structure, state_leaves = flatten_with_structure(state)
    except (TypeError, ValueError):
        return None
    leaves = step_leaves + state_leaves
    return Arguments(step_structure, state_structure, leaves) if are_eager_tensors(leaves) else None


def _state_of_generators() -> object:
    """It changes with each draw from the global generators, whose values a trace would freeze."""
    return random.getstate(), pickle.dumps(np.random.get_state(legacy=False))
