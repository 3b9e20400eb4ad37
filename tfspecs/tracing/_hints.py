"""What an error of the body says about the outer dims that the body was given."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tfspecs._tensorflow import tf
from tfspecs.specs._describe import show_shape
from tfspecs.tracing._inputs import Argument, Checked, Inputs


def add_hint(
    error: Exception, function_name: str, inputs: Inputs, checked: Checked, has_traced: bool
) -> None:
    """Adds to the message of `error`, which keeps its class."""
    if has_traced and not isinstance(error, tf.errors.InvalidArgumentError):
        return
    hint = "".join(f"\n{function_name}(): {line}" for line in _hints(inputs, checked))
    if not hint:
        return
    if isinstance(error, tf.errors.OpError):
        error._message = f"{error.message}\n{hint}"
    elif error.args == (str(error),):
        error.args = (f"{error}\n{hint}",)
    elif hasattr(error, "add_note"):
        error.add_note(hint)


def _hints(inputs: Inputs, checked: Checked) -> Iterator[str]:
    unbatched, batched = inputs.split(checked.unbatched)
    outer, rank = show_shape(checked.outer), len(checked.outer)
    if unbatched:
        yield (
            f"the body got {_names(unbatched)} without outer dims, beside a batch of {outer}. If"
            " it needs a value for each row, pass a batch, or use tf.broadcast_to in the body."
        )
    if batched and rank > inputs.rank:
        yield (
            f"the outer dims {outer} of {_names(batched)} were merged into {inputs.rank}. If the"
            f" body needs them all, give tfspecs.function outer_rank={rank}."
        )
    elif batched and rank < inputs.rank:
        # The likeliest to be meant: a scalar, and not the first argument.
        likely = max(reversed(batched), key=lambda argument: argument.is_scalar)
        fix = f"shared=[{likely.name!r}]" if not rank else f"outer_rank={rank}"
        yield (
            f"the body got {_names(batched)} as a batch of one. For an argument that it needs as"
            f" it was passed, give tfspecs.function {fix}."
        )


def _names(arguments: Sequence[Argument]) -> str:
    return ", ".join(argument.name for argument in arguments)
