"""Resume a session with the real Claude Code client and judge what it sends.

The session is copied into a scratch config folder and resumed against a mock
Messages API on loopback, with an empty environment and, where the system allows
it, a private network namespace. The client hides most damage by dropping or
patching history, so the captured request is checked twice: against the rules of
the API, and against the session file it was built from.

Prints one JSON object. Exit status: 0 valid, 1 invalid, 2 could not judge.
"""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from judging.api_rules import api_problems
from judging.claude_log import CLOSER, FILLER, Item, Transcript, entry_items, entry_prompts, is_boundary, items_of
from judging.clients import (
    PACKAGES,
    TIMEOUT_SECONDS,
    claude_environment,
    claude_project,
    installed_client,
    stage_claude_session,
)
from judging.content import PREVIEW_CHARS, Json, blocks_of, json_lines, json_size, text_of
from judging.mock_api import AcknowledgingApi
from judging.network import isolate_network
from judging.report import CannotJudge, print_report

PROBE = "resume-judge probe: please acknowledge"


@dataclass
class Verdict:
    ok: bool = False
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    messages: int = 0
    history_bytes: int = 0
    conversation_bytes: int = 0
    prompts: list[str] = field(default_factory=list)
    lost_prompts: list[str] = field(default_factory=list)
    off_branch_prompts: list[str] = field(default_factory=list)
    tool_calls: int = 0
    thinking_blocks: int = 0
    recorded_context_tokens: int = 0
    repaired: bool = False
    repairs: list[str] = field(default_factory=list)
    auto_compacted: bool = False
    client_version: str = ""
    network_isolated: bool = False


# --- Running the client ------------------------------------------------------


@dataclass
class Run:
    """What happened when the client resumed the session."""

    request: Json | None
    leaf: str | None
    compacted: bool
    failure: str | None
    version: str


def client_command(client: Path) -> list[str]:
    client = client.resolve(strict=True)
    if client.suffix not in (".js", ".cjs", ".mjs"):
        return [str(client)]
    node = shutil.which("node")
    if not node:
        raise CannotJudge("this client needs node, which is not on PATH")
    return [node, str(client)]


def resumed_leaf(project: Path, original: Transcript) -> str | None:
    """The original entry that the client hung the probe on, read from what it wrote."""
    for path in project.glob("*.jsonl"):
        written = Transcript(path)
        for key, entry in written.entries.items():
            if key not in original.entries and Item("user", PROBE) in entry_items(entry):
                known = [e["uuid"] for e in written.ancestry(key) if e["uuid"] in original.entries]
                return known[-1] if known else None
    return None


def carries_probe(request: Json) -> bool:
    users = [m for m in request["messages"] if m["role"] == "user"]
    return bool(users) and any(text_of(b).endswith(PROBE) for b in blocks_of(users[-1]))


def asks_for_summary(request: Json) -> bool:
    users = [m for m in request["messages"] if m["role"] == "user"]
    return not carries_probe(request) and any("<summary>" in text_of(b) for m in users[-1:] for b in blocks_of(m))


def resume(session: Path, transcript: Transcript, client: Path, model: str | None) -> Run:
    command = client_command(client)
    with tempfile.TemporaryDirectory(prefix="resume-judge-") as scratch, AcknowledgingApi() as api:
        # The recorded directory may be absent or hold real work, so an empty one stands in.
        home = Path(scratch).resolve()
        work = home / "work"
        work.mkdir()
        project = claude_project(home / "config", work)
        session_id = stage_claude_session(session, project)
        arguments = ["-p", "--resume", session_id, "--output-format", "stream-json", "--verbose"]
        if model:
            arguments += ["--model", model]

        def call(*extra: str) -> subprocess.CompletedProcess[str]:
            return subprocess.run(
                [*command, *extra],
                cwd=work,
                env=claude_environment(home, api.url),
                input=PROBE,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=TIMEOUT_SECONDS,
            )

        version = re.match(r"\d+\.\d+\.\d+", call("--version").stdout)
        if not version:
            raise CannotJudge(f"{client} does not answer --version like Claude Code")
        done = call(*arguments)

        events = list(json_lines(done.stdout))
        result = next((e for e in reversed(events) if e.get("type") == "result"), {})
        failure = None
        if done.returncode or result.get("is_error"):
            reason = result.get("result") or result.get("errors") or done.stderr or done.stdout
            failure = str(reason).strip()[:300] or f"exit status {done.returncode}"
        probed = [r for r in api.requests if carries_probe(r)]
        return Run(
            request=max(reversed(probed), key=lambda r: len(r.get("tools", [])), default=None),
            leaf=resumed_leaf(project, transcript),
            compacted=any(map(is_boundary, events)) or any(map(asks_for_summary, api.requests)),
            failure=failure,
            version=version.group(),
        )


# --- Comparing the request with the file -------------------------------------


def history_of(request: Json) -> list[Json]:
    """The messages that precede the probe, without cache markers."""
    messages = request["messages"]
    last = max(i for i, m in enumerate(messages) if m["role"] == "user")
    history = [
        {"role": m["role"], "content": [{k: v for k, v in b.items() if k != "cache_control"} for b in blocks_of(m)]}
        for m in messages[: last + 1]
    ]
    tail = history[-1]["content"]
    tail[:] = [b for b in tail if text_of(b) != PROBE]
    return history if tail else history[:-1]


def measure(history: list[Json], verdict: Verdict) -> None:
    spoken = [b for m in history if m["role"] != "system" for b in m["content"]]
    kinds = Counter(b.get("type") for b in spoken)
    verdict.messages = len(history)
    verdict.history_bytes = json_size(history)
    verdict.conversation_bytes = sum(json_size(b) for b in spoken if not text_of(b).startswith("<system-reminder>"))
    verdict.tool_calls = kinds["tool_use"]
    verdict.thinking_blocks = kinds["thinking"] + kinds["redacted_thinking"]


def inserted_texts(history: list[Json]) -> Iterator[str]:
    """Text blocks and tool results that read like the client's own patches."""
    for message in history:
        for block in message["content"]:
            for part in blocks_of(block) if block.get("type") == "tool_result" else [block]:
                if FILLER.match(text_of(part)) or CLOSER.match(text_of(part)):
                    yield text_of(part)


class Wire:
    """The items that were sent; each can be claimed by one item of the file."""

    def __init__(self, history: list[Json]) -> None:
        self.items = [i for m in history if m["role"] != "system" for i in items_of(m["role"], m)]
        self.claimed: set[int] = set()

    def claim(self, wanted: Item, start: int = 0) -> int | None:
        for position in range(start, len(self.items)):
            if position not in self.claimed and self.items[position] == wanted:
                self.claimed.add(position)
                return position
        return None


def compare(transcript: Transcript, leaf: str | None, history: list[Json], verdict: Verdict, doubts: list[str]) -> None:
    """Accounts for everything after the last compaction: sent, abandoned or lost."""
    wire = Wire(history)
    context = transcript.context(leaf)
    arrived: dict[int, str] = {}

    def note_arrival(entry: Json, item: Item, position: int) -> None:
        if item.key in entry_prompts([entry]):
            arrived[position] = item.key

    cursor = 0
    for entry in context:
        for item in entry_items(entry):
            ordered = item.kind in ("user", "assistant")  # parallel tool blocks may be regrouped
            position = wire.claim(item, cursor if ordered else 0)
            if position is not None:
                cursor = position if ordered else cursor
            elif (position := wire.claim(item)) is not None:
                verdict.problems.append(f"sent out of order: {item}")
            else:
                verdict.repairs.append(f"dropped {item}")
                verdict.problems.append(f"on the resumed branch but never sent: {item}")
                verdict.lost_prompts += [p[:PREVIEW_CHARS] for p in entry_prompts([entry]) if p == item.key]
                continue
            note_arrival(entry, item, position)

    roots = transcript.root_of()
    live = {e["uuid"] for e in context}
    live_roots = {roots[key] for key in live}
    abandoned: list[Json] = []
    lost: list[Json] = []
    for entry in transcript.since_last_boundary():
        if entry["uuid"] in live:
            continue
        positions = [(item, wire.claim(item)) for item in entry_items(entry)]
        for item, position in positions:
            if position is not None:
                note_arrival(entry, item, position)
        if any(position is None for _, position in positions):
            (abandoned if roots[entry["uuid"]] in live_roots else lost).append(entry)

    verdict.prompts = [arrived[position][:PREVIEW_CHARS] for position in sorted(arrived)]
    verdict.off_branch_prompts = [p[:PREVIEW_CHARS] for p in entry_prompts(abandoned)]
    verdict.lost_prompts += [p[:PREVIEW_CHARS] for p in entry_prompts(lost)]
    if lost:
        verdict.problems.append(f"{len(lost)} entries are cut off from the resumed chain and were not sent")
    if abandoned:
        doubts.append(f"{len(abandoned)} entries lie on a side branch and were not sent")

    stored = Counter(inserted_texts([{"content": blocks_of(e.get("message"))} for e in context]))
    for patch in (Counter(inserted_texts(history)) - stored).elements():
        verdict.repairs.append(f"inserted {patch[:PREVIEW_CHARS]!r}")
        target = verdict.problems if FILLER.match(patch) else doubts
        target.append(f"the client inserted {patch[:PREVIEW_CHARS]!r}")


def file_problems(transcript: Transcript) -> Iterator[str]:
    """Damage that counts even when the client papers over it, since it only sometimes does."""
    yield from transcript.defects
    for position, entry in enumerate(transcript.since_last_boundary()):
        parent = entry.get("parentUuid")
        if position and parent and str(parent) not in transcript.entries:
            yield f"entry {entry['uuid']} names a parent that is not in the file"
        for block in blocks_of(entry.get("message")):
            if block.get("type") == "tool_use" and not isinstance(block.get("input"), dict):
                yield f"entry {entry['uuid']} has a tool_use input that is not an object"


def recorded_tokens(context: list[Json]) -> int:
    """The context size claimed by the newest reply that claims one."""
    for entry in reversed(context):
        usage = entry["message"].get("usage") if isinstance(entry.get("message"), dict) else None
        if isinstance(usage, dict):
            counts = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
            total: int = sum(usage[name] for name in counts if isinstance(usage.get(name), int))
            if total:
                return total
    return 0


def judge(transcript: Transcript, run: Run, strict: bool) -> Verdict:
    verdict = Verdict(client_version=run.version, auto_compacted=run.compacted)
    doubts: list[str] = []  # normal in a session the client wrote, wrong in a fresh clone
    verdict.problems += file_problems(transcript)
    if run.failure:
        verdict.problems.append(f"the client failed: {run.failure}")
    if run.compacted:
        verdict.problems.append("the client set about compacting the session before answering")
    if run.request is None:
        verdict.problems.append("the client never sent the new prompt")
    else:
        history = history_of(run.request)
        measure(history, verdict)
        verdict.problems += api_problems(run.request["messages"])
        if not verdict.conversation_bytes:
            verdict.problems.append("no history was sent")
        if not run.compacted:
            compare(transcript, run.leaf, history, verdict, doubts)
        verdict.recorded_context_tokens = recorded_tokens(transcript.since_last_boundary())
        if verdict.recorded_context_tokens > json_size(run.request):
            doubts.append("stale usage: more tokens are recorded than the whole request has bytes")
        if verdict.thinking_blocks:
            doubts.append("thinking was sent; the real API may reject it if anything before it changed")
    (verdict.problems if strict else verdict.warnings).extend(doubts)
    verdict.repaired = bool(verdict.repairs)
    verdict.ok = not verdict.problems
    return verdict


# --- Command line ------------------------------------------------------------


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("session", type=Path, metavar="SESSION.jsonl")
    parser.add_argument("--claude", type=Path, metavar="PATH", help="client to run (default: install it from npm)")
    parser.add_argument("--dump", type=Path, metavar="FILE", help="write the captured request here")
    parser.add_argument("--strict", action="store_true", help="treat warnings as problems; meant for fresh clones")
    parser.add_argument("--model", help="model to resume with; it sets the compaction threshold")
    parser.add_argument(
        "--client-version", default=PACKAGES["claude"].version, metavar="VERSION", help="npm version to install"
    )
    return parser.parse_args()


def report(options: argparse.Namespace) -> Json:
    transcript = Transcript(options.session)
    client = options.claude or installed_client("claude", options.client_version)
    is_isolated = isolate_network()
    run = resume(options.session, transcript, client, options.model)
    if options.dump:
        options.dump.write_text(json.dumps(run.request, indent=2) + "\n")
    verdict = judge(transcript, run, options.strict)
    verdict.network_isolated = is_isolated
    return asdict(verdict)


def main() -> int:
    return print_report(partial(report, parse_arguments()))
