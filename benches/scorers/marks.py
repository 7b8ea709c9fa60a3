#!/usr/bin/env python3
"""Can a model tell from a fitted Claude clone what happened in the parts that were cut?

Each session is fitted to a share of its conversation, and compared with its plain clone. All figures are percentages.

  labelled  marks that stand alone as a message, and say something beyond their numbers
  failures  failed commands of which the clone shows an error line, a test tally or the last line
  edits     edited files that the clone names
  stale     the share of the clone that goes to todo lists other than the newest

Prints one JSON object. It is a proxy: also have a model answer questions from a clone.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from common import CannotScore, Json, Threadtrim, argument_parser, print_scores, read_entries, session_files

TELLING = re.compile(r"error|exception|fail|panic|fatal|denied|not found|no such|\d+ (passed|issues?)", re.I)
MARK = re.compile(r"\[Cut #\d+\]?(?: to (?:\[Cut )?#\d+)?\]?")
QUOTED_CHARS = 30


def blocks(path: str) -> list[Json]:
    found: list[Json] = []
    for entry in read_entries(Path(path)):
        if entry.get("type") in ("user", "assistant"):
            content = entry["message"]["content"]
            found += [{"type": "text", "text": content}] if isinstance(content, str) else content
    return found


def text_of(value: object) -> str:
    if isinstance(value, dict):
        return "" if value.get("type") in ("image", "document") else "\n".join(map(text_of, value.values()))
    return "\n".join(map(text_of, value)) if isinstance(value, list) else str(value)


def squeezed(text: str) -> str:
    """The letters and digits alone, so that a quotation matches however it is spaced."""
    return "".join(re.findall(r"[^\W_]+", text))


def tally(whole: list[Json], slim: list[Json]) -> Counter[str]:
    """For each figure, `NAME` counts the hits and `all NAME` the chances."""
    counts: Counter[str] = Counter()
    sent = squeezed(text_of(slim))
    calls = {block["id"]: block for block in whole if block["type"] == "tool_use"}

    for block in slim:
        if block["type"] == "text" and MARK.match(block["text"]):
            counts["all labelled"] += 1
            counts["labelled"] += bool(squeezed(MARK.sub("", block["text"])))

    for result in whole:
        if not result.get("is_error") or calls[result["tool_use_id"]]["name"] != "Bash":
            continue
        lines = [line for line in text_of(result.get("content")).split("\n") if len(squeezed(line)) >= 12]
        # A command that the user refused to allow did not fail.
        if lines and not lines[0].startswith("The user doesn't"):
            telling = [*filter(TELLING.search, lines), lines[-1]]
            counts["all failures"] += 1
            counts["failures"] += any(squeezed(line)[:QUOTED_CHARS] in sent for line in telling)

    edits = [call for call in calls.values() if call["name"] in ("Edit", "MultiEdit", "Write")]
    for path in {call["input"].get("file_path", "") for call in edits}:
        name = re.split(r"[/\\]", path)[-1]
        counts["all edits"] += 1
        counts["edits"] += squeezed(name) in sent

    todo_lists = [block["input"] for block in slim if block.get("name") == "TodoWrite"]
    counts["all stale"] = len(sent)
    counts["stale"] = len(squeezed(text_of(todo_lists[:-1])))
    return counts


def score(binary: Path, files: list[Path], percent: int) -> Json:
    if not files:
        raise CannotScore("there is no session")
    total: Counter[str] = Counter()
    for file in files:
        with Threadtrim.in_scratch_home(binary) as threadtrim:
            shown = threadtrim.show(file)
            budget = shown["fixedTokens"] + (shown["contextTokens"] - shown["fixedTokens"]) * percent // 100
            whole = threadtrim.run("clone", file, "--out", threadtrim.home / "whole.jsonl")
            slim = threadtrim.run("clone", file, "--fit", budget, "--out", threadtrim.home / "slim.jsonl")
            if "error" in slim:
                total["unreachable"] += 1
            else:
                total.update(tally(blocks(whole["sessionPath"]), blocks(slim["sessionPath"])))
    report: Json = {
        "sessions": len(files),
        "unreachable": total["unreachable"],
        "failed commands": total["all failures"],
    }
    for name in ("labelled", "failures", "edits", "stale"):
        report[name] = round(100 * total[name] / (total[f"all {name}"] or 1), 1)
    return report


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--size", type=int, default=25, metavar="PERCENT")
    options = parser.parse_args()
    return print_scores(lambda: score(options.binary, session_files(options.sessions), options.size))


if __name__ == "__main__":
    sys.exit(main())
