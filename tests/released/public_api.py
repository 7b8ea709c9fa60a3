#!/usr/bin/env python3
"""List the library's public items, or check that those of a release are all still there.

Run it in the checkout. It builds the library if need be. Each line is a path and a digest of its signature or type,
so an item that was renamed, removed or retyped goes missing. Exit status: 1 if one does.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# The compiler implements these by itself, and nobody relies on them.
IGNORED_TRAITS = ("Freeze", "RefUnwindSafe", "Unpin", "UnsafeUnpin", "UnwindSafe")


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], stdout=subprocess.PIPE, text=True, check=True).stdout


def dependency_flags() -> list[str]:
    """The flags that give rustdoc our features and the built dependencies. `cargo doc` would check them all again."""
    libraries: dict[str, str] = {}
    for line in cargo("build", "--lib", "--message-format=json").splitlines():
        message = json.loads(line)
        if message["reason"] == "compiler-artifact" and "custom-build" not in message["target"]["kind"]:
            libraries[message["package_id"]] = message["filenames"][0]
    resolved = json.loads(cargo("metadata", "--format-version=1", "--filter-platform=host-tuple"))["resolve"]
    root = next(node for node in resolved["nodes"] if node["id"] == resolved["root"])
    files = {dep["name"]: libraries[dep["pkg"]] for dep in root["deps"] if dep["pkg"] in libraries}
    folder = Path(next(iter(files.values()))).parent
    return [
        f"-Ldependency={folder}",
        *(f"--extern={name}={file}" for name, file in files.items()),
        *(f'--cfg=feature="{name}"' for name in root["features"]),
    ]


def rustdoc_json() -> Json:
    # JSON output is unstable, and RUSTC_BOOTSTRAP unlocks it. The rest is what Cargo would set.
    environment = os.environ | {"RUSTC_BOOTSTRAP": "1", "CARGO_MANIFEST_DIR": str(Path.cwd())}
    environment |= {f"CARGO_PKG_{key}": "0" for key in ("NAME", "VERSION", "DESCRIPTION", "AUTHORS", "REPOSITORY")}
    command = ["rustdoc", "src/lib.rs", "--crate-name=threadtrim", "--edition=2024", "--cap-lints=allow"]
    command += ["-Zunstable-options", "--output-format=json", *dependency_flags()]
    with tempfile.TemporaryDirectory() as out:
        subprocess.run([*command, "-o", out], env=environment, check=True)
        crate: Json = json.loads(Path(out, "threadtrim.json").read_text())
        return crate


def shape(value: object) -> object:
    """A type without what a refactor may change: ids, and the modules on the way to a name."""
    if isinstance(value, dict):
        return {
            key: item.split("::")[-1] if key == "path" else shape(item) for key, item in value.items() if key != "id"
        }
    return [shape(item) for item in value] if isinstance(value, list) else value


def describe(path: str, kind: str, inner: Json) -> str:
    """The line of one item. That of a function or a field ends in a digest of its types."""
    types: object
    if kind == "function":
        types = [[argument for _, argument in inner["sig"]["inputs"]], inner["sig"]["output"]]
    elif kind == "struct_field":
        types = inner
    else:
        return f"{path} {kind}"
    digest = hashlib.sha256(json.dumps(shape(types)).encode()).hexdigest()
    return f"{path} {kind} {digest[:6]}"


def members(inner: Json) -> list[int | None]:
    """The ids of what a module, a struct, an enum or a variant holds."""
    found = [*inner.get("items", []), *inner.get("variants", []), *inner.get("impls", [])]
    if isinstance(inner.get("kind"), dict):
        fields = next(iter(inner["kind"].values()))
        found += fields["fields"] if isinstance(fields, dict) else fields
    return found


def items(index: Json, item_id: int | None, parent: str, alias: str | None = None) -> Iterator[str]:
    """The lines of an item and of everything in it."""
    item = index.get(str(item_id))
    if not item:
        return
    kind, inner = next(iter(item["inner"].items()))
    if kind == "use":
        yield from items(index, inner["id"], parent, inner["name"])
    elif kind == "impl" and inner["trait"]:
        trait = inner["trait"]["path"].split("::")[-1]
        if not inner["blanket_impl"] and not inner["is_negative"] and trait not in IGNORED_TRAITS:
            yield f"{parent} is {trait}"
    elif kind == "impl":
        for member in inner["items"]:
            yield from items(index, member, parent)
    else:
        path = f"{parent}::{alias or item['name']}".lstrip(":")
        yield describe(path, kind, inner)
        if kind in ("module", "struct", "enum", "variant"):
            for member in members(inner):
                yield from items(index, member, path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="LISTING")
    options = parser.parse_args()
    crate = rustdoc_json()
    present = sorted(set(items(crate["index"], crate["root"], "")))
    if not options.against:
        print("\n".join(present))
        return 0
    promised = options.against.read_text().splitlines()
    missing = sorted(set(promised) - set(present))
    for line in missing:
        print(f"missing: {line}")
    print(f"{len(promised) - len(missing)} of {len(promised)} released items stand")
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
