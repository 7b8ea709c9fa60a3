#!/usr/bin/env python3
"""Measure the `model` estimator out of sample, against the usage in real Claude Code sessions.

  overhead  `fixedTokens` against the first request, less the estimate of its messages
  up_to     the forecast of `clone --up-to N`, plus the thinking that it drops, against
            the usage recorded at the end of turn N (sessions without a compaction)
  unseen    the size of the last request, with usage removed after the middle one
  blind     the same with all usage removed

Errors are in percent. Prints one JSON object. Exit status: 0 measured, 2 could not measure.
"""

import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from common import CannotScore, Json, Threadtrim, argument_parser, print_scores, read_entries, session_files

INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
NOT_TYPED = re.compile(r"\s*(\[Request interrupted|<local-command-|<bash-std|<task-notification)")
FEWEST_REQUESTS = 8


def entries_of(path: Path) -> Iterator[Json]:
    """The chained entries, without the bulk that is never sent."""
    for entry in read_entries(path):
        if "uuid" in entry and not entry.get("isSidechain"):
            yield {key: value for key, value in entry.items() if key not in ("toolUseResult", "data")}


def recorded(entry: Json) -> int:
    """The input tokens that the API counted for the request behind a reply, or 0."""
    usage = entry["message"].get("usage") or {} if entry["type"] == "assistant" else {}
    return sum(usage.get(key) or 0 for key in INPUT_COUNTS)


def blinded(entry: Json) -> Json:
    return {**entry, "message": {**entry["message"], "usage": None}} if entry["type"] == "assistant" else entry


def live_chain(entries: list[Json]) -> list[int]:
    """The positions of the newest message and its ancestors, oldest first."""
    places = {entry["uuid"]: at for at, entry in enumerate(entries)}
    at: int | None = max(at for at, entry in enumerate(entries) if entry["type"] in ("user", "assistant"))
    chain: dict[int, None] = {}
    while at is not None and at not in chain:
        chain[at] = None
        at = places.get(entries[at].get("parentUuid"))
    return list(chain)[::-1]


def typed(entry: Json) -> str:
    """The text of an entry, if a person typed it."""
    if entry["type"] != "user" or entry.get("isMeta"):
        return ""
    content = entry["message"]["content"]
    text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
    return "" if NOT_TYPED.match(text) else text


def turn_starts(chain: list[Json], turns: list[Json]) -> Iterator[int | None]:
    """The position in the chain at which each turn of `show` begins, where it can be found."""
    after = 0
    for turn in turns:
        opening = turn["prompt"].split(" ")[0][1:] if turn["prompt"].startswith("/") else turn["prompt"][:40]
        start = next((at for at in range(after, len(chain)) if opening and opening in typed(chain[at])), None)
        after = after if start is None else start + 1
        yield start


def trials(threadtrim: Threadtrim, path: Path) -> Iterator[tuple[str, int, int]]:
    """Each is a test's name, the product's figure and the true one."""
    entries = list(entries_of(path))
    chain = live_chain(entries)
    shown = threadtrim.show(path)
    first = next((at for at, entry in enumerate(entries) if recorded(entry)), None)
    requests = sorted({entries[at]["message"]["id"]: at for at in reversed(chain) if recorded(entries[at])}.values())
    if first is None or len(requests) < FEWEST_REQUESTS:
        return
    for name, known in (("unseen", requests[len(requests) // 2 + 1]), ("blind", 0)):
        part = entries[:known] + [blinded(entry) for entry in entries[known : requests[-1]]]
        yield name, threadtrim.show_entries(part)["contextTokens"], recorded(entries[requests[-1]])
    if any(entry.get("subtype") == "compact_boundary" for entry in entries):
        return
    opening = threadtrim.show_entries(entries[:first])
    yield "overhead", shown["fixedTokens"], recorded(entries[first]) - opening["contextTokens"] + opening["fixedTokens"]
    live = [entries[at] for at in chain]
    turns = shown["turns"]
    starts = list(turn_starts(live, turns))
    for count in sorted({1, len(turns) // 2} & set(range(1, len(turns)))):
        if replies := [entry for entry in live[: starts[count] or 0] if recorded(entry)]:
            answer = threadtrim.run("clone", path, "--up-to", count, "--dry-run", "--estimator", "model")
            forecast = answer["stats"]["clonedTokens"]
            thinking = sum(turn["tokens"]["thinking"] for turn in turns[:count])
            yield "up_to", forecast + thinking, recorded(replies[-1]) + replies[-1]["message"]["usage"]["output_tokens"]


def summary(errors: list[tuple[float, str]]) -> Json:
    ranked = sorted(errors, key=lambda error: abs(error[0]))
    sizes = [abs(error) for error, _ in ranked]
    worst = [f"{name} {error:+.0f}" for error, name in ranked[:-4:-1]]
    return {
        "n": len(sizes),
        "median": round(statistics.median(sizes), 1),
        "p90": round(sizes[len(sizes) * 9 // 10], 1),
        "worst": worst,
    }


def score(binary: Path, files: list[Path]) -> Json:
    errors: dict[str, list[tuple[float, str]]] = defaultdict(list)
    with Threadtrim.in_scratch_home(binary) as threadtrim:
        for path in files:
            for name, figure, truth in trials(threadtrim, path):
                errors[name].append((100 * (figure / truth - 1), path.name[:8]))
    if not errors:
        raise CannotScore("no session has enough recorded requests")
    return {name: summary(found) for name, found in sorted(errors.items())}


def main() -> int:
    options = argument_parser(__doc__).parse_args()
    return print_scores(lambda: score(options.binary, session_files(options.sessions)))


if __name__ == "__main__":
    sys.exit(main())
