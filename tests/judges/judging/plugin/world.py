"""The scratch home folder of one scenario, and the invented conversation that takes place in it."""

import argparse
import json
import os
import random
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from judging.clients import PACKAGES, cache_folder, claude_environment, codex_config, process_group
from judging.content import Json
from judging.plugin.script import FACT, ScriptedApi, Step, call

SETTINGS = {"claude": ".claude/settings.json", "codex": ".codex/config.toml", "copilot": ".copilot/settings.json"}
TIMEOUT_SECONDS = 60
SKILL_FACT = "fact-00000000"
PICTURE = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
WORDS = "the a of to and in is for basket price order shelf stock refund label total cart customer list tax".split()


class Faulty(Exception):
    """The product failed so that the scenario cannot go on."""


@dataclass
class Verdict:
    ok: bool = False
    problems: list[str] = field(default_factory=list)
    compactions: list[Json] = field(default_factory=list)  # figures of the first request after each
    summaries: int = 0
    new_sessions: int = 0
    seconds: float = 0

    def expect(self, holds: object, problem: str) -> None:
        if not holds and problem not in self.problems:
            self.problems.append(problem)


def wait(done: Callable[[], object], failure: Exception) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS / 2
    while not done():
        if time.monotonic() > deadline:
            raise failure
        time.sleep(0.05)


class World:
    """A home folder with Threadtrim, one client and a project, and an invented conversation about it."""

    has_picture = False

    def __init__(self, home: Path, api: ScriptedApi, options: argparse.Namespace) -> None:
        self.home = home
        self.api = api
        self.options = options
        self.client = options.client
        self.verdict = Verdict()
        self.random = random.Random(options.seed)
        self.project = home / "shop"
        self.binary = home / "bin/threadtrim"
        self.settings = home / SETTINGS[self.client]
        for folder in (self.project, self.binary.parent, self.settings.parent, home / "tmp"):
            folder.mkdir()
        shutil.copy(options.binary, self.binary)
        for name in PACKAGES:  # the other two must not be found elsewhere on PATH
            (home / "bin" / name).symlink_to(options.program if name == self.client else "/bin/false")
        self.environment = claude_environment(home, api.url)
        del self.environment["CLAUDE_CONFIG_DIR"]
        self.environment |= {"PATH": f"{home}/bin:{os.defpath}", "TMPDIR": f"{home}/tmp", "LANG": "C.UTF-8"}
        configure = {
            "claude": self._configure_claude,
            "codex": self._configure_codex,
            "copilot": self._configure_copilot,
        }
        configure[self.client]()

    def _configure_claude(self) -> None:
        self.settings.write_text(json.dumps({"model": "claude-opus-4-7", "permissions": {"allow": ["Skill"]}}))
        skill = self.project / ".claude/skills/stock"
        skill.mkdir(parents=True)
        (skill / "SKILL.md").write_text(f"---\ndescription: Stock\n---\n{SKILL_FACT}\n")

    def _configure_codex(self) -> None:
        config = codex_config(["mock"], self.api.url, "gpt-5.4", 68000).replace("plugins = false\n", "")
        self.settings.write_text(f"tool_output_token_limit = 10000\n{config}")

    def _configure_copilot(self) -> None:
        self.settings.write_text(json.dumps({"theme": "dim"}))
        (self.home / ".copilot/config.json").write_text(json.dumps({"trustedFolders": [str(self.project)]}))
        # The program unpacks itself into its cache, which is slow, so all runs share one.
        unpacked = cache_folder() / "unpacked/copilot"
        unpacked.mkdir(parents=True, exist_ok=True)
        (self.home / ".cache").mkdir()
        (self.home / ".cache/copilot").symlink_to(unpacked)
        self.environment |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": "claude-sonnet-4.6",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": self.api.url,
            "COPILOT_PROVIDER_API_KEY": "dummy-key",
            "TERM": "xterm-256color",
        }

    @contextmanager
    def start(self, name: str, *arguments: str, **streams: Any) -> Iterator[subprocess.Popen[str]]:
        """Starts Threadtrim or the client in the project's folder."""
        command = [str(self.home / "bin" / name), *arguments]
        with (self.home / "stderr.txt").open("a") as errors:
            streams.setdefault("stderr", errors)
            with process_group(command, self.project, self.environment, **streams) as process:
                yield process

    def threadtrim(self, *arguments: str, fatal: bool = True) -> Json:
        with self.start("threadtrim", *arguments, "--json") as process:
            output, _ = process.communicate("", timeout=TIMEOUT_SECONDS)
        with suppress(ValueError):
            if isinstance(answer := json.loads(output), dict) and not process.returncode:
                return answer
        problem = f"`{' '.join(arguments[:2])}` exited {process.returncode}: {output.strip()[:500] or 'no JSON'}"
        if fatal:
            raise Faulty(problem)
        self.verdict.expect(False, problem)
        return {}

    def sessions(self) -> set[Path]:
        patterns = ("projects/*/*.jsonl", "sessions/**/rollout-*", "session-state/*/events.jsonl")
        return {path for pattern in patterns for path in self.settings.parent.glob(pattern)}

    def holding(self, text: str) -> set[Path]:
        return {path for path in self.sessions() if text.encode() in path.read_bytes()}

    def words(self, count: int) -> str:
        return " ".join(self.random.choices(WORDS, k=count))

    def paragraph(self, lines: int) -> str:
        return "\n".join([f"fact-{self.random.randrange(10**8):08}", *(self.words(14) for _ in range(lines))])

    def read(self) -> Step:
        path = self.project / f"notes-{len(list(self.project.iterdir()))}.md"
        text = "\n\n".join(self.paragraph(14) for _ in range(12)) + "\n"  # about 12 KB
        path.write_text(text)
        blocks = {
            "claude": [{"type": "thinking", "thinking": self.words(20)}, call("Read", file_path=str(path))],
            "codex": [call("exec_command", cmd=f"cat {path.name}")],
            "copilot": [call("view", path=str(path))],
        }
        return Step(blocks[self.client], FACT.findall(text))

    def turn(self, reads: int = 0, first: Step | None = None) -> str:
        """Scripts the model's side of a turn, and returns the prompt to type."""
        reply = self.paragraph(2)
        steps = [self.read() for _ in range(reads)] + [Step([{"type": "text", "text": reply}], FACT.findall(reply))]
        self.api.script[:] = ([first] if first else []) + steps
        return self.prompt("Task")

    def prompt(self, opening: str) -> str:
        self.api.prompts.append(f"{opening} {len(self.api.prompts) + 1}: look at {self.words(8)}.")
        return self.api.prompts[-1]
