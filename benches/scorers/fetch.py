#!/usr/bin/env python3
"""Download the public sessions that `sessions.csv` lists into a folder outside the checkout.

The files are their authors' work, under the licences that the list names. A file that is already there is left alone.
Exit status: 0 if every file is there, 1 otherwise.
"""

import argparse
import csv
import sys
import urllib.request
from http.client import HTTPException
from pathlib import Path

LIST = Path(__file__).resolve().with_name("sessions.csv")
CHECKOUT = LIST.parents[2]


def download(url: str, target: Path) -> None:
    with urllib.request.urlopen(url, timeout=60) as response:
        content = response.read()
    target.parent.mkdir(parents=True, exist_ok=True)
    # An interrupted run must not leave half a file that the next one takes for whole.
    unfinished = target.with_suffix(".part")
    unfinished.write_bytes(content)
    unfinished.replace(target)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--base-url", default="https://raw.githubusercontent.com", help="serves REPOSITORY/COMMIT/PATH")
    options = parser.parse_args()
    if options.folder.resolve().is_relative_to(CHECKOUT):
        parser.error("other people's sessions stay out of this repository, so choose a folder outside it")
    sessions = list(csv.DictReader(LIST.read_text().splitlines()))
    failures = 0
    for session in sessions:
        url = "/".join([options.base_url, session["repository"], session["commit"], session["path"]])
        owner_and_name = session["repository"].replace("/", "--")
        target = options.folder / session["set"] / "public" / session["store"] / owner_and_name / session["file"]
        try:
            if not target.exists():
                download(url, target)
        except (OSError, HTTPException) as error:
            print(f"could not fetch {url}: {error}", file=sys.stderr)
            failures += 1
    print(f"{len(sessions) - failures} of {len(sessions)} sessions are in {options.folder}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
