"""Resumes a thread in Codex, and works out from its files what must be sent and shown."""

import argparse
import json
import re
import subprocess
import threading
import uuid
from pathlib import Path

from judging.cli.items import CODEX_NOTE, PROBE, Item, answers_probe, clean, parse_lines, responses_items
from judging.cli.stage import Resumed, Stage, Verdict
from judging.clients import TIMEOUT_SECONDS, codex_config
from judging.content import PREVIEW_CHARS, UUID, Json, as_object, as_objects, json_size
from judging.report import CannotJudge

ROLLOUT_NAME = re.compile(rf"rollout-\d{{4}}-\d\d-\d\dT\d\d-\d\d-\d\d-({UUID})(?:_({UUID}))?\.jsonl(\.zst)?")
PROVIDER = re.compile(rb'("model_provider(?:_id)?"\s*:\s*")([^"\\]+)')


class Rollout:
    def __init__(self, path: Path, problems: list[str]) -> None:
        self.path = path
        self.raw = path.read_bytes()
        if path.suffix == ".zst":
            done = subprocess.run(["zstd", "-dc"], input=self.raw, capture_output=True)
            if done.returncode:
                problems.append("the file cannot be decompressed")
            self.raw = done.stdout
        self.lines = parse_lines(self.raw, problems)
        opens_well = bool(self.lines) and self.lines[0].get("type") == "session_meta"
        self.meta = as_object(self.lines[0].get("payload")) if opens_well else {}


def rollouts_under(folder: Path) -> dict[str, Path]:
    """Rollout files by rollout id, oldest first."""
    found = [(m, p) for p in folder.rglob("rollout-*") if (m := ROLLOUT_NAME.fullmatch(p.name))]
    return {m[2] or m[1]: p for m, p in sorted(found, key=lambda pair: pair[1].name)}


def codex_lineage(source: Path, verdict: Verdict) -> tuple[list[Rollout], list[Json]]:
    """The files of a thread, newest first, and the lines that they add up to."""
    if source.is_dir():
        files = list(rollouts_under(source).values())
        if len({re.findall(UUID, p.name)[0] for p in files}) != 1:
            raise CannotJudge("the folder does not hold exactly one thread; name a file")
        source = files[-1]
    chain = [Rollout(source, verdict.problems)]
    lines = chain[0].lines
    trees = [p for p in list(source.parents)[:4] if p.name in ("sessions", "archived_sessions")]
    roots = [trees[0].with_name(name) for name in ("archived_sessions", "sessions")] if trees else [source.parent]
    while base := as_object(chain[-1].meta.get("history_base")):
        path = {k: p for root in roots for k, p in rollouts_under(root).items()}.get(str(base.get("thread_id")))
        if not path or any(path == r.path for r in chain) or not isinstance(base.get("end_byte_offset"), int):
            verdict.problems.append("history_base does not lead to a rollout")
            break
        chain.append(Rollout(path, []))
        lines = parse_lines(chain[-1].raw[: base["end_byte_offset"]], verdict.problems) + lines
    if len(chain) > 1:
        verdict.warnings.append("part of the history lies in another file")
    return chain, lines


def payloads(lines: list[Json], kind: str) -> list[Json]:
    return [as_object(line.get("payload")) for line in lines if line.get("type") == kind]


def is_typed(item: Item) -> bool:
    return item.kind == "user" and not CODEX_NOTE.match(item.key)


def is_note(entry: Json) -> bool:
    return entry.get("role") in ("user", "developer") and not any(map(is_typed, responses_items(entry)))


def codex_expectation(lines: list[Json]) -> list[Item]:
    """Replays the response items, compactions and rollbacks in file order."""
    history: list[Json] = []

    def prompt_positions() -> list[int]:
        return [i for i, entry in enumerate(history) if any(map(is_typed, responses_items(entry)))]

    for line in lines:
        kind = line.get("type")
        payload = as_object(line.get("payload"))
        if kind == "response_item":
            history.append(payload)
        elif kind == "compacted" and payload.get("replacement_history") is None:
            history = [history[i] for i in prompt_positions()]
        elif kind == "compacted":
            history = as_objects(payload["replacement_history"])
        elif payload.get("type") == "thread_rolled_back" and isinstance(count := payload.get("num_turns"), int):
            if count > 0 and (starts := prompt_positions()):
                history = history[: starts[-count:][0]]
                while len(history) > starts[0] + 1 and is_note(history[-1]):  # they go with the dropped turn
                    history.pop()
    items = [item for entry in history for item in responses_items(entry)]
    return [item._replace(kind="prompt") if is_typed(item) else item for item in items]


def check_codex_file(rollout: Rollout, verdict: Verdict) -> None:
    if rollout.meta.get("history_mode") == "paginated":
        ordinals = [line.get("ordinal") for line in rollout.lines]
        numbers = [n for n in ordinals if isinstance(n, int)]
        if len(numbers) < len(ordinals) or numbers != sorted(set(numbers)):
            verdict.problems.append("ordinals are missing or do not rise")
        elif numbers[-1] - numbers[0] >= len(numbers):
            verdict.warnings.append("the ordinals have gaps")
    if rollout.meta.get("source", "cli") not in ("cli", "vscode"):
        verdict.warnings.append("the picker hides sessions of this source")
    thread = rollout.meta.get("id")
    if any(event.get("thread_id", thread) != thread for event in payloads(rollout.lines, "event_msg")):
        verdict.warnings.append("events name another thread")


def codex_shown_prompts(stage: Stage, thread: str) -> list[str] | None:
    """Asks the client's own server, which feeds its screens, for the prompts in the transcript."""
    with stage.start("app-server") as process:
        watchdog = threading.Timer(TIMEOUT_SECONDS, process.kill)
        watchdog.start()

        def call(method: str, params: Json) -> Json:
            assert process.stdin and process.stdout
            key = uuid.uuid4().hex
            print(json.dumps({"id": key, "method": method, "params": params}), file=process.stdin, flush=True)
            for line in process.stdout:
                for reply in parse_lines(line.encode(), []):
                    if reply.get("id") == key:
                        return as_object(reply.get("result"))
            raise CannotJudge("the client's app server stopped")

        try:
            caller = {"name": "cli-judge", "version": "1"}
            call("initialize", {"clientInfo": caller, "capabilities": {"experimentalApi": True}})
            shown: list[str] = []
            query: Json = {"threadId": thread, "itemsView": "full", "sortDirection": "asc"}
            while page := call("thread/turns/list", query):
                for item in (i for turn in page["data"] for i in turn["items"] if i["type"] == "userMessage"):
                    shown.append(clean("".join(part.get("text", "") for part in item["content"])))
                if not page.get("nextCursor"):
                    return [text for text in shown if text != PROBE]
                query["cursor"] = page["nextCursor"]
            return None  # an older client, without this method
        finally:
            watchdog.cancel()


def resume_codex(source: Path, stage: Stage, options: argparse.Namespace, verdict: Verdict) -> Resumed:
    chain, lines = codex_lineage(source, verdict)
    check_codex_file(chain[0], verdict)
    named = ROLLOUT_NAME.fullmatch(chain[0].path.name)
    recorded = str(chain[0].meta.get("id"))
    if named:
        thread = named[1]
    else:
        thread = recorded if re.fullmatch(UUID, recorded) else str(uuid.uuid4())
        verdict.warnings.append("the client would not find a file of this name")

    # A thread resumes only with its own provider, so each one is renamed to a mock.
    # The new name is as long as the old, since history_base counts bytes.
    home = stage.home / ".codex"
    day = home / "sessions" / "2026" / "01" / "01"
    day.mkdir(parents=True)
    providers: list[str] = []
    for rollout in chain:
        name = rollout.path.name
        if not ROLLOUT_NAME.fullmatch(name):
            name = f"rollout-2026-01-01T00-00-00-{thread}.jsonl"
        providers += ["x" * len(match[2]) for match in PROVIDER.finditer(rollout.raw)]
        (day / name.removesuffix(".zst")).write_bytes(PROVIDER.sub(lambda m: m[1] + b"x" * len(m[2]), rollout.raw))
    models = [c["model"] for c in payloads(lines, "turn_context") if isinstance(c.get("model"), str)]
    model = options.model or (models[-1] if models else None)
    (home / "config.toml").write_text(codex_config(providers or ["x"], stage.api.url, model, options.window))
    stage.environment["CODEX_HOME"] = str(home)
    failure = stage.run("exec", "--skip-git-repo-check", "-C", str(stage.project), "resume", thread, PROBE)

    expected = codex_expectation(lines)
    if any(item.kind == "context" for item in expected) != bool(payloads(lines, "turn_context")):
        verdict.warnings.append("context messages and turn_context lines were not kept or dropped together")
    compacted = any(not answers_probe(request) for request in stage.api.requests)
    # A fresh home folder has no display index for the inherited part of a history.
    if not failure and len(chain) == 1 and (shown := codex_shown_prompts(stage, thread)) is not None:
        verdict.shown_prompts = [text[:PREVIEW_CHARS] for text in shown]
        hidden = [i for i in expected if i.kind == "prompt" and not any(i.key in text for text in shown)]
        if not shown:
            verdict.problems.append("the transcript shows no prompt")
        elif hidden:
            verdict.warnings.append(f"{len(hidden)} prompts are missing from the transcript, first {hidden[0]}")
    for request in filter(answers_probe, stage.api.requests):
        check_codex_request(request, lines, verdict)
    return Resumed(expected, failure, compacted)


def check_codex_request(request: Json, lines: list[Json], verdict: Verdict) -> None:
    entries = as_objects(request.get("input"))
    if not request.get("tools") and not any(e.get("type") == "additional_tools" for e in entries):
        verdict.problems.append("the model is offered no tools")
    if not any("<permissions instructions>" in json.dumps(e) for e in entries if e.get("role") == "developer"):
        verdict.problems.append("the client's context messages were neither kept nor written afresh")
    if any(e.get("id") and (e.get("role") == "assistant" or str(e.get("type")).endswith("_call")) for e in entries):
        verdict.warnings.append("replies or calls carry server ids; the real API may ask for their reasoning")
    stored = {str(p.get("call_id")): p["output"] for p in payloads(lines, "response_item") if "output" in p}
    for entry in entries:
        if entry.get("output") == "aborted" and stored.get(str(entry.get("call_id")), "aborted") != "aborted":
            verdict.problems.append(f"the client could not read the result of {entry['call_id']} and sent filler")
    counts = [as_object(as_object(e.get("info")).get("last_token_usage")) for e in payloads(lines, "event_msg")]
    totals = [c["total_tokens"] for c in counts if isinstance(c.get("total_tokens"), int)]
    if totals and totals[-1] > json_size(request):
        verdict.warnings.append("stale usage: more tokens are recorded than the whole request has bytes")
