"""MkDocs hooks that add the README, the changelog, and the lists of repairs and corrections."""

import pathlib
import re
import sys

from mkdocs.structure.files import File

ROOT = pathlib.Path(__file__).resolve().parents[2]
#: A line such as `<!-- declared: repairs -->`, which becomes a table of those patches.
PATCH_LIST = re.compile(r"(?m)^<!-- declared: (\w+) -->$")


def on_files(files, config):
    """Adds the two pages that are outside docs/. In the site, they are beside the others."""
    for name in ("README.md", "CHANGELOG.md"):
        text = (ROOT / name).read_text(encoding="utf-8")
        files.append(File.generated(config, name, content=text.replace("](docs/", "](")))
    return files


def on_page_markdown(markdown, **_):
    return PATCH_LIST.sub(lambda match: patch_table(match[1]), markdown.replace("](../", "]("))


def patch_table(kind):
    # The lint job does not install tfspecs.
    if str(ROOT) not in sys.path:
        sys.path.insert(0, str(ROOT))
    from tfspecs.agents._patching import declared

    columns = {"reason": "reason"}
    if kind == "corrections":
        columns = {"what TF-Agents gets wrong": "reason", "evidence": "evidence"}
    rows = [
        [f"`{patch.name}`", *(escaped(getattr(patch, name)) for name in columns.values())]
        for patch in declared(kind)
    ]
    if not rows:
        raise LookupError(f"The registry has no {kind}")
    head = [["name", *columns], ["---"] * (len(columns) + 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in head + rows)


def escaped(text):
    """Keeps Markdown from reading a name such as `__del__` as emphasis, outside backticks."""
    return re.sub(r"(`[^`]*`)|[_*|]", lambda match: match[1] or f"\\{match[0]}", text)
