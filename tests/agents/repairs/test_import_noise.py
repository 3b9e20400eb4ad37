from tests.support import run_python

#: Compiles TF-Agents' files, as an import does where the installer has not.
PROGRAM = """
import pathlib, tfspecs.agents
tfspecs.agents.install()
import tf_agents
for name in ("utils/common.py", "policies/tf_policy.py", "environments/wrappers.py"):
    path = pathlib.Path(tf_agents.__path__[0], name)
    compile(path.read_text(), str(path), "exec")
import tensorflow as tf
tf.function(tf_agents.utils.common.safe_has_state)(())
compile("x is ()", "mine.py", "exec")
"""


def test_only_the_programs_own_syntax_warnings_are_shown():
    log = run_python("-c", PROGRAM).stderr
    (warning,) = [line for line in log.splitlines() if "SyntaxWarning" in line]
    assert warning.startswith("mine.py") and "unmaintained" not in log
