"""Copilot CLI's scenario, which types `/trim` into the client on a pseudo-terminal."""

import fcntl
import os
import struct
import termios
import threading
import time
from contextlib import suppress

from judging.plugin.checks import check_compaction
from judging.plugin.world import Faulty, World, wait
from judging.report import CannotJudge


def trim(world: World) -> None:
    terminal, device = os.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 50, 150, 0, 0))

    def drain() -> None:
        with suppress(OSError), (world.home / "screen.txt").open("wb", buffering=0) as screen:
            while screen.write(os.read(terminal, 65536)):
                pass

    def enter(text: str) -> None:
        for keys in (text, "\r"):
            time.sleep(1)  # keys that come together are taken for a paste
            os.write(terminal, keys.encode())

    def replied() -> bool:
        newest = world.api.facts - world.api.sent[-1].facts if not world.api.script else set()
        return any(map(world.holding, newest))

    threading.Thread(target=drain, daemon=True).start()
    with world.start("copilot", "-i", world.turn(8), stdin=device, stdout=device, stderr=device):
        wait(replied, CannotJudge("the client did not finish the first turn"))
        enter(world.turn(10))
        wait(replied, CannotJudge("the client did not finish the second turn"))
        original = world.sessions()
        since = len(world.api.sent)
        enter("/trim")
        wait(lambda: world.sessions() - original, Faulty("/trim made no clone"))
        wait(lambda: world.holding('"session.resume"') - original, Faulty("the client did not switch to the clone"))
        world.verdict.expect(len(world.api.sent) == since and not world.api.summaries, "/trim called the model")
        enter(prompt := world.turn())
        wait(replied, Faulty("the client did not answer after /trim"))
    world.verdict.new_sessions = len(world.sessions() - original)
    world.verdict.expect(world.verdict.new_sessions == 1, "/trim made more than one clone")
    world.verdict.expect(not world.holding(prompt) & original, "the next prompt went to the original")
    check_compaction(world, since, (0.05, 0.9))
