#!/usr/bin/env python3
"""Times `d` and the steps through the commits, beside `git diff` of the same two commits.

The change has 300 files and 30 commits. Needs Linux and the Python package pyte.
"""

import argparse
import contextlib
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from time import perf_counter

from scratch import PROGRAM, Home
from terminal import Session

FILES = 300
COMMITS = 30
LINES = 200
# The author's second round edits this many of the files.
EDITED_AGAIN = 30

Samples = dict[str, list[float]]


class Repository:
    def __init__(self, folder: Path, env: dict[str, str]) -> None:
        self.folder, self.env = folder, env
        folder.mkdir()
        self.git("init", "-qb", "main")
        self.git("config", "user.name", "Dev")
        self.git("config", "user.email", "dev@example.test")

    def git(self, *args: str) -> str:
        return subprocess.run(
            ["git", *args],
            cwd=self.folder,
            env=self.env,
            check=True,
            capture_output=True,
            text=True,
        ).stdout.strip()

    def commit(self, message: str, files: range, lines: range) -> None:
        """Edits `lines` of `files`, which are written first if they are missing."""
        for file in files:
            path = self.folder / f"module_{file:03}.py"
            text = [f"value_{file}_{line} = compute({line})" for line in range(LINES)]
            if path.exists():
                text = path.read_text().splitlines()
            for line in lines:
                text[line] = f"value_{file}_{line} = edited({line}, {message!r})"
            path.write_text("\n".join(text) + "\n")
        self.git("add", "-A")
        self.git("commit", "-qm", message)

    def diff_ms(self, before: str, after: str) -> float:
        started = perf_counter()
        self.git("diff", before, after)
        return (perf_counter() - started) * 1e3


def open_cockpit(program: Path, repo: Repository) -> Session:
    session = Session(f"exec {program} --no-review feature", repo.folder, repo.env)
    session.wait_for(f"{FILES} files", session.started)
    return session


def measure(program: Path, work: Path, ours: Samples, theirs: Samples) -> None:
    env = Home(work / "home", reviewers=0).env | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
    (work / "home/bin/stty").symlink_to("/bin/stty")
    repo = Repository(work / "repo", env)
    repo.commit("Start", range(FILES), range(0))
    repo.git("checkout", "-qb", "feature")
    for number in range(COMMITS - 1):
        repo.commit(f"Step {number}", range(number, FILES, COMMITS - 1), range(20, 180, 16))
    looked_at = repo.git("rev-parse", "HEAD")
    session = open_cockpit(program, repo)
    session.settle()
    session.send(b"q")
    # The terminal reports an error once the program has left it.
    with contextlib.suppress(OSError):
        session.settle()
    session.close()

    repo.git("checkout", "-q", "main")
    repo.commit("Upstream", range(0, FILES, 10), range(195, 196))
    repo.git("checkout", "-q", "feature")
    repo.git("rebase", "-q", "main")
    repo.commit("Second round", range(EDITED_AGAIN), range(5, 6))
    commits = repo.git("rev-list", "--reverse", "main..feature").split()

    session = open_cockpit(program, repo)

    def time(name: str, key: bytes, text: str, before: str, after: str) -> None:
        session.settle()
        ours[name].append(session.wait_for(text, session.send(key)))
        theirs[name].append(repo.diff_ms(before, after))

    try:
        # The diff since the last look is read ahead, and this row says that it is there.
        ready = session.wait_for("changed, new base", session.started)
        ours["From the start until `d` is ready"].append(ready)
        theirs["From the start until `d` is ready"].append(repo.diff_ms(looked_at, "feature"))
        time("`d`, after a rebase", b"d", "revision 1 → 2", looked_at, "feature")
        for index, commit in enumerate(commits[:5]):
            time("`)`", b")", f"commit {index + 1}/{COMMITS}", f"{commit}^", commit)
        for index in (12, 18, 24):
            session.send(f":commits {index + 1}".encode())
            shown, commit = f"commit {index + 1}/{COMMITS}", commits[index]
            time("`:commits N`, not read ahead", b"\r", shown, f"{commit}^", commit)
    finally:
        session.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--program", type=Path, default=PROGRAM, help="the build to measure")
    args = parser.parse_args()
    ours: Samples = defaultdict(list)
    theirs: Samples = defaultdict(list)
    for _ in range(args.runs):
        with tempfile.TemporaryDirectory() as folder:
            measure(args.program.resolve(), Path(folder), ours, theirs)

    print("| Key | Until it is on screen, ms | `git diff`, ms | Ratio |")
    print("| --- | --- | --- | --- |")
    for name, times in ours.items():
        own, git = median(times), median(theirs[name])
        print(f"| {name} | {own:.1f} | {git:.1f} | {own / git:.2f} |")
    print(f"\nLoad average at the end: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
