"""What the scorers share: their arguments, session files, the program under test and the output."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]

TIMEOUT_SECONDS = 120


class CannotScore(Exception):
    """The scorer could not run, which says nothing about the quality of the product."""


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, metavar="THREADTRIM")
    parser.add_argument("sessions", type=Path, nargs="+", metavar="FILE_OR_FOLDER")
    return parser


def session_files(paths: list[Path]) -> list[Path]:
    """The files that are named, and those in the folders that are named, without the logs of subagents."""
    files: set[Path] = set()
    for path in paths:
        files.update(path.rglob("*.jsonl") if path.is_dir() else [path])
    return sorted(file.resolve() for file in files if file.parent.name != "subagents")


def read_entries(path: Path) -> Iterator[Json]:
    """The lines of a session file that are JSON objects."""
    for line in path.read_bytes().split(b"\n"):
        try:
            entry = json.loads(line)
        except ValueError:
            continue
        if isinstance(entry, dict):
            yield entry


def write_entries(path: Path, entries: list[Json]) -> None:
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))


@dataclass
class Threadtrim:
    """The program under test. Its environment holds nothing but a scratch home folder."""

    binary: Path
    home: Path

    @classmethod
    @contextmanager
    def in_scratch_home(cls, binary: Path) -> Iterator[Self]:
        with tempfile.TemporaryDirectory(prefix="threadtrim-scorer-") as home:
            yield cls(binary.resolve(strict=True), Path(home))

    def run(self, *arguments: object) -> Json:
        """The JSON of a command. The only error that is returned and not raised is a budget out of reach."""
        command = [str(self.binary), *map(str, arguments), "--json"]
        done = subprocess.run(command, env={"HOME": str(self.home)}, capture_output=True, timeout=TIMEOUT_SECONDS)
        answer: Json = json.loads(done.stdout or "{}")
        if done.returncode and answer.get("error", {}).get("code") != "CANNOT_FIT":
            raise CannotScore(f"{' '.join(command)}: {answer.get('error') or done.stderr[-300:]!r}")
        return answer

    def show(self, session: Path) -> Json:
        return self.run("show", session, "--estimator", "model")

    def show_entries(self, entries: list[Json]) -> Json:
        path = self.home / "part.jsonl"
        write_entries(path, entries)
        return self.show(path)


def print_scores(score: Callable[[], Json]) -> int:
    """Prints the scores, and returns the exit status: 0, or 2 if there are none."""
    try:
        print(json.dumps(score(), indent=2))
    except (CannotScore, OSError, KeyError, TypeError, ValueError, subprocess.TimeoutExpired) as error:
        print(json.dumps({"error": f"could not score: {type(error).__name__}: {error}"}))
        return 2
    return 0
