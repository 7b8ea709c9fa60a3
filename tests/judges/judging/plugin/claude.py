"""Claude Code's scenarios, in which the plugin takes the place of the client's compaction."""

import json
import subprocess
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from judging.claude_log import Transcript, entry_prompts
from judging.clients import claude_project, stage_claude_session
from judging.content import Json, json_lines
from judging.plugin.checks import check_compaction, check_history
from judging.plugin.script import SUMMARY, Step, call
from judging.plugin.world import PICTURE, SKILL_FACT, TIMEOUT_SECONDS, Faulty, World, wait
from judging.report import CannotJudge


class Claude:
    """One headless run of the client, over any number of turns."""

    def __init__(self, world: World, process: subprocess.Popen[str]) -> None:
        self.world = world
        self.process = process
        self.session = ""

    def type(self, content: str | list[Json]) -> None:
        line = {"type": "user", "message": {"role": "user", "content": content}}
        print(json.dumps(line), file=self.process.stdin, flush=True)

    def interject(self) -> None:
        """Types a prompt while the model works. The client hides it from the messages that a mod is given."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        self.type(self.world.prompt("Also"))
        wait(lambda: self._has_queued_since(now), CannotJudge("the client did not queue a prompt"))

    def _has_queued_since(self, timestamp: str) -> bool:
        """With the mod installed, the client logs that it queued a prompt, but not the prompt's text."""
        entries = (entry for log in self.world.sessions() for entry in json_lines(log.read_text(errors="replace")))
        return any(entry.get("operation") == "enqueue" and entry["timestamp"] >= timestamp for entry in entries)

    def say(self, content: str | list[Json], asides: int = 0) -> int:
        """Plays a turn, with a further prompt during each of its first steps. Returns its first request's position."""
        since = len(self.world.api.sent)
        script = self.world.api.script
        script[:asides] = [step._replace(meanwhile=self.interject) for step in script[:asides]]
        self.type(content)
        watchdog = threading.Timer(TIMEOUT_SECONDS, self.process.kill)
        watchdog.start()
        events = (event for line in self.process.stdout or () for event in json_lines(line))
        result: Json = next((e for e in events if e.get("type") == "result"), {"is_error": True, "result": "no answer"})
        watchdog.cancel()
        if result.get("is_error"):
            blame = Faulty if self.world.api.sent else CannotJudge
            raise blame(f"the client failed: {str(result.get('result') or result.get('errors'))[:300]}")
        self.session = result["session_id"]
        return since

    def work(self) -> None:
        """Four turns with thinking, a picture, a skill and a prompt typed in mid-turn, well below the threshold."""
        picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PICTURE}}
        self.say(self.world.turn(2))
        self.world.has_picture = True
        self.say([picture, {"type": "text", "text": self.world.turn(2)}])
        self.say(self.world.turn(2, Step([call("Skill", skill="stock")], [SKILL_FACT])))
        self.say(self.world.turn(3), asides=1)

    def compact(self) -> int:
        self.say("/compact")
        return self.say(self.world.turn())


@contextmanager
def claude(world: World, *arguments: str) -> Iterator[Claude]:
    window = () if world.options.session else ("--autocompact", "100000")
    streams = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
    with world.start("claude", "-p", *streams, "--permission-mode", "default", *window, *arguments) as process:
        yield Claude(world, process)
        process.communicate("", timeout=TIMEOUT_SECONDS)  # lets it finish the log


def check_in_place(world: World) -> None:
    world.verdict.new_sessions = len(world.sessions()) - 1
    world.verdict.expect(not world.api.summaries, "the client asked for a summary")
    world.verdict.expect(not world.verdict.new_sessions, "a new session appeared")


def manual(world: World) -> None:
    arguments: list[str] = []
    if source := world.options.session:
        project = claude_project(world.home / ".claude", world.project)
        arguments = ["--resume", stage_claude_session(source, project), "--model", "claude-opus-4-7"]
    with claude(world, *arguments) as client:
        if source:  # its prompts are those of the file that the client sends before any compaction
            client.say(world.turn())
            logged = Counter(entry_prompts(Transcript(source).entries.values()))
            world.api.prompts[:0] = [p.text for p in world.api.sent[-1].parts if p.role == "user" and logged[p.text]]
            client.say(world.turn())
        else:
            client.work()
        check_compaction(world, client.compact())
    check_in_place(world)


def overflow(client: Claude) -> None:
    after = check_compaction(client.world, client.say(client.world.turn(30), asides=29))
    newest = [part.kind for part in after.parts if part.role == "assistant"][-1:]
    client.world.verdict.expect(newest == ["tool_use"], "the turn does not go on from its newest call")
    client.world.verdict.expect(not client.world.api.script, "the turn did not run to its end")


def refuse(client: Claude) -> None:
    """The mock refuses at once, so that the newest prompt is usually not in the log yet."""
    after = check_compaction(client.world, client.say(client.world.turn(0, Step([]))))
    client.world.verdict.expect(after.prompts[-1] in after.parts[-1].text, "the retry ends without the newest prompt")


def once(compaction: Callable[[Claude], None], world: World) -> None:
    with claude(world) as client:
        client.work()
        compaction(client)
    check_in_place(world)


def check_resumed(world: World, session: str, label: str) -> None:
    count = len(world.verdict.problems)
    last = world.api.sent[-1]
    with claude(world, "--resume", session) as client:
        sent = world.api.sent[client.say(world.turn())]
    check_history(world, sent)
    world.verdict.expect(len(sent.text) < 1.2 * len(last.text), "more is sent than before; a compaction was undone")
    world.verdict.problems[count:] = [f"{label}: {problem}" for problem in world.verdict.problems[count:]]


def thrice(world: World) -> None:
    with claude(world) as client:
        client.work()
        check_compaction(world, client.compact())
        overflow(client)
        client.say(world.turn(3))
        refuse(client)
    check_resumed(world, client.session, "resume")
    check_in_place(world)
    world.threadtrim("check", client.session, fatal=False)
    turns = world.threadtrim("show", client.session)["turns"]
    shown = [turn["prompt"] for turn in turns if not turn["prompt"].startswith("/compact")]
    typed = [p for p in world.api.prompts if p.startswith("Task") or p in shown]  # an aside need not open a turn
    world.verdict.expect(shown == typed, f"`show` has {len(shown)} turns, not the {len(typed)} typed")
    live = {turn["prompt"] for turn in turns if turn["inContext"]}
    world.verdict.expect(set(typed) <= live, "`show` takes a kept prompt to be out of context")
    check_resumed(world, world.threadtrim("clone", client.session)["session"]["sessionId"], "clone")


def check_own_summary(client: Claude, occasion: str) -> None:
    api = client.world.api
    count = client.world.api.summaries
    client.say(client.world.turn(1))
    client.say(client.world.turn(1))
    summarised = SUMMARY in api.sent[client.compact()].text and api.summaries > count
    client.world.verdict.expect(summarised, f"the client's own summary did not run when Threadtrim {occasion}")


def fallback(world: World) -> None:
    with claude(world) as client:
        for occasion, script in {"failed": "exit 1", "printed nonsense": "echo nonsense", "was gone": None}.items():
            world.binary.unlink()
            if script:
                world.binary.write_text(f"#!/bin/sh\n{script}\n")
                world.binary.chmod(0o755)
            check_own_summary(client, occasion)
