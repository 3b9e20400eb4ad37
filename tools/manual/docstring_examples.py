"""A Griffe extension that makes a code block of each `>>>` example in a docstring."""

import re

import griffe

EXAMPLE = re.compile(r"(?m)^>>> .*(?:\n.+)*")


class FenceExamples(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = EXAMPLE.sub(r"\n```pycon\n\g<0>\n```", obj.docstring.value)
