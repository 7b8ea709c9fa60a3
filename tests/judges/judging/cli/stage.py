"""The scratch folder in which a client runs, and the records of what came of the run."""

import os
import re
import subprocess
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from judging.cli.items import Item
from judging.clients import TIMEOUT_SECONDS, process_group
from judging.mock_api import AcknowledgingApi


@dataclass
class Verdict:
    ok: bool = False
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # normal in a session the client wrote, wrong in a clone
    prompts: list[str] = field(default_factory=list)
    tool_calls: int = 0
    conversation_bytes: int = 0
    request_bytes: int = 0
    reasoning_blocks: int = 0
    images: int = 0
    auto_compacted: bool = False
    shown_prompts: list[str] | None = None  # Codex only: what the transcript displays
    model: str = ""
    client_version: str = ""


class Stage:
    """A scratch home folder and project in which a client runs."""

    def __init__(self, program: Path, home: Path, api: AcknowledgingApi) -> None:
        self.program = program
        self.home = home
        self.api = api
        self.project = home / "project"
        self.project.mkdir()
        (home / "tmp").mkdir()
        self.environment = {"HOME": str(home), "TMPDIR": str(home / "tmp"), "PATH": os.defpath, "LANG": "C.UTF-8"}

    def start(self, *arguments: str) -> AbstractContextManager[subprocess.Popen[str]]:
        return process_group([str(self.program), *arguments], self.project, self.environment, stderr=subprocess.STDOUT)

    def run(self, *arguments: str) -> str | None:
        """Runs the client to its end. Returns its complaint if it failed."""
        with self.start(*arguments) as process:
            output, _ = process.communicate("", timeout=TIMEOUT_SECONDS)
        if not process.returncode:
            return None
        errors = re.findall(r"(?im)^error\b.*", output)
        complaint = " ".join(errors or output.split()[-60:]).replace(str(self.home), "~")
        return complaint[:600] or f"exit status {process.returncode}"


@dataclass
class Resumed:
    """What the file promises, and how the client took it."""

    expected: list[Item]
    failure: str | None
    compacted: bool
