"""The output and the exit status that all judges share."""

import json
from collections.abc import Callable

from judging.content import Json


class CannotJudge(Exception):
    """The judge itself could not run; this says nothing about the session."""


def print_report(judge: Callable[[], Json]) -> int:
    """Prints the judge's report. Returns 0 if it is sound, 1 if it is faulty and 2 if the judge could not run."""
    try:
        report = judge()
    except Exception as error:  # A fault of the judge must not read as a verdict.
        problem = f"could not judge: {type(error).__name__}: {error}"
        print(json.dumps({"ok": False, "problems": [problem]}, indent=2))
        return 2
    print(json.dumps(report, indent=2))
    return 0 if report["ok"] else 1
