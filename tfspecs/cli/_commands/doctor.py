"""`tfspecs doctor`."""

from __future__ import annotations

import argparse
import json

from tfspecs.cli._command import DIFFERENCE, MATCH, Command
from tfspecs.cli._terminal import GREEN, RED, paint

_REVERB = {
    "real": "the real one; the local one if that fails to import, or with --local-reverb",
    "local": "the local one, for a server and clients in one process",
}


def _run(options: argparse.Namespace) -> tuple[int, str]:
    import platform

    import tfspecs
    from tfspecs.agents._packages._diagnosis import diagnose
    from tfspecs.agents._packages._requirements import problems
    from tfspecs.agents._packages._trial import try_example
    from tfspecs.agents._packages._versions import expects_real_reverb, package_versions
    from tfspecs.agents._patching import declared

    versions = {"python": platform.python_version(), "tfspecs": tfspecs.__version__}
    shown_versions = {**versions, **package_versions()}
    repairs = [(patch.name, patch.reason) for patch in declared("repairs") if patch.is_needed()]
    found = problems()
    done, failure, reverb = ([], None, None) if found else try_example()
    if failure:
        found = [f"{failure} {diagnose()}"]
    reverb = reverb or ("real" if expects_real_reverb() else "local")
    status = DIFFERENCE if found else MATCH
    if options.json:
        report = {
            "ok": not found,
            "versions": shown_versions,
            "repairs": [{"name": name, "reason": reason} for name, reason in repairs],
            "reverb": reverb,
            "problems": found,
        }
        return status, json.dumps(report)
    lines = ["Versions:", *_table([(n, v or "not installed") for n, v in shown_versions.items()])]
    lines += ["Repairs:", *_table(repairs)]
    lines.append(f"Reverb: {_REVERB[reverb]}")
    if done:
        lines.append(f"Worked: {', '.join(done)}")
    if found:
        lines += [paint("Problems, to fix in this order:", RED), *(f"  {text}" for text in found)]
    else:
        lines.append(paint("No problems found.", GREEN))
    return status, "\n".join(lines)


def _table(rows: list[tuple[str, str]]) -> list[str]:
    width = max(len(name) for name, _ in rows)
    return [f"  {name:{width}}  {text}" for name, text in rows]


COMMAND = Command(
    "doctor",
    "try a short training run, and say how to fix what keeps it from working",
    lambda parser: None,
    _run,
)
