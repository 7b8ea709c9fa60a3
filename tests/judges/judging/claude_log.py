"""Reads a Claude Code session file, independently of Threadtrim's own reader."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from judging.content import PREVIEW_CHARS, Json, blocks_of, text_of

# User-role text that the client writes itself.
CLIENT_TEXT = re.compile(
    r"\s*(<(system-reminder|command-\w+|local-command-\w+|bash-\w+|task-notification|ide_\w+)>"
    r"|\[Request interrupted by user)"
)
# What the client puts where it found a hole in the history.
FILLER = re.compile(r"\(no content\)$|\[(Orphaned tool result|Tool result missing|Tool use interrupted)")
# What it adds to close a session that stopped in the middle of a turn.
CLOSER = re.compile(r"No response requested\.$|Continue from where you left off\.$|\[Tool call interrupted")


class Item(NamedTuple):
    """A piece of history that can be recognised both in the file and on the wire."""

    kind: str  # "user", "assistant", "tool_use" or "tool_result"
    key: str  # the text, or the tool call id

    def __str__(self) -> str:
        return f"{self.kind} {self.key[:PREVIEW_CHARS]!r}"


def items_of(role: str, message: object) -> Iterator[Item]:
    for block in blocks_of(message):
        if block.get("type") == "tool_use":
            yield Item("tool_use", str(block.get("id")))
        elif block.get("type") == "tool_result":
            yield Item("tool_result", str(block.get("tool_use_id")))
        elif text_of(block) and not (role == "user" and CLIENT_TEXT.match(text_of(block))):
            yield Item(role, text_of(block))


def is_boundary(entry: Json) -> bool:
    return entry.get("subtype") == "compact_boundary"


def entry_items(entry: Json) -> list[Item]:
    """What an entry should contribute to a request."""
    if entry.get("type") not in ("user", "assistant") or entry.get("isApiErrorMessage"):
        return []
    if entry.get("isMeta"):
        return []
    return list(items_of(entry["type"], entry.get("message")))


def entry_prompts(entries: Iterable[Json]) -> list[str]:
    typed = (e for e in entries if not e.get("isCompactSummary"))
    return [item.key for e in typed for item in entry_items(e) if item.kind == "user"]


class Transcript:
    """The main-thread entries of a session file, by uuid, in file order."""

    def __init__(self, path: Path) -> None:
        self.entries: dict[str, Json] = {}
        self.defects: list[str] = []
        for number, line in enumerate(path.read_bytes().split(b"\n"), start=1):
            if line.strip():
                self._add(number, line)

    def _add(self, number: int, line: bytes) -> None:
        try:
            entry = json.loads(line)
        except ValueError:
            entry = None
        if not isinstance(entry, dict):
            self.defects.append(f"line {number} is not a JSON object")
        elif isinstance(entry.get("uuid"), str) and not entry.get("isSidechain"):
            earlier = self.entries.get(entry["uuid"])
            if earlier and entry_items(earlier) != entry_items(entry):
                self.defects.append(f"line {number} reuses uuid {entry['uuid']} for other content")
            self.entries[entry["uuid"]] = entry

    def ancestry(self, start: object) -> list[Json]:
        """The entries from a root down to `start`."""
        chain: dict[str, Json] = {}
        while isinstance(start, str) and start in self.entries and start not in chain:
            chain[start] = self.entries[start]
            start = None if is_boundary(chain[start]) else chain[start].get("parentUuid")
        return list(chain.values())[::-1]

    def context(self, leaf: str | None) -> list[Json]:
        """The chain to `leaf`, with the entries that a compaction kept spliced in."""
        chain = self.ancestry(leaf)
        boundary = next(filter(is_boundary, reversed(self.entries.values())), {})
        metadata = boundary.get("compactMetadata") or {}
        segment = metadata.get("preservedSegment") or {}
        listed = metadata.get("preservedMessages") or {}
        kept = listed.get("uuids") or self._span(segment.get("headUuid"), segment.get("tailUuid"))
        anchor = listed.get("anchorUuid") or segment.get("anchorUuid")
        if not kept:
            return chain
        if reached := [i for i, e in enumerate(chain) if e["uuid"] in kept]:  # what follows hangs on a kept entry
            chain = self.ancestry(anchor) + chain[reached[-1] + 1 :]
        at = next((i + 1 for i, e in enumerate(chain) if e["uuid"] == anchor), None)
        if at is None:
            return chain
        return chain[:at] + [self.entries[u] for u in kept if u in self.entries] + chain[at:]

    def _span(self, head: object, tail: object) -> list[str]:
        ids = [e["uuid"] for e in self.ancestry(tail)]
        return ids[ids.index(head) :] if head in ids else []

    def since_last_boundary(self) -> list[Json]:
        entries = list(self.entries.values())
        return entries[max((i for i, e in enumerate(entries) if is_boundary(e)), default=0) :]

    def root_of(self) -> dict[str, str]:
        """Maps each uuid to the root of its tree (parents precede children in a sound file)."""
        roots: dict[str, str] = {}
        for key, entry in self.entries.items():
            roots[key] = key if is_boundary(entry) else roots.get(str(entry.get("parentUuid")), key)
        return roots
