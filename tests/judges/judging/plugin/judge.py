"""Install Threadtrim's plugin into a real client, and judge what the client then sends.

Each scenario has a scratch home folder, an empty environment and a scripted mock
API on loopback that reports a token for every four bytes of a request. All run in
a private network namespace where the system allows one. BINARY is placed on the
scratch PATH as `threadtrim`, beside the client; the plugin must call that file.

  claude:  manual, mid-turn, too-long, thrice, fallback, remove
  codex:   restore, remove
  copilot: trim, remove

The invented files, replies and skill carry numbered facts. After a compaction each
must be sent once or lie in a cut file, and so must the user's picture.

Needs Linux and, on first use, npm.
Prints one JSON object. Exit status: 0 sound, 1 faulty, 2 could not judge.
"""

import argparse
import json
import tempfile
import time
import tomllib
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from judging.clients import PACKAGES, installed_client
from judging.content import Json
from judging.network import isolate_network
from judging.plugin.claude import check_own_summary, claude, fallback, manual, once, overflow, refuse, thrice
from judging.plugin.codex import restore
from judging.plugin.copilot import trim
from judging.plugin.script import ScriptedApi
from judging.plugin.world import Faulty, Verdict, World
from judging.report import print_report


def live_settings(world: World) -> object:
    """The settings, without the empty tables and switched-off plugins that the clients leave."""

    def prune(value: object, key: str = "") -> object:
        if not isinstance(value, dict):
            return value
        pruned = {k: prune(v, k) for k, v in value.items()}
        return {k: v for k, v in pruned.items() if v != {} and (key, v) != ("enabledPlugins", False)}

    return prune((tomllib.loads if world.client == "codex" else json.loads)(world.settings.read_text()))


def remove(world: World) -> None:
    before = live_settings(world)
    absent = world.threadtrim("plugin", "status")
    world.threadtrim("plugin", "install", world.client)
    world.verdict.expect(world.threadtrim("plugin", "status") != absent, "`plugin status` does not notice the plugin")
    world.threadtrim("plugin", "remove", world.client)
    world.verdict.expect(live_settings(world) == before, f"the settings are not as before: {live_settings(world)}")
    if world.client == "claude":
        with claude(world) as client:
            check_own_summary(client, "was removed")


SCENARIOS: dict[str, dict[str, Callable[[World], None]]] = {
    "claude": {
        "manual": manual,
        "mid-turn": partial(once, overflow),
        "too-long": partial(once, refuse),
        "thrice": thrice,
        "fallback": fallback,
        "remove": remove,
    },
    "codex": {"restore": restore, "remove": remove},
    "copilot": {"trim": trim, "remove": remove},
}


def play(name: str, options: argparse.Namespace) -> Verdict:
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="plugin-judge-") as scratch:
        home = (options.keep / f"{options.client}-{name}" if options.keep else Path(scratch, "dev")).resolve()
        home.mkdir(parents=True)
        with ScriptedApi(home / "requests.jsonl") as api:
            world = World(home, api, options)
            try:
                if name != "remove":
                    world.threadtrim("plugin", "install", options.client)
                SCENARIOS[options.client][name](world)
            except Faulty as fault:
                world.verdict.problems.append(str(fault))
    if api.failure:
        raise api.failure
    seconds = round(time.monotonic() - started, 1)
    return replace(world.verdict, ok=not world.verdict.problems, summaries=api.summaries, seconds=seconds)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, metavar="BINARY")
    parser.add_argument("--client", required=True, choices=sorted(SCENARIOS))
    parser.add_argument("--scenario", metavar="NAME", help="run only this one")
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="varies the invented conversation")
    parser.add_argument("--session", type=Path, metavar="FILE", help="run only `manual`, from this Claude Code session")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each home folder here, with its requests.jsonl")
    options = parser.parse_args()
    if options.session and (options.client, options.scenario or "manual") != ("claude", "manual"):
        parser.error("--session is for Claude Code's scenario `manual`")
    options.scenario = "manual" if options.session else options.scenario
    if options.scenario not in (None, *SCENARIOS[options.client]):
        parser.error(f"the scenarios of {options.client} are {', '.join(SCENARIOS[options.client])}")
    return options


def report(options: argparse.Namespace) -> Json:
    version = PACKAGES[options.client].version
    options.program = installed_client(options.client, version)
    is_isolated = isolate_network()
    names = [options.scenario] if options.scenario else list(SCENARIOS[options.client])
    verdicts = {name: play(name, options) for name in names}
    return {
        "ok": all(verdict.ok for verdict in verdicts.values()),
        "client": options.client,
        "client_version": version,
        "network_isolated": is_isolated,
        "scenarios": {name: asdict(verdict) for name, verdict in verdicts.items()},
    }


def main() -> int:
    return print_report(partial(report, parse_arguments()))
