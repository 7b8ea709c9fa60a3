#!/usr/bin/env python3
"""Score clones in hindsight: does a clone still hold what the agent went on to use?

Each real Claude Code session is cut at prompts and in the middle of turns. The part before
a cut is shrunk to a share of its size, and searched for the *needs* of the next requests:

  edit     the lines that an Edit quotes in old_string (all of them, or the edit is lost)
  path     a file that a call names
  command  a shell command that is run again
  name     a compound identifier that a call uses, unless three or more projects use it

A need counts only if it was there before the cut and was not shown again before its use.
Sizes are characters sent, measured here, and every slimmer gets the same room. Thinking,
images and attachments are removed first. This measures text at hand, not understanding.

Prints one JSON object. Exit status: 0 scored, 2 could not judge.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from needs import KINDS, Block, Cut, all_cuts, blocks_of, contexts, joined, size

from common import CannotScore, Json, Threadtrim, argument_parser, print_scores, session_files, write_entries

UNMASKED = 10  # results that the masking baseline spares, as in the Complexity Trap paper


class Trial(NamedTuple):
    """A budget in tokens, and the characters of the clone that it gave."""

    budget: int
    size: int


def newest(blocks: list[Block], room: int) -> list[Block]:
    """Keeps the newest text that has room."""
    kept: list[Block] = []
    for block in reversed(blocks):
        if block.size > room:
            return [Block("reply", joined([block])[-room:] if room > 0 else "", block.line), *reversed(kept)]
        kept.append(block)
        room -= block.size
    return kept[::-1]


def masked(blocks: list[Block], room: int) -> list[Block]:
    """Masks the oldest results. If that is not enough, all but the prompts go, oldest first."""
    blocks = list(blocks)
    excess = size(blocks) - room
    for at in [i for i, block in enumerate(blocks) if block.kind == "call"][:-UNMASKED]:
        if excess > 0 and len(output := blocks[at].output) > 40:
            blocks[at] = replace(blocks[at], output=f"[{output.count(chr(10)) + 1} lines omitted]")
            excess -= len(output) - len(blocks[at].output)
    prompts = newest([block for block in blocks if block.kind == "prompt"], room)
    return prompts + newest([block for block in blocks if block.kind != "prompt"], room - size(prompts))


def hindsight(cut: Cut, room: int) -> list[Block]:
    """The ceiling: keeps the prompts and, knowing the needs, the shortest run of 40 lines that holds each."""
    kept = newest([block for block in cut.past if block.kind == "prompt"], room)
    lines = joined(cut.past).split("\n")
    runs = sorted(("\n".join(lines[at : at + 40]) for at in range(0, len(lines), 40)), key=len)
    for part in (part for need in cut.needs for part in need.parts):
        run = Block("call", next((run for run in runs if part in run), part), 0)
        if part not in joined(kept) and size(kept) + run.size <= room:
            kept.append(run)
    return kept


def largest_clone(threadtrim: Threadtrim, source: Path, shown: Json, whole: int, room: int) -> list[Block] | None:
    """Searches the budgets of `--fit`, which are tokens, for the largest clone within `room` characters."""
    out = threadtrim.home / "clone.jsonl"
    low = Trial(shown["fixedTokens"], 0)
    high = Trial(shown["contextTokens"], whole)
    best = None
    for _ in range(8):
        budget = int(low.budget + (high.budget - low.budget) * (0.995 * room - low.size) / (high.size - low.size))
        out.unlink(missing_ok=True)
        if "error" in threadtrim.run("clone", source, "--fit", budget, "--out", out):
            low = Trial(budget, room // 2)
            continue
        clone = blocks_of(list(contexts(out))[-1])
        if size(clone) > room:
            high = Trial(budget, size(clone))
            continue
        low = Trial(budget, size(clone))
        best = clone
        if size(clone) >= 0.985 * room:
            break
    return best


def fitted_clones(binary: Path, cut: Cut, rooms: list[int]) -> list[list[Block] | None]:
    with Threadtrim.in_scratch_home(binary) as threadtrim:
        source = threadtrim.home / "prefix.jsonl"
        write_entries(source, cut.entries)
        shown = threadtrim.show(source)
        return [largest_clone(threadtrim, source, shown, size(cut.past), room) for room in rooms]


def tally(cut: Cut, clone: list[Block], room: int) -> Counter[str]:
    text = joined(clone)
    met = [need.kind for need in cut.needs if all(part in text for part in need.parts)]
    prompts = [block.text for block in cut.past if block.kind == "prompt"]
    counts = Counter([*met, *(f"all {need.kind}" for need in cut.needs), "cuts"])
    counts.update({"complete": int(len(met) == len(cut.needs)), "size": size(clone), "room": room})
    counts.update({"prompts": sum(prompt in text for prompt in prompts), "all prompts": len(prompts)})
    return counts


def summary(counts: Counter[str]) -> dict[str, float]:
    """`score` is the mean of the kinds; `complete` is the share of cuts at which no need was lost."""
    recall = {kind: counts[kind] / counts[f"all {kind}"] for kind in KINDS if counts[f"all {kind}"]}
    rest = {"complete": "cuts", "prompts": "all prompts", "size": "room"}
    shares = {"score": sum(recall.values()) / len(recall), **recall}
    shares.update({key: counts[key] / (counts[whole] or 1) for key, whole in rest.items()})
    return {key: round(100 * share, 1) for key, share in shares.items()}


def baselines(cut: Cut, room: int) -> dict[str, list[Block]]:
    return {"newest": newest(cut.past, room), "masked": masked(cut.past, room), "hindsight": hindsight(cut, room)}


def score(binary: Path, cuts: list[Cut], percents: list[int]) -> Json:
    if not cuts:
        raise CannotScore("no session is long enough to cut")
    totals: dict[int, dict[str, Counter[str]]] = {percent: defaultdict(Counter) for percent in percents}
    for cut in cuts:
        rooms = [size(cut.past) * percent // 100 for percent in percents]
        for percent, room, clone in zip(percents, rooms, fitted_clones(binary, cut, rooms), strict=True):
            if clone is not None:  # a size that Threadtrim cannot reach is scored for nobody
                for name, kept in {"threadtrim": clone, **baselines(cut, room)}.items():
                    totals[percent][name].update(tally(cut, kept, room))
    report: Json = {"sessions": len({cut.file for cut in cuts}), "cuts": Counter(cut.place for cut in cuts)}
    report["needs"] = Counter(need.kind for cut in cuts for need in cut.needs)
    for percent, by in totals.items():
        report[f"{percent}%"] = {name: summary(counts) for name, counts in by.items()}
        report[f"{percent}%"]["unreachable"] = len(cuts) - by["threadtrim"]["cuts"]
    return report


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[50, 25], metavar="PERCENT")
    parser.add_argument("--cuts", type=int, default=2, help="cuts of each kind between compactions (default 2)")
    parser.add_argument("--horizon", type=int, default=15, help="requests to look ahead (default 15)")
    options = parser.parse_args()
    if not all(0 < percent < 100 for percent in options.sizes):
        parser.error("sizes are percentages from 1 to 99")
    files = session_files(options.sessions)
    return print_scores(lambda: score(options.binary, all_cuts(files, options.cuts, options.horizon), options.sizes))


if __name__ == "__main__":
    sys.exit(main())
