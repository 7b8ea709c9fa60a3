"""Turns session files and requests into one list of items, so that they can be compared."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from judging.content import PREVIEW_CHARS, Json, as_objects, blocks_of, json_size

PROBE = "cli-judge probe: please acknowledge"


class Item(NamedTuple):
    """A piece of history that can be recognised both in the file and on the wire."""

    kind: str  # "prompt", "user", "assistant", "call", "result", "reasoning", "image", "context" or "other"
    key: str = ""  # the text, or the call id
    size: int = 0

    def __str__(self) -> str:
        return f"{self.kind} {self.key[:PREVIEW_CHARS]!r}"


def clean(text: object) -> str:
    """Text as a client sends it: trimmed, with halves of surrogate pairs replaced."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text).strip() if isinstance(text, str) else ""


def parse_lines(raw: bytes, problems: list[str]) -> list[Json]:
    lines = []
    for number, line in enumerate(raw.removeprefix(b"\xef\xbb\xbf").split(b"\n"), start=1):
        value = None
        with suppress(ValueError, RecursionError):
            value = json.loads(line)
        if isinstance(value, dict):
            lines.append(value)
        elif line.strip():
            problems.append(f"line {number} is not a JSON object")
    return lines


# User-role text that Codex writes itself and, of that, what it writes afresh when missing.
CODEX_NOTE = re.compile(
    r"<(turn_aborted|user_shell_command|subagent_notification|skill|user_action|hook_prompt)\b"
    r"|<codex_internal_context\b|</?image\b|Another language model started to solve this problem"
)
CODEX_CONTEXT = re.compile(r"<(environment_context|user_instructions|recommended_plugins)>|# AGENTS\.md instructions")


def responses_items(entry: Json) -> Iterator[Item]:
    """Reads one item of the Responses API, which is also the form that Codex stores."""
    kind = str(entry.get("type", "message"))
    size = json_size(entry)
    role = entry.get("role")
    if role in ("developer", "system") or kind == "configuration_update":
        yield Item("context", kind)
    elif kind == "message":
        for block in blocks_of(entry):
            text = clean(block.get("text"))
            if block.get("type") == "input_image":
                yield Item("image", size=json_size(block))
            elif role == "user" and CODEX_CONTEXT.match(text):
                yield Item("context", text)
            else:
                yield Item(str(role), text, json_size(block))
    elif kind == "reasoning":
        yield Item("reasoning", size=size)
    elif kind.endswith("_output") and entry.get("call_id"):
        yield Item("result", str(entry["call_id"]), size)
        yield from (Item("image") for b in as_objects(entry.get("output")) if b.get("type") == "input_image")
    elif kind.endswith("_call") and entry.get("call_id"):
        yield Item("call", str(entry["call_id"]), size)
    else:
        yield Item("other", kind, size)


def messages_items(message: Json) -> Iterator[Item]:
    """Reads one message of the Anthropic API."""
    for block in blocks_of(message):
        kind = block.get("type")
        size = json_size({k: v for k, v in block.items() if k != "cache_control"})
        if kind == "text":
            yield Item(str(message.get("role")), clean(block.get("text")), size)
        elif kind == "tool_use":
            yield Item("call", str(block.get("id")), size)
        elif kind == "tool_result":
            yield Item("result", str(block.get("tool_use_id")), size)
        elif kind in ("thinking", "redacted_thinking"):
            yield Item("reasoning", size=size)
        else:
            yield Item("image" if kind == "image" else "other", size=size)


def wire_items(request: Json) -> list[Item]:
    if "input" in request:
        return [item for entry in as_objects(request["input"]) for item in responses_items(entry)]
    return [item for message in as_objects(request.get("messages")) for item in messages_items(message)]


def answers_probe(request: Json) -> bool:
    spoken = [item for item in wire_items(request) if item.kind == "user"]
    return bool(spoken) and PROBE in spoken[-1].key
