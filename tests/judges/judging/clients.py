"""Installs the real clients from npm, and prepares them to run in a scratch home folder."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from judging.content import UUID
from judging.report import CannotJudge

TIMEOUT_SECONDS = 180


class Package(NamedTuple):
    name: str
    version: str
    programs: list[str]  # globs below node_modules, the preferred one first


PACKAGES = {
    # Newer releases of Claude Code ship a native program, and older ones a script.
    "claude": Package(
        "@anthropic-ai/claude-code",
        "2.1.358",
        ["@anthropic-ai/claude-code-*/claude", "@anthropic-ai/claude-code/cli.js"],
    ),
    "copilot": Package("@github/copilot", "1.0.102", ["@github/copilot-*/copilot"]),
    "codex": Package("@openai/codex", "0.177.3", ["@openai/codex-*/vendor/*/*/codex"]),
}


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "threadtrim-judges"


def installed_client(client: str, version: str) -> Path:
    """The program from the npm package, installed into the user's cache on first use."""
    package = PACKAGES[client]
    prefix = cache_folder() / f"{client}-{version}"
    if not prefix.exists():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=prefix.parent) as staging:
            fresh = Path(staging, "client")
            command = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", str(fresh)]
            done = subprocess.run([*command, f"{package.name}@{version}"], capture_output=True, text=True)
            if done.returncode:
                raise CannotJudge(f"npm install failed: {done.stderr.strip()[-400:]}")
            try:
                fresh.rename(prefix)
            except OSError:
                if not prefix.exists():  # otherwise a parallel judge got there first
                    raise
    for pattern in package.programs:
        if found := sorted((prefix / "node_modules").glob(pattern)):
            return found[0]
    raise CannotJudge(f"no client found under {prefix}")


@contextmanager
def process_group(
    command: list[str], folder: Path, environment: dict[str, str], **streams: Any
) -> Iterator[subprocess.Popen[str]]:
    """Starts a program in a process group of its own, and ends that group afterwards."""
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **streams}
    with subprocess.Popen(
        command, cwd=folder, env=environment, encoding="utf-8", errors="replace", start_new_session=True, **streams
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def claude_environment(home: Path, mock: str) -> dict[str, str]:
    """The whole environment of Claude Code. It holds nothing of the caller's."""
    return {
        "HOME": str(home),
        "TMPDIR": str(home),
        "CLAUDE_CODE_TMPDIR": str(home),
        "CLAUDE_CONFIG_DIR": str(home / "config"),
        "PATH": os.defpath,
        "ANTHROPIC_API_KEY": "dummy-key-for-the-local-mock",
        "ANTHROPIC_BASE_URL": mock,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        # Without a namespace, stray HTTPS requests end at the mock, which refuses them.
        "HTTPS_PROXY": mock,
        "NO_PROXY": "127.0.0.1",
    }


def claude_project(config: Path, working_folder: Path) -> Path:
    """Where Claude Code keeps the sessions of a working folder."""
    return config / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(working_folder))


def stage_claude_session(session: Path, project: Path) -> str:
    """Copies the session and its side folder into `project`; returns the id to resume."""
    is_uuid = re.fullmatch(UUID, session.stem)
    session_id = session.stem if is_uuid else str(uuid.uuid4())
    project.mkdir(parents=True)
    shutil.copyfile(session, project / f"{session_id}.jsonl")
    side = session.with_suffix("")
    if side.is_dir():
        shutil.copytree(side, project / session_id, symlinks=True)
    return session_id


def codex_config(providers: list[str], url: str, model: str | None, window: int | None) -> str:
    lines = [f"model = {json.dumps(model)}"] if model else []
    if window:
        lines += [f"model_context_window = {window}"]
    lines += [f'model_provider = "{providers[0]}"', 'web_search = "disabled"', "check_for_update_on_startup = false"]
    lines += ["[analytics]", "enabled = false", "[skills.bundled]", "enabled = false", "[features]"]
    lines += [f"{name} = false" for name in ("apps", "plugins", "shell_snapshot", "unbounded_connection_retries")]
    for provider in sorted(set(providers)):
        lines += [f"[model_providers.{provider}]", 'name = "Mock"', f'base_url = "{url}/v1"', 'wire_api = "responses"']
        lines += ["request_max_retries = 0", "stream_max_retries = 0"]
    return "\n".join(lines) + "\n"
