"""Which Reverb `import reverb` gives after `install()`."""

import pytest

from tests.agents.repairs.support import last_line
from tfspecs import agents
from tfspecs.agents._packages import _versions


def test_a_reverb_that_fails_to_import_counts_as_missing(tmp_path):
    package = tmp_path / "reverb"
    package.mkdir()
    (package / "__init__.py").write_text("from . import errors\nraise OSError('undefined symbol')")
    (package / "errors.py").write_text("")
    line = last_line(f"""
        import sys, tfspecs.agents
        sys.path.insert(0, {str(tmp_path)!r})
        with tfspecs.agents.installed(local_reverb=False):
            try:
                import reverb
            except OSError as error:
                print(error, end=" ")
        tfspecs.agents.install()
        from reverb.errors import DeadlineExceededError
        import reverb
        print(reverb.Server.__module__[:7], DeadlineExceededError.__module__[:7])
    """)
    assert line == "undefined symbol tfspecs tfspecs"


@pytest.mark.skipif(not _versions.expects_real_reverb(), reason="needs the real Reverb")
def test_the_local_one_can_follow_the_real_one():
    line = last_line("""
        import warnings, tfspecs.agents
        tfspecs.agents.install()
        import reverb
        from tf_agents.replay_buffers import reverb_replay_buffer

        def note():
            print(reverb_replay_buffer.reverb.Server.__module__.partition(".")[0], end=" ")

        note()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            with tfspecs.agents.installed(local_reverb=True):
                note()
                tfspecs.agents.install()
                note()
        note()
        print([str(w.message) for w in caught if w.category is RuntimeWarning])
    """)
    assert line.startswith("reverb tfspecs tfspecs reverb ")
    assert "__main__ imported the real one" in line
    assert "before `import reverb`" in line


def test_the_choice_must_be_a_bool():
    with pytest.raises(TypeError, match="local_reverb must be True, False or None, not 'no'"):
        agents.install(local_reverb="no")
