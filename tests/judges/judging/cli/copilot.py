"""Resumes a session in Copilot CLI, and works out from its file what must be sent."""

import argparse
import re
import shutil
import uuid
from collections import Counter
from pathlib import Path

from judging.cli.items import PROBE, Item, clean, parse_lines
from judging.cli.stage import Resumed, Stage, Verdict
from judging.clients import cache_folder
from judging.content import PREVIEW_CHARS, UUID, Json, as_object, as_objects


def copilot_expectation(events: list[Json], verdict: Verdict) -> list[Item]:
    """Replays the main agent's events in file order."""
    items: list[Item] = []
    mark: int | None = None  # where the running compaction began
    assets = [as_object(e.get("data")).get("assetId") for e in events if e.get("type") == "session.binary_asset"]
    for event in events:
        kind = event.get("type")
        data = as_object(event.get("data"))
        if event.get("agentId") or data.get("parentToolCallId"):
            continue
        if kind == "user.message":
            typed = data.get("source") in (None, "user") and not data.get("isAutopilotContinuation")
            shown = clean(data.get("content"))
            sent = clean(data.get("transformedContent", data.get("content")))
            if typed and shown not in sent:
                verdict.warnings.append(f"transformedContent is sent in place of {shown[:PREVIEW_CHARS]!r}")
            items.append(Item("prompt" if typed else "user", shown if shown in sent else sent))
            for attachment in as_objects(data.get("attachments")):
                if "assetId" in attachment and attachment["assetId"] not in assets:
                    verdict.problems.append(f"an attachment names a missing asset: {attachment['assetId']}")
        elif kind == "assistant.message":
            calls = [Item("call", str(r.get("toolCallId"))) for r in as_objects(data.get("toolRequests"))]
            text = clean(data.get("content"))
            items += ([Item("assistant", text)] if text else []) + calls
            if not text and not calls:
                verdict.warnings.append("a reply has neither text nor calls")
        elif kind == "tool.execution_complete" and not data.get("isUserRequested"):
            items.append(Item("result", str(data.get("toolCallId"))))
        elif kind == "abort":
            items.append(Item("other", "abort"))
        elif kind == "session.compaction_start":
            mark = len(items)
        elif kind == "session.compaction_complete":
            if data.get("success"):
                items = [] if mark is None else items[mark:]
            mark = None
        elif kind == "session.context_cleared":
            items = []
            mark = None
    # The prefix marks free-form calls in the file and is not sent.
    return [i._replace(key=i.key.removeprefix("custom_")) if i.kind in ("call", "result") else i for i in items]


def check_copilot_files(events: list[Json], folder: Path, named: bool, verdict: Verdict) -> None:
    recorded = as_object(events[0].get("data")).get("sessionId") if events else None
    if named and events and recorded != folder.name:
        verdict.problems.append("the first event's sessionId is not the folder's name")
    workspace = folder / "workspace.yaml"
    if workspace.exists():
        found = re.search(rf"(?m)^id: *['\"]?({UUID})", workspace.read_text(errors="replace"))
        if not found or found[1] != folder.name:
            verdict.problems.append("the id in workspace.yaml is not the session's")
    elif named:
        verdict.warnings.append("there is no workspace.yaml, so the picker shows no title or folder")
    ids = Counter(str(event.get("id")) for event in events)
    verdict.problems += [f"event id {key} is used {count} times" for key, count in ids.items() if count > 1]
    if dangling := sum(1 for e in events if e.get("parentId") and str(e["parentId"]) not in ids):
        verdict.warnings.append(f"{dangling} events name a parent that is not in the file")


def resume_copilot(source: Path, stage: Stage, options: argparse.Namespace, verdict: Verdict) -> Resumed:
    file = source / "events.jsonl" if source.is_dir() else source
    raw = file.read_bytes()
    events = parse_lines(raw, verdict.problems)
    named = file.name == "events.jsonl" and bool(re.fullmatch(UUID, file.parent.name))
    recorded = str(as_object(events[0].get("data")).get("sessionId")) if events else ""
    if named:
        session_id = file.parent.name
    elif re.fullmatch(UUID, recorded):
        session_id = recorded
    else:
        session_id = str(uuid.uuid4())
    folder = stage.home / ".copilot" / "session-state" / session_id
    folder.mkdir(parents=True)
    (folder / "events.jsonl").write_bytes(raw)
    if file.name == "events.jsonl" and (file.parent / "workspace.yaml").is_file():
        shutil.copyfile(file.parent / "workspace.yaml", folder / "workspace.yaml")
    check_copilot_files(events, folder, named, verdict)

    # A model recorded in the session outranks the environment's, but not the flag.
    replies = [as_object(e.get("data")) for e in events if e.get("type") == "assistant.message" and "agentId" not in e]
    models = [r["model"] for r in replies if isinstance(r.get("model"), str)]
    model = options.model or (models[-1] if models else "gpt-5.4")
    anthropic = model.startswith("claude")
    stage.environment |= {
        "COPILOT_HOME": str(stage.home / ".copilot"),
        "XDG_CACHE_HOME": str(cache_folder() / "unpacked"),  # the program unpacks itself once
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_MODEL": model,
        "COPILOT_PROVIDER_TYPE": "anthropic" if anthropic else "openai",
        "COPILOT_PROVIDER_BASE_URL": stage.api.url + ("" if anthropic else "/v1"),
        "COPILOT_PROVIDER_API_KEY": "dummy-key-for-the-local-mock",
    }
    if not anthropic:
        stage.environment["COPILOT_PROVIDER_WIRE_API"] = "responses"
    if options.window:
        stage.environment["COPILOT_PROVIDER_MAX_PROMPT_TOKENS"] = str(options.window)
    failure = stage.run("-C", str(stage.project), f"--resume={session_id}", f"--model={model}", "-p", PROBE)

    def shrinkings(log: list[Json]) -> int:
        return sum(e.get("type") in ("session.compaction_start", "session.truncation") for e in log)

    after = parse_lines((folder / "events.jsonl").read_bytes(), [])
    return Resumed(copilot_expectation(events, verdict), failure, shrinkings(after) > shrinkings(events))
