"""The rules by which the Messages API refuses a conversation, as far as they are known."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from judging.content import Json, blocks_of, text_of


def block_problems(role: str, block: Json) -> Iterator[str]:
    kind = block.get("type")
    if kind == "text" and not text_of(block):
        yield "blank text block"
    if kind in ("tool_use", "thinking", "redacted_thinking") and role != "assistant":
        yield f"{kind} block in a {role} message"
    if kind in ("tool_result", "image") and role != "user":
        yield f"{kind} block in a {role} message"
    if kind == "thinking" and not (block.get("signature") and isinstance(block.get("thinking"), str)):
        yield "thinking block without its text or signature"
    if kind == "redacted_thinking" and not block.get("data"):
        yield "redacted_thinking block without data"
    if kind == "tool_use":
        if not re.fullmatch(r"[A-Za-z0-9_-]+", str(block.get("id") or "")) or not block.get("name"):
            yield "tool_use without a usable id and name"
        if not isinstance(block.get("input"), dict):
            yield "tool_use input is not an object"
    if kind == "image":
        source = block.get("source") or {}
        if source.get("type", "base64") == "base64" and not re.fullmatch(r"[A-Za-z0-9+/]+=*", source.get("data") or ""):
            yield "image data is not base64"
    if kind == "tool_result":
        if not isinstance(block.get("content", ""), (str, list)):
            yield "tool_result content is neither a string nor a list"
        elif block.get("is_error") and not block.get("content"):
            yield "tool_result is an error but has no content"
        elif isinstance(block.get("content"), list):
            for inner in blocks_of(block):
                yield from block_problems(role, inner)


class Turn(NamedTuple):
    position: int
    role: str
    blocks: list[Json]

    def ids(self, kind: str, key: str) -> list[str]:
        return [str(b.get(key)) for b in self.blocks if b.get("type") == kind]


def merged_turns(messages: list[Json]) -> list[Turn]:
    """The API reads neighbouring messages of one role as a single turn."""
    turns: list[Turn] = []
    for position, message in enumerate(messages):
        if turns and turns[-1].role == message["role"]:
            turns[-1].blocks.extend(blocks_of(message))
        else:
            turns.append(Turn(position, message["role"], blocks_of(message)))
    return turns


def api_problems(messages: list[Json]) -> Iterator[str]:
    if messages[0]["role"] != "user":
        yield "messages.0: the conversation does not open with a user message"
    for position, message in enumerate(messages):
        if message["role"] == "system":
            continue  # written by the client, and sometimes empty on purpose
        if not message.get("content"):
            yield f"messages.{position}: empty content"
            continue
        for block in blocks_of(message):
            yield from (f"messages.{position}: {p}" for p in block_problems(message["role"], block))
        if re.search("[\ud800-\udfff]", json.dumps(message, ensure_ascii=False)):
            yield f"messages.{position}: text holds half of a surrogate pair"

    pending: list[str] = []
    seen: set[str] = set()
    for turn in merged_turns(messages):
        where = f"messages.{turn.position}"
        results = turn.ids("tool_result", "tool_use_id")
        for call in Counter(pending) - Counter(results):
            yield f"{where}: no tool_result for the preceding tool_use {call}"
        for call in Counter(results) - Counter(pending):
            yield f"{where}: tool_result {call} answers nothing in the preceding message"
        if any(b.get("type") != "tool_result" for b in turn.blocks[: len(results)]):
            yield f"{where}: tool_result blocks do not come first"
        pending = turn.ids("tool_use", "id")
        for call in pending:
            if call in seen:
                yield f"{where}: tool_use id {call} is used twice"
            seen.add(call)
