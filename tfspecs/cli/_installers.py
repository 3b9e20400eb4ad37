"""Taking the commands that install packages out of a notebook's shell lines.

They name the versions of the notebook's time, and would replace those that work.
"""

from __future__ import annotations

import re
import sys

#: A comment, or one command up to the operator or the line break that ends it.
_COMMAND = re.compile(
    r"""\#[^\n]* | (?=\S)
    (?: \\. | "(?:\\.|[^"\\])*" | '[^']*' | \$\([^)]*\) | [<>]& | &> | (?!\s\#)[^;&|()\n] )+""",
    re.VERBOSE | re.DOTALL,
)
_INSTALLER = re.compile(
    r"""(?P<keywords> (?: (?:if|then|elif|else|do|time|\{|!) \s+ )* )
    (?P<command>
        (?: (?: sudo | env | xargs | -\S+ | \d+ | \w+=\S* ) \s+ )*
        (?: (?: "[^"]*" | \S+ ) \s+ -m \s* | \S*[/\\] )?
        (?: (?: (?:uv\s+)?pip[\d.]* | conda(?:\s+env)? | (?:micro)?mamba | apt(?:-get)?
              | aptitude | yum | dnf | brew | uv )
            \s+ (?: -\S+ \s+ (?:[^-\s]\S*\s+)?? )*
            (?: (?:un|re)?install | update | (?:dist-)?upgrade | (?:auto)?remove | purge
              | build-dep | add | sync )
          | add-apt-repository | easy_install | dpkg \s+ -i
          | python[\d.]* \s+ setup\.py \s+ (?:install|develop)
        ) (?!\S) .*
    )""",
    re.VERBOSE | re.DOTALL,
)
#: A command that does nothing and succeeds, also on Windows.
_NOTHING = "cd . "


def without_installers(script: str) -> str:
    """A shell's text, in which each command that installs or removes packages does nothing."""
    return _COMMAND.sub(_unless_installer, script)


def note_skipped(line: str) -> None:
    print(f"tfspecs: skipped {' '.join(line.split())}", file=sys.stderr)


def _unless_installer(command: re.Match[str]) -> str:
    installer = _INSTALLER.fullmatch(command[0].replace("\\\n", " "))
    if installer is None:
        return command[0]
    note_skipped(installer["command"])
    return installer["keywords"] + _NOTHING
