"""The scripted model, and what it remembers of each request."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from judging.content import Json, as_blocks, blocks_of, text_of
from judging.mock_api import MockApi
from judging.report import CannotJudge

SUMMARY = "MOCK-SUMMARY of the work so far."
FACT = re.compile(r"fact-\d{8}")
MARK = re.compile(r"\[Cut #(\d+)[^]\n]*")
ASKS_FOR_SUMMARY = re.compile(r"(?s)detailed summary.*<summary>|CONTEXT CHECKPOINT COMPACTION|<overview>.*<next_steps>")


class Part(NamedTuple):
    role: str
    kind: str
    text: str


def parts_of(request: Json) -> Iterator[Part]:
    """The conversation in a request of either API, without what the client says about itself."""
    for message in request.get("messages") or request["input"]:
        role = message.get("role", "tool")
        for block in blocks_of(message) if "role" in message else [message]:
            inner = [block, *blocks_of(block), *as_blocks(block.get("output"))]
            text = "\n".join(filter(None, map(text_of, inner)))
            text += json.dumps(block["input"], ensure_ascii=False) if "input" in block else block.get("arguments", "")
            own = role in ("system", "developer") or text.startswith(("<system-reminder>", "<environment_context>"))
            if not own or re.search(r"\[Cut #|fact-\d|Also \d", text):  # the conversation can be wrapped in those
                yield Part(role, str(block.get("type")), text)


class Sent(NamedTuple):
    """A request of the main conversation, and what had been said by then."""

    body: Json
    parts: list[Part]
    prompts: list[str]
    facts: set[str]

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts)


class Step(NamedTuple):
    """One answer of the model, with the facts that it brings. Without blocks, it refuses the request as too long."""

    blocks: list[Json]
    facts: Sequence[str] = ()
    meanwhile: Callable[[], None] = lambda: None


def call(name: str, **arguments: str) -> Json:
    return {"type": "tool_use", "name": name, "input": arguments}


class ScriptedApi(MockApi):
    """Answers the main conversation from a script, and keeps its requests."""

    def __init__(self, record: Path) -> None:
        super().__init__()
        self.record = record
        self.script: list[Step] = []
        self.prompts: list[str] = []
        self.facts: set[str] = set()
        self.sent: list[Sent] = []
        self.shrunk: list[int] = []  # positions in `sent` at which the conversation became smaller
        self.summaries = 0
        self.failure: CannotJudge | None = None  # raised on the server's thread, where the judge would not see it

    def answer(self, request: Json) -> list[Json]:
        with self.record.open("a") as file:
            print(json.dumps(request), file=file)
        sent = Sent(request, list(parts_of(request)), list(self.prompts), set(self.facts))
        last = sent.parts[-1].text if sent.parts else ""
        if ASKS_FOR_SUMMARY.search(last):
            self.summaries += 1
            return [{"type": "text", "text": f"<summary>{SUMMARY}</summary>"}]
        if not request.get("tools") and not any(e.get("type") == "additional_tools" for e in request.get("input", [])):
            return [{"type": "text", "text": '{"title":"Shop"}'}]
        if self.sent and len(sent.text) < 0.9 * len(self.sent[-1].text):
            self.shrunk.append(len(self.sent))
            del self.script[:-2]  # a turn that was meant to overflow has done so
        self.sent.append(sent)
        step = self.script.pop(0) if self.script else Step([{"type": "text", "text": "Noted."}])
        self.facts.update(step.facts)
        try:
            step.meanwhile()
        except CannotJudge as failure:
            self.failure = failure
        return step.blocks
