"""Reads JSON that may be damaged, without failing on it."""

import json
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

PREVIEW_CHARS = 80  # how much of a text a report quotes
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Json]:
    return [v for v in value if isinstance(v, dict)] if isinstance(value, list) else []


def as_blocks(content: object) -> list[Json]:
    """Both APIs allow a plain string in place of a list of blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else as_objects(content)


def blocks_of(message: object) -> list[Json]:
    """The content of a message or tool result, always as a list of blocks."""
    return as_blocks(as_object(message).get("content"))


def text_of(block: Json) -> str:
    return str(block.get("text") or "").strip()


def json_size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))


def json_lines(output: str) -> Iterator[Json]:
    """The lines that are JSON objects. Any other line is skipped."""
    for line in output.split("\n"):
        try:
            value = json.loads(line)
        except ValueError:
            continue
        if isinstance(value, dict):
            yield value
