"""Codex's scenario, in which the plugin adds a digest after the client's own summary."""

import re
import subprocess

from judging.content import UUID
from judging.plugin.checks import check_compaction
from judging.plugin.script import FACT, MARK, SUMMARY
from judging.plugin.world import TIMEOUT_SECONDS, Faulty, World
from judging.report import CannotJudge


def restore(world: World) -> None:
    def say(prompt: str) -> int:
        since = len(world.api.sent)
        # The flag stands in for the user's answer to "Hooks need review".
        arguments = ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", *thread, prompt]
        with world.start("codex", *arguments, stderr=subprocess.STDOUT) as process:
            output, _ = process.communicate("", timeout=TIMEOUT_SECONDS)
        if process.returncode:
            raise (Faulty if world.api.sent else CannotJudge)(f"the client failed: {output[-300:]}")
        return since

    thread: list[str] = []
    say(world.turn(3))
    thread += ["resume", re.findall(UUID, min(world.sessions()).name)[0]]
    if not world.api.sent[-1].facts <= set(FACT.findall(world.api.sent[-1].text)):
        raise CannotJudge(f"the client could not read a file: {world.api.sent[-1].parts[-1].text[:300]}")
    for count in (1, 2):
        check_compaction(world, say(world.turn(30)), (0.05, 0.75))
        for sent in (world.api.sent[world.api.shrunk[-1]], world.api.sent[say(world.turn())]):
            marked = [at for at, part in enumerate(sent.parts) if MARK.search(part.text)]
            summary = [at for at, part in enumerate(sent.parts) if SUMMARY in part.text]
            world.verdict.expect(len(marked) == 1, f"{len(marked)} digests are sent, not one")
            world.verdict.expect(summary[:1] < marked[:1] and summary, "no digest follows the client's summary")
        world.verdict.expect(world.api.summaries == count, "the client compacted more or less often than was due")
    world.verdict.new_sessions = len(world.sessions()) - 1
