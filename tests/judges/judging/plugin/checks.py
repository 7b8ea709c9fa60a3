"""What must hold for a request that follows a compaction, in any client."""

import base64
import json
import re
from collections import Counter
from pathlib import Path

from judging.api_rules import api_problems
from judging.claude_log import CLOSER, FILLER
from judging.content import Json
from judging.plugin.script import FACT, MARK, Sent
from judging.plugin.world import PICTURE, Faulty, World

# The share of the conversation's bytes, typed prompts aside, that a compaction should leave.
A_THIRD = (0.1, 0.5)
LEAST_PASTE_CHARS = 1000
ANY_FILLER = re.compile(rf"\[No reply yet|{FILLER.pattern}|{CLOSER.pattern}")


def check_history(world: World, sent: Sent) -> Json:
    """What holds for every slimmed history: the prompts stay, and what went can be read back."""
    expect = world.verdict.expect
    cursor = 0
    typed = MARK.sub("", "\n".join(part.text for part in sent.parts if part.role in ("user", "system")))
    pasted: list[str] = []  # lines of a real session's long prompts that may have gone to cut files
    for prompt in sent.prompts:
        if world.options.session and prompt not in typed and len(prompt) > LEAST_PASTE_CHARS:
            pasted += [line.strip() for line in prompt.split("\n") if line.strip() not in typed]
            prompt = next((line for line in prompt.split("\n") if line.strip() and line in typed[cursor:]), "")
        found = typed.find(prompt, cursor)
        expect(found >= 0, f"a typed prompt is missing or out of order: {prompt[:60]!r}")
        expect(world.options.session or typed.count(prompt) < 2, f"a typed prompt is sent twice: {prompt[:60]!r}")
        cursor = found + len(prompt) if found >= 0 else cursor
    if "messages" in sent.body:
        for problem in api_problems(sent.body["messages"]):
            expect(False, f"the API would refuse this: {problem}")

    marks = set(MARK.findall(sent.text))
    facts = Counter(FACT.findall(MARK.sub("", sent.text)))
    whole = json.dumps(sent.body).replace("~/", f"{world.home}/")
    paths = re.findall(rf"{re.escape(str(world.home))}/[\w./-]*\w", whole)
    folders = {f for p in map(Path, set(paths)) for f in (p, p.parent) if f.is_dir() and any(f.glob("[0-9]*.txt"))}
    expect(marks, "the history has no marks")
    expect(len(folders) == 1, f"the history names {len(folders)} folders of cut files, not one")
    files = {path: path.read_bytes() for folder in folders for path in folder.iterdir() if path.is_file()}
    missing = sorted(marks - {path.stem for path in files if files[path]}, key=int)  # N.txt, or a picture
    expect(not missing, f"marks without a file: {', '.join(missing[:10])}")
    saved = b"\n".join(files.values())
    expect(all(line.encode() in saved for line in pasted), "lines of a prompt are neither sent nor in a cut file")
    lost = sent.facts - {*facts, *FACT.findall(saved.decode(errors="replace"))}
    expect(not lost, f"{len(lost)} passages are neither sent nor in a cut file, such as {min(lost, default='')}")
    expect(max(facts.values(), default=0) < 2, "passages pile up: some are sent twice")
    if world.has_picture:
        expect(PICTURE in whole or base64.b64decode(PICTURE) in saved, "the user's picture is neither sent nor saved")
    return {"prompts": len(sent.prompts), "marks": len(marks), "cut_files": len(files)}


def check_compaction(world: World, since: int, bounds: tuple[float, float] = A_THIRD) -> Sent:
    """Judges the first request, from position `since` on, in which the conversation shrank."""
    expect = world.verdict.expect
    shrunk = [at for at in world.api.shrunk if at >= since]
    if not shrunk:
        raise Faulty("the conversation did not become smaller")
    expect(len(shrunk) == 1, f"{len(shrunk)} compactions where one was due")
    before, after = world.api.sent[shrunk[0] - 1 : shrunk[0] + 1]
    typed = sum(map(len, before.prompts))
    share = round((len(after.text) - typed) / (len(before.text) - typed), 2)
    expect(bounds[0] <= share <= bounds[1], f"the share of the conversation left is {share}, outside {bounds}")
    expect(not any("thinking" in part.kind for part in after.parts), "thinking is sent after the history changed")
    for filler in Counter(p.text for p in after.parts if ANY_FILLER.match(p.text)) - Counter(
        p.text for p in before.parts
    ):
        expect(False, f"filler is sent: {filler[:60]!r}")
    expect(after.parts[-1].role != "assistant", f"the request ends with a reply: {after.parts[-1].text[:60]!r}")
    sizes = {"bytes_before": len(before.text), "bytes_after": len(after.text), "share": share}
    world.verdict.compactions.append(sizes | check_history(world, after))
    return after
