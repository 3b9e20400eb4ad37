"""What a line of the program may read and change, as its bytecode says."""

from __future__ import annotations

import dataclasses
import dis
import re
from types import CodeType

#: A name among the attributes that follow a load: the value is also used as a whole.
WHOLE = "*"

#: The names that a traced line may not use, by the reason.
_REFUSED = {
    "gives another answer in a graph": (
        "EagerTensor constant_value executing_eagerly get_static_value init_scope inside_function"
        " is_symbolic_tensor"
    ),
    "reads attributes by a name that the line does not show": (
        "__dict__ __getattribute__ __globals__ attrgetter methodcaller"
    ),
    "catches errors, and a graph raises them too late": "suppress",
    "reads or writes a file": (
        "dump fromfile genfromtxt load loadtxt memmap save savetxt savez savez_compressed tofile"
    ),
}
_REASONS = {name: reason for reason, names in _REFUSED.items() for name in names.split()}
_CHANGING_METHODS = frozenset(
    "__delitem__ __iadd__ __setattr__ __setitem__ add append appendleft clear copyto"
    " discard extend extendleft fill insert move_to_end out pop popitem popleft put remove"
    " reverse rotate setdefault setitem sort update".split()
)
_CHANGING_OPERATIONS = ("STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR", "INPLACE_")
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")
_CONSTANT_ARGUMENTS = re.compile(
    r"LOAD_(FAST|FAST_BORROW|DEREF)( LOAD_ATTR)* LOAD_CONST( LOAD_(CONST|SMALL_INT))? (PRE)?CALL"
)


@dataclasses.dataclass
class Line:
    """The instructions of one line.

    Attributes:
        names: each global, cell and attribute that it loads, with the attributes taken from that.
        globals: those of them that are globals or builtins.
        may_change: whether it could change a container or an array, if only one of its own.
        refusal: why it cannot be traced.
    """

    names: dict[str, set[str]] = dataclasses.field(default_factory=dict)
    globals: set[str] = dataclasses.field(default_factory=set)
    may_change: bool = False
    refusal: str | None = None


def read_lines(code: CodeType) -> dict[int | None, Line]:
    """Each line of a function by its number, without the functions that it defines."""
    instructions = [one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG"]
    starts = dict(dis.findlinestarts(code))
    offsets = sorted(starts, reverse=True)
    lines: dict[int | None, Line] = {}
    number = code.co_firstlineno
    for index, instruction in enumerate(instructions):
        while offsets and offsets[-1] <= instruction.offset:
            number = starts[offsets.pop()] or number
        line, later = lines.setdefault(number, Line()), instructions[index + 1 : index + 9]
        if name := _constant_attribute(instruction, later):
            line.names.setdefault(name, set()).add(WHOLE)
        else:
            _read(code, instruction, later[0] if later else instruction, line)
    if _catches_errors(instructions):
        for line in lines.values():
            line.refusal = f"{code.co_name} has a `try`, and a graph raises its errors too late"
    return lines


def _constant_attribute(first: dis.Instruction, later: list[dis.Instruction]) -> str | None:
    """The name in `getattr(self.config, "name", 0)` or in `hasattr(self, "name")`.

    Any other local could be a tensor, which has other attributes in a graph.
    """
    if first.opname != "LOAD_GLOBAL" or first.argval not in ("getattr", "hasattr"):
        return None
    operations = " ".join(one.opname for one in later)
    if later[0].argval != "self" or not _CONSTANT_ARGUMENTS.match(operations):
        return None
    name = next(one.argval for one in later if one.opname == "LOAD_CONST")
    return name if type(name) is str and name not in _REASONS else None


def _read(code: CodeType, instruction: dis.Instruction, after: dis.Instruction, line: Line) -> None:
    operation, name = instruction.opname, instruction.argval
    if operation in _LOADS:
        takes_attribute = after.opname in ("LOAD_ATTR", "LOAD_METHOD")
        line.names.setdefault(name, set()).add(after.argval if takes_attribute else WHOLE)
        line.may_change |= name in _CHANGING_METHODS
        if operation in ("LOAD_GLOBAL", "LOAD_NAME"):
            line.globals.add(name)
        if name in _REASONS:
            line.refusal = f"`{name}` {_REASONS[name]}"
    elif operation.startswith(_CHANGING_OPERATIONS) or (
        operation == "BINARY_OP" and instruction.argrepr.endswith("=")
    ):
        line.may_change = True
    elif operation in ("STORE_ATTR", "DELETE_ATTR") and code.co_name == "__init__":
        line.names.setdefault(name, set()).add(WHOLE)
        line.may_change = True
    elif operation in ("STORE_ATTR", "DELETE_ATTR", "STORE_GLOBAL", "DELETE_GLOBAL") or (
        operation in ("STORE_DEREF", "DELETE_DEREF") and name in code.co_freevars
    ):
        line.refusal = f"it assigns `{name}`, which a graph would do only once"
    elif operation == "IMPORT_NAME":
        line.refusal = f"it imports `{name}` inside a function"
    elif operation == "MATCH_CLASS":
        line.refusal = "a class pattern reads attributes by a name that the line does not show"


def _catches_errors(instructions: list[dis.Instruction]) -> bool:
    operations = [instruction.opname for instruction in instructions]
    # The first is how Python 3.9 and 3.10 begin a `try`. Later, `with` has a handler too.
    handlers = operations.count("PUSH_EXC_INFO") - operations.count("WITH_EXCEPT_START")
    return "SETUP_FINALLY" in operations or handlers > 0
