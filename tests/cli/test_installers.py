"""Which commands of a notebook's shell lines are skipped. Nothing here is run."""

import pytest

from tfspecs.cli._installers import without_installers


@pytest.mark.parametrize(
    "command",
    [
        "pip install tf-agents[reverb]",
        "pip3.7 -q install 'imageio==2.4.0' \"a; python_version<'3'\" gym>=0.17",
        "pip --timeout 5 install a \\\n  b > /dev/null 2>&1",
        "pip uninstall -y tensorflow",
        "/opt/env/bin/python -m pip install -U pip",
        '"C:\\Program Files\\python.exe" -m pip install a',
        "{sys.executable} -m pip install a",
        "/usr/local/bin/pip install $(cat needs.txt)",
        "uv pip install a",
        "sudo apt-get update",
        "sudo -H DEBIAN_FRONTEND=noninteractive apt -qq -y install xvfb &> log",
        "conda install -c conda-forge a",
        "conda env update -f environment.yml",
        "xargs -n 1 pip install",
        "python setup.py install",
    ],
)
def test_an_installer_is_skipped_and_named(command, capsys):
    assert without_installers(command) == "cd . "
    assert capsys.readouterr().err.startswith(f"tfspecs: skipped {command.split()[0]}")


@pytest.mark.parametrize(
    "command",
    [
        "pip list | grep install",
        "pip show install",
        "echo pip install a",
        "echo 'a; pip install b' \"&& apt install c\"",
        "ls  # then; pip install a",
        "python train.py --pip install",
        "git add .",
        "",
    ],
)
def test_any_other_command_stays(command):
    assert without_installers(command) == command


def test_the_rest_of_a_script_stays():
    script = "# It's first.\ncd a && {0}&& ls; ({0})\nif {0}; then {0}; fi\n  {0} # it's\nls 'b'"
    assert without_installers(script.format("pip install .")) == script.format("cd . ")
