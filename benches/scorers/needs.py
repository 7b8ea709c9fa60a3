"""For `recall.py`: stops real sessions at chosen places, and finds what the agent went on to use."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from common import Json, read_entries

ROLES = ("user", "assistant")
KINDS = ("edit", "path", "command", "name")
CALL_FRAME = 120  # characters that stand for the markup around a call and its result
SMALLEST_PREFIX = 80_000
FEWEST_REQUESTS = 5
PATH = re.compile(r"(?<![\w@.+-])(?:[\w@.+-]+[/\\])*[\w@+-][\w@.+-]*\.[A-Za-z]\w{0,5}\b")
STEP = re.compile(r"""(?:"[^"]*"|'[^']*'|(?!\d?>)[^;&|\n])+""")
WORD = re.compile(r"[A-Za-z_]\w{7,60}", re.ASCII)
COMPOUND = re.compile(r"[a-z][A-Z]|[A-Za-z0-9]_[A-Za-z0-9]")
CLIENT_TEXT = re.compile(r"\s*(<[a-z]+[-_][a-z_-]+>|\[Request interrupted|Caveat: )")


@dataclass
class Block:
    kind: str  # "prompt", "injected", "reply" or "call"
    text: str  # of a call, its arguments
    line: int
    request: str = ""
    tool: str = ""
    arguments: Json = field(default_factory=dict)
    output: str = ""
    failed: bool = False

    @property
    def size(self) -> int:
        return len(self.text) + len(self.output) + (CALL_FRAME if self.kind == "call" else 0)


class Need(NamedTuple):
    """Something that a call took from earlier text. It is met if a clone holds all of its parts."""

    kind: str
    parts: tuple[str, ...]


class Cut(NamedTuple):
    """A place at which a session is stopped, with what came before it and what came next."""

    file: Path
    place: str  # "prompt" or "mid-turn"
    entries: list[Json]
    past: list[Block]
    future: list[Block]
    needs: list[Need]


def flat(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {flat(item)}" for key, item in value.items())
    return "\n".join(map(flat, value)) if isinstance(value, list) else str(value)


def joined(blocks: list[Block]) -> str:
    return "\n".join(f"{block.text}\n{block.output}" for block in blocks)


def size(blocks: list[Block]) -> int:
    return sum(block.size for block in blocks)


def parts_of(content: object) -> list[Json]:
    """Content as a list of parts, without thinking and images."""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    kept = [p for p in parts if isinstance(p, dict)] if isinstance(parts, list) else []
    kept = [p for p in kept if p.get("type") in ("text", "tool_use", "tool_result")]
    return [{**p, "content": parts_of(p.get("content"))} if p["type"] == "tool_result" else p for p in kept]


def contexts(path: Path) -> Iterator[list[Json]]:
    """The live messages of each stretch between compactions, as one unbranched chain."""
    stretches: list[dict[str, Json]] = [{}]
    for entry in read_entries(path):
        if isinstance(entry.get("uuid"), str) and not entry.get("isSidechain"):
            if entry.get("subtype") == "compact_boundary" or entry.get("isCompactSummary"):
                stretches.append({})
            entry.pop("toolUseResult", None)
            stretches[-1][entry["uuid"]] = entry
    for entries in stretches:
        spoken = [e for e in entries.values() if e.get("type") in ROLES and isinstance(e.get("message"), dict)]
        live: set[str] = set()
        at = spoken[-1]["uuid"] if spoken else None
        while at in entries and at not in live:
            live.add(at)
            at = str(entries[at].get("parentUuid"))
        # Parallel calls and their results hang beside the chain.
        replies = {e["message"].get("id") for e in spoken if e["uuid"] in live} - {None}
        chain: list[Json] = []
        calls: set[object] = {None}
        for entry in spoken:
            message = entry["message"]
            parts = [p for p in parts_of(message.get("content")) if p.get("tool_use_id") in calls]
            is_live = entry["uuid"] in live or message.get("id") in replies or any("tool_use_id" in p for p in parts)
            if parts and is_live and not entry.get("isApiErrorMessage"):
                calls.update(p.get("id") for p in parts)
                message.pop("usage", None)
                entry["parentUuid"] = chain[-1]["uuid"] if chain else None
                message["content"] = parts
                chain.append(entry)
        yield chain


def blocks_of(entries: list[Json]) -> list[Block]:
    blocks: list[Block] = []
    calls: dict[object, Block] = {}
    for line, entry in enumerate(entries):
        request = str(entry["message"].get("id") or entry["uuid"]) if entry["type"] == "assistant" else ""
        for part in entry["message"]["content"]:
            if part["type"] == "tool_use":
                arguments = part["input"] if isinstance(part.get("input"), dict) else {}
                calls[part.get("id")] = Block("call", flat(arguments), line, request, str(part.get("name")), arguments)
                blocks.append(calls[part.get("id")])
            elif call := calls.get(part.get("tool_use_id", "")):
                call.output = "\n".join(str(p.get("text")) for p in part.get("content", []))
                call.failed = bool(part.get("is_error"))
            elif part["type"] == "text":
                text = str(part.get("text"))
                injected = entry.get("isMeta") or entry.get("isCompactSummary") or CLIENT_TEXT.match(text)
                blocks.append(Block("reply" if request else "injected" if injected else "prompt", text, line, request))
    return blocks


def names(text: str) -> list[str]:
    return [word for word in dict.fromkeys(WORD.findall(text)) if COMPOUND.search(word)]


def uses(call: Block, past: str, common: set[str]) -> Iterator[Need]:
    """Everything in a call that the agent may have taken from earlier text."""
    arguments = call.arguments
    edits = arguments.get("edits") if isinstance(arguments.get("edits"), list) else [arguments]
    for edit in edits or []:
        if isinstance(edit, dict) and not call.failed:
            lines = (line.strip() for line in str(edit.get("old_string", "")).split("\n"))
            yield Need("edit", tuple(dict.fromkeys(line for line in lines if len(line) >= 12)))
    command = str(arguments.get("command", "")).partition("<<")[0]
    for step in map(str.strip, STEP.findall(command)):
        if len(step) >= 12 and not step.startswith(("cd ", "echo ", "git commit", "#")):
            yield Need("command", (step,))
    targets = [str(arguments.get(key, "")) for key in ("file_path", "path", "notebook_path")]
    for path in PATH.findall(" ".join([*targets, *(word for word in command.split() if "/" in word)])):
        steps = re.split(r"(?<=[/\\])", path)
        yield Need("path", ("".join(steps[-2:]) if "".join(steps[-2:]) in past else steps[-1],))
    rest = [value for key, value in arguments.items() if key not in ("old_string", "file_path", "path", "edits")]
    rest += [edit.get("new_string", "") for edit in edits or [] if isinstance(edit, dict) and edit is not arguments]
    yield from (Need("name", (name,)) for name in names(flat(rest)) if name not in common)


def needs_of(past: list[Block], future: list[Block], common: set[str]) -> list[Need]:
    before = joined(past)
    since = ""
    pending = ""
    request = ""
    needs: dict[Need, None] = {}
    for block in future:
        if block.request != request:  # a result reaches the model only with the next request
            since = since + pending
            pending = ""
            request = block.request
        for kind, parts in uses(block, before, common) if block.kind == "call" else ():
            if parts := tuple(part for part in parts if part not in since and part in before):
                needs[Need(kind, parts)] = None
        if block.kind != "reply":
            pending += joined([block])
    return list(needs)


def cuts_of(file: Path, entries: list[Json], common: set[str], each: int, horizon: int) -> Iterator[Cut]:
    """Up to `each` evenly spread cuts at prompts, and as many between the requests of a turn."""
    blocks = blocks_of(entries)
    starts = [i for i, b in enumerate(blocks) if b.request and (i == 0 or blocks[i - 1].request != b.request)]
    places: dict[str, list[tuple[int, int]]] = {"prompt": [], "mid-turn": []}
    for number, start in enumerate(starts[: max(0, len(starts) - FEWEST_REQUESTS + 1)]):
        end = starts[number + horizon] if number + horizon < len(starts) else len(blocks)
        at = start
        while at and not blocks[at - 1].request:
            at -= 1
        prompted = any(block.kind == "prompt" for block in blocks[at:start])
        if size(blocks[:at]) >= SMALLEST_PREFIX and (prompted or blocks[at - 1].kind == "call"):
            places["prompt" if prompted else "mid-turn"].append((at if prompted else start, end))
    for place, spans in places.items():
        for at, end in sorted({spans[(2 * i + 1) * len(spans) // (2 * each)] for i in range(each) if spans}):
            prefix = entries[: blocks[at].line]
            past = blocks_of(prefix)
            future = blocks[at:end]
            if needs := needs_of(past, future, common):
                yield Cut(file, place, prefix, past, future, needs)


def all_cuts(files: list[Path], each: int, horizon: int) -> list[Cut]:
    found = [(f, entries) for f in files for entries in contexts(f) if size(blocks_of(entries)) >= SMALLEST_PREFIX]
    projects: dict[object, set[str]] = defaultdict(set)
    for _, entries in found:
        projects[re.split(r"[/\\]", str(entries[0].get("cwd")))[-1]].update(names(joined(blocks_of(entries))))
    common = {name for name, count in Counter(n for used in projects.values() for n in used).items() if count >= 3}
    # A resumed or forked session repeats its source, so a cut is known by the request that follows it.
    cuts = (cut for file, entries in found for cut in cuts_of(file, entries, common, each, horizon))
    return list({next(b.request for b in cut.future if b.request): cut for cut in cuts}.values())
