"""Resume a session with the real Copilot CLI or Codex CLI and judge what it sends.

The session is copied into a scratch home folder and resumed against a mock API
on loopback, with an empty environment, in a private network namespace. Both
clients hide most damage by skipping or patching history, so the captured request
is checked against the rules of the API and against the file it was built from.

  copilot: give the session's folder, or an events file.
  codex:   give a rollout (.jsonl or .jsonl.zst), or a folder that holds one thread.
           Files named by history_base are looked for in the same sessions tree.

Needs Linux, unshare and, on first use, npm.
Prints one JSON object. Exit status: 0 valid, 1 invalid, 2 could not judge.
"""

import argparse
import json
import tempfile
from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path

from judging.cli.codex import resume_codex
from judging.cli.copilot import resume_copilot
from judging.cli.items import Item, answers_probe, wire_items
from judging.cli.stage import Resumed, Stage, Verdict
from judging.clients import PACKAGES, installed_client
from judging.content import PREVIEW_CHARS, Json, json_size
from judging.mock_api import AcknowledgingApi
from judging.network import isolate_network
from judging.report import CannotJudge, print_report

RESUMERS = {"codex": resume_codex, "copilot": resume_copilot}

# --- Comparing the request with the file -------------------------------------


def check_pairs(expected: list[Item], verdict: Verdict) -> None:
    calls = Counter(item.key for item in expected if item.kind == "call")
    results = Counter(item.key for item in expected if item.kind == "result")
    verdict.problems += [f"call id {key} is used {count} times" for key, count in calls.items() if count > 1]
    verdict.problems += [f"result {key} answers no call" for key in results - calls]
    for position, item in enumerate(expected):
        if item.kind == "call" and item.key not in results:
            later = (i for i in expected[position:] if i.kind in ("prompt", "assistant") or i.key == "abort")
            interrupted = next(later, Item("other")).kind == "other"  # or the file ends here
            (verdict.warnings if interrupted else verdict.problems).append(f"call {item.key} has no result")


def compare(expected: list[Item], sent: list[Item], verdict: Verdict) -> None:
    """Everything that the file promises must arrive: texts in order, calls with their results."""
    arrived = Counter((item.kind, item.key) for item in sent)
    texts = [item for item in sent if item.kind in ("user", "assistant")]
    at = 0
    offset = 0  # a client may wrap or join neighbouring texts
    for item in expected:
        if item.kind in ("call", "result") and not arrived[item.kind, item.key]:
            verdict.problems.append(f"in the file but never sent: {item}")
        elif item.kind in ("prompt", "user", "assistant") and item.key:
            role = "assistant" if item.kind == "assistant" else "user"
            for index in range(at, len(texts)):
                found = texts[index].key.find(item.key, offset if index == at else 0)
                if found >= 0 and texts[index].kind == role:
                    at = index
                    offset = found + len(item.key)
                    verdict.prompts += [item.key[:PREVIEW_CHARS]] if item.kind == "prompt" else []
                    break
            else:
                verdict.problems.append(f"in the file but never sent, or out of order: {item}")
    promised = {item.key for item in expected if item.kind == "call"}
    verdict.problems += [f"sent but not expected: {i}" for i in sent if i.kind == "call" and i.key not in promised]


def check_request(sent: list[Item], verdict: Verdict) -> None:
    spoken = [item for item in sent if item.kind != "context"]
    if not spoken:
        verdict.problems.append("no history was sent")
    elif spoken[0].kind in ("assistant", "call", "result", "reasoning"):
        verdict.problems.append("the conversation does not open with a user message")
    if any(item.kind in ("user", "assistant") and not item.key for item in spoken):
        verdict.warnings.append("an empty text was sent")
    calls, results = (Counter(i.key for i in sent if i.kind == kind) for kind in ("call", "result"))
    unpaired = (calls - results) + (results - calls)
    verdict.problems += [f"call {key} was sent without exactly one result" for key in unpaired]
    if verdict.reasoning_blocks:
        verdict.warnings.append("reasoning was sent; the real API may reject it if anything around it changed")


def judge(resumed: Resumed, request: Json | None, verdict: Verdict) -> None:
    check_pairs(resumed.expected, verdict)
    verdict.auto_compacted = resumed.compacted
    if resumed.failure:
        verdict.problems.append(f"the client failed: {resumed.failure}")
    if resumed.compacted:
        verdict.problems.append("the client set about compacting the session")
    if request is None:
        verdict.problems.append("the client never sent the new prompt")
        return
    sent = wire_items(request)
    del sent[max(i for i, item in enumerate(sent) if item.kind == "user")]  # the probe
    kinds = Counter(item.kind for item in sent)
    verdict.model = str(request.get("model"))
    verdict.request_bytes = json_size(request)
    verdict.conversation_bytes = sum(item.size for item in sent)
    verdict.tool_calls = kinds["call"]
    verdict.reasoning_blocks = kinds["reasoning"]
    verdict.images = kinds["image"]
    check_request(sent, verdict)
    if not resumed.compacted:
        compare(resumed.expected, sent, verdict)


# --- Command line ------------------------------------------------------------


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--client", required=True, choices=sorted(RESUMERS))
    parser.add_argument("session", type=Path, metavar="FILE_OR_FOLDER")
    parser.add_argument("--dump", type=Path, metavar="FILE", help="write the captured request here")
    parser.add_argument("--strict", action="store_true", help="treat warnings as problems; meant for fresh clones")
    parser.add_argument("--model", help="model to resume with (default: the session's last)")
    parser.add_argument("--window", type=int, metavar="TOKENS", help="context window; it sets the compaction threshold")
    parser.add_argument("--client-version", metavar="VERSION", help="npm version to install instead of the pinned one")
    return parser.parse_args()


def report(options: argparse.Namespace) -> Json:
    verdict = Verdict(client_version=options.client_version or PACKAGES[options.client].version)
    source = options.session.resolve(strict=True)
    program = installed_client(options.client, verdict.client_version)
    if not isolate_network():
        raise CannotJudge("this system does not allow a private network namespace")
    with AcknowledgingApi() as api, tempfile.TemporaryDirectory(prefix="cli-judge-") as home:
        resumed = RESUMERS[options.client](source, Stage(program, Path(home), api), options, verdict)
    request = next(filter(answers_probe, api.requests), None)
    if options.dump:
        options.dump.write_text(json.dumps(request, indent=2) + "\n")
    judge(resumed, request, verdict)
    if options.strict:
        verdict.problems += verdict.warnings
        verdict.warnings = []
    verdict.ok = not verdict.problems
    return asdict(verdict)


def main() -> int:
    return print_report(partial(report, parse_arguments()))
