import functools
import importlib
import sys
import textwrap
from unittest import mock

import cloudpickle
import pytest
from absl.testing import flagsaver
from tf_agents.environments import py_environment
from tf_agents.train import actor

from tests.support import python_output
from tfspecs import agents
from tfspecs.agents._patching import Patch, PatchError, _patch, apply, declared, undo
from tfspecs.agents._patching._stock import is_programs_own, is_stock

LIBRARY = """
def double(x):
    return 2 * x

class Base:
    def name(self):
        return "base"

class Derived(Base):
    pass
"""


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A package that is not imported yet. Patches that a test declares are forgotten after it."""
    (tmp_path / "patched").mkdir()
    (tmp_path / "patched" / "__init__.py").write_text("from patched.core import double")
    (tmp_path / "patched" / "core.py").write_text(textwrap.dedent(LIBRARY))
    monkeypatch.syspath_prepend(tmp_path)
    known = list(_patch.patches)
    yield functools.partial(importlib.import_module, "patched")
    for patch in _patch.patches[len(known) :]:
        patch.is_permanent = False
    undo()
    _patch.patches[:] = known
    for name in ("patched", "patched.core", "patched.late"):
        sys.modules.pop(name, None)


def new(kind, **options):
    return Patch(f"tfspecs.agents.{kind}.test", reason="a test", **options)


@pytest.mark.parametrize("is_imported", [False, True])
def test_later_kinds_wrap_earlier_ones_under_every_name_until_undone(library, is_imported):
    hook, repair = new("error_hooks"), new("repairs", permanent=False)
    hook.replace("patched.core:double")(lambda original: lambda x: f"<{original(x)}>")
    repair.replace("patched.core:double")(lambda original: lambda x: original(x) + 1)
    if is_imported:
        library()
    apply([hook, repair])
    apply([hook, repair])
    assert library().double(1) == library().core.double(1) == "<3>"
    assert library().double.__name__ == "double"
    undo()
    assert library().double(1) == library().core.double(1) == 2


def test_an_inherited_method_is_inherited_again(library):
    patch = new("error_hooks")
    patch.replace("patched.core:Derived.name")(lambda original: lambda self: "patched")
    apply([patch])
    core = library().core
    assert (core.Base().name(), core.Derived().name()) == ("base", "patched")
    undo()
    assert "name" not in vars(core.Derived)


def test_a_patch_that_is_undone_before_the_import_changes_nothing(library):
    patch = new("error_hooks")
    patch.replace("patched.core:double")(lambda original: str)
    apply([patch])
    undo()
    assert library().double(1) == 2


def test_an_edit_reaches_names_that_were_imported_earlier_and_stays(library):
    double, patch = library().double, new("repairs")
    patch.edit("patched.core", r"2 \* x", "3 * x")
    apply([patch])
    undo()
    assert double(1) == 3


def test_an_edit_leaves_a_module_alone_that_holds_its_own_fix(library):
    patch = new("repairs")
    patch.edit("patched.core", r"x \+ x", "3 * x", unless="2 * x")
    apply([patch])
    assert library().double(1) == 2


def test_an_added_name_is_gone_after_undoing(library):
    patch = new("repairs", permanent=False)
    patch.add("patched.core:Base.label")(lambda owner: owner.__name__)
    apply([patch])
    assert library().core.Derived.label == "Base"
    undo()
    assert not hasattr(library().core.Base, "label")


def test_a_module_is_provided_only_where_there_is_none(library):
    patch = new("repairs")
    patch.provide("patched.core")(lambda: textwrap)
    patch.provide("patched.provided")(lambda: textwrap)
    patch.provide("patched.hidden", lambda: False)(lambda: textwrap)
    apply([patch])
    assert library().core.double(1) == 2
    assert importlib.import_module("patched.provided") is textwrap
    assert textwrap.__spec__.name == "textwrap"
    assert importlib.util.find_spec("patched.hidden") is None
    del sys.modules["patched.provided"]


def test_a_patch_that_is_not_needed_is_not_applied(library):
    patch = new("repairs", when=lambda: False)
    patch.edit("patched.core", "absent", "")
    apply([patch])
    assert library().double(1) == 2


@pytest.mark.parametrize("is_imported", [False, True])
@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda patch: patch.replace("patched.core:Base.absent")(id), "has no Base.absent"),
        (lambda patch: patch.edit("patched.core", "absent", ""), "no function of patched.core"),
        (lambda patch: patch.edit("patched.core", r"\bpass\b", "x = 1"), "no function of"),
    ],
    ids=["attribute", "text", "text outside functions"],
)
def test_a_missing_target_is_an_error(library, declare, cause, is_imported):
    patch = new("repairs")
    declare(patch)
    if is_imported:
        library()
    else:
        apply([patch])
    for _ in range(2):
        with pytest.raises(PatchError, match=f"repairs/test: .*{cause}"):
            apply([patch]) if is_imported else library()


def test_the_next_call_finishes_what_an_interrupt_has_left(library, tmp_path):
    interrupts = [KeyboardInterrupt]

    def rename(original):
        if interrupts:
            raise interrupts.pop()
        return lambda self: "patched"

    (tmp_path / "patched" / "late.py").write_text("size = 1")
    core, patch = library().core, new("error_hooks")
    patch.replace("patched.core:double")(lambda original: lambda x: original(x) + 1)
    patch.replace("patched.core:Base.name")(rename)
    patch.replace("patched.late:size")(lambda size: size + 1)
    with pytest.raises(KeyboardInterrupt):
        apply([patch])
    apply([patch])
    late = importlib.import_module("patched.late")
    assert (core.double(1), core.Base().name(), late.size) == (3, "patched", 2)


def test_any_other_error_during_an_import_is_one_warning(library):
    calls, patch = [], new("error_hooks")

    @patch.replace("patched.core:double")
    def fail(original):
        calls.append(original)
        return original if len(calls) > 2 else {}["absent"]

    apply([patch])
    with pytest.warns(RuntimeWarning, match="patched.core: KeyError"):
        assert library().double(1) == 2
    assert len(calls) == 1


def test_every_target_exists_and_none_is_taken_for_a_programs_own(monkeypatch):
    verdicts = []
    monkeypatch.setattr(
        _patch, "is_programs_own", lambda f: verdicts.append((f, is_programs_own(f)))
    )
    with agents.installed():
        modules = {one.module for patch in declared() if patch.is_active for one in patch.changes}
        for module in sorted(modules):
            try:
                with flagsaver.flagsaver():  # Several example programs define one flag.
                    importlib.import_module(module)
            except ModuleNotFoundError as error:
                # A simulator may be missing, and so may a module of another version of Keras.
                assert not (error.name or "").startswith("tf_agents"), module
    assert verdicts
    assert [function for function, verdict in verdicts if verdict] == []


def test_each_patch_has_its_own_name_a_reason_and_a_change():
    patches = declared()
    assert len({(patch.kind, patch.name) for patch in patches}) == len(patches)
    assert [patch.name for patch in patches if not (patch.reason and patch.changes)] == []


def test_a_patched_function_is_stock_unless_it_wraps_a_programs_own():
    with agents.installed():
        assert is_stock(actor.Actor.run)
        assert is_stock(py_environment.PyEnvironment.step)
    own = functools.wraps(py_environment.PyEnvironment.step)(lambda *_: None)
    with mock.patch.object(py_environment.PyEnvironment, "step", own), agents.installed():
        assert not is_stock(py_environment.PyEnvironment.step)


def test_a_patch_is_pickled_by_its_name():
    patch = declared("corrections")[0]
    assert cloudpickle.loads(cloudpickle.dumps(patch)) is patch


def test_repairs_and_corrections_are_listed_without_tensorflow():
    program = (
        "import sys; from tfspecs.agents._patching import declared;"
        " print(len(declared('repairs', 'corrections')) > 10, 'tensorflow' in sys.modules)"
    )
    assert python_output("-c", program).split() == ["True", "False"]
