"""Run the client tests: give Threadtrim's clones and its plugin to the real clients.

Each client resumes several clones of a recorded session from `fixtures/`, and then
plays the plugin's scenarios. No account or key is needed, and no real session is read.

Needs Linux and, on first use, npm. Prints a line for each test.
Exit status: 0 if all passed, 1 if one failed or could not run.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from judging.clients import PACKAGES, TIMEOUT_SECONDS, installed_client
from judging.content import Json, as_object, json_lines
from judging.report import CannotJudge

JUDGES = Path(__file__).resolve().parent.parent
CHECKOUT = JUDGES.parent.parent

# The folder under `fixtures/` that stands for each client's own, and that one's place in a home folder.
STORES = {
    "claude": ("claude/projects", ".claude/projects"),
    "codex": ("codex/sessions", ".codex/sessions"),
    "copilot": ("copilot-events/session-state", ".copilot/session-state"),
}
CLONE_OPTIONS = [["--stub-tools"], ["--strip-tools"], ["--band", "0-100:heavy-compress"]]
QUICK_SCENARIOS = {"claude": "manual", "codex": "restore", "copilot": "trim"}


def build() -> Path:
    """Builds the checkout without the window, which the tests do not need, and returns the program."""
    command = ["cargo", "build", "--locked", "--no-default-features", "--message-format=json-render-diagnostics"]
    built = subprocess.run(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True, check=True)
    return next(Path(message["executable"]) for message in json_lines(built.stdout) if message.get("executable"))


def threadtrim(binary: Path, home: Path, *arguments: str) -> Json:
    command = [str(binary), *arguments, "--json"]
    done = subprocess.run(command, env={"HOME": str(home)}, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    if done.returncode:
        sys.exit(f"`threadtrim {' '.join(arguments)}` failed: {done.stdout or done.stderr}")
    return as_object(json.loads(done.stdout))


def ask_judge(name: str, *arguments: str) -> Json:
    done = subprocess.run([sys.executable, str(JUDGES / name), *arguments], stdout=subprocess.PIPE, text=True)
    return as_object(json.loads(done.stdout))


def clone_tests(binary: Path, client: str, *, quick: bool) -> Iterator[tuple[str, list[str]]]:
    """The name and the problems of each kind of clone of the client's recorded session with the most turns."""
    with tempfile.TemporaryDirectory(prefix="client-tests-") as scratch:
        home = Path(scratch)
        fixture, store = STORES[client]
        shutil.copytree(CHECKOUT / "fixtures" / fixture, home / store)
        sessions = threadtrim(binary, home, "sessions")["sessions"]
        original = max(sessions, key=lambda session: (session["turnCount"], session["sessionId"]))["path"]
        turns = threadtrim(binary, home, "show", original)["turns"]
        prompts = [turn["prompt"] for turn in turns if turn["inContext"] and not turn["prompt"].startswith("/")]
        for options in CLONE_OPTIONS[:1] if quick else CLONE_OPTIONS:
            clone = threadtrim(binary, home, "clone", original, *options)["sessionPath"]
            if client == "claude":
                report = ask_judge("resume-judge", "--strict", clone)
            else:
                report = ask_judge("cli-judge", "--client", client, "--strict", clone)
            yield f"clone {' '.join(options)}", report["problems"] or lost_prompts(prompts, report["prompts"])


def lost_prompts(typed: list[str], sent: list[str]) -> list[str]:
    """A judge compares a request with the clone, so it cannot see a prompt that the clone itself lacks."""
    openings = [prompt.strip()[:40] for prompt in typed]
    return [f"the prompt {opening!r} was not sent" for opening in openings if not any(opening in text for text in sent)]


def plugin_tests(binary: Path, client: str, *, quick: bool) -> Iterator[tuple[str, list[str]]]:
    """The name and the problems of each of the plugin's scenarios."""
    selection = ["--scenario", QUICK_SCENARIOS[client]] if quick else []
    report = ask_judge("plugin-judge", str(binary), "--client", client, *selection)
    if "scenarios" not in report:
        yield "plugin", report["problems"]
        return
    for name, verdict in report["scenarios"].items():
        yield f"plugin {name}", verdict["problems"]


SUITES = {"clones": clone_tests, "plugin": plugin_tests}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, nargs="?", metavar="THREADTRIM", help="default: build this checkout")
    parser.add_argument("--client", choices=list(STORES), help="test only this client")
    parser.add_argument("--only", choices=list(SUITES), help="run only these tests")
    parser.add_argument("--quick", action="store_true", help="one clone and one scenario for each client")
    options = parser.parse_args()
    if options.binary and not options.binary.is_file():
        parser.error(f"{options.binary} is not a file")
    binary = options.binary.resolve() if options.binary else build()
    clients = [options.client] if options.client else list(STORES)
    suites = [SUITES[options.only]] if options.only else list(SUITES.values())
    failures = 0
    for client in clients:
        try:
            installed_client(client, PACKAGES[client].version)
        except (CannotJudge, OSError) as error:
            sys.exit(f"could not install {client}: {error}")
        for suite in suites:
            for name, problems in suite(binary, client, quick=options.quick):
                print(f"{'FAILED' if problems else 'ok':6} {client}: {name}", *problems, sep="\n         ", flush=True)
                failures += bool(problems)
    return 1 if failures else 0
