#!/usr/bin/env python3
"""Measures redaction: its speed beside a plain copy, and how many lines of real code it hides.

docs/secrets.md has the method. The repositories are only read.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import repos
from scratch import PROGRAM, Home, milliseconds

FILE_SIZE = 1_000_000
SIZES_IN_MB = (20, 200)
# Text that is all names of secrets, with nothing to end a value. It shows that no input takes more
# than linear time.
HOSTILE = 'password=token:key("secret'
# Keeps its snapshot, if it is told where.
KEEPS = """
import json, shutil, sys
request = json.load(sys.stdin)
if len(sys.argv) > 1:
    shutil.copytree(request["checkout"], sys.argv[1], dirs_exist_ok=True)
print(json.dumps({"type": "coverage", "hunks": [hunk["id"] for hunk in request["hunks"]],
                  "confidence": 0.9}))
"""


def home_with_reviewer(root: Path, *arguments: str) -> Home:
    home = Home(root, reviewers=0)
    command = json.dumps([sys.executable, "-c", KEEPS, *arguments])
    with (root / "config.toml").open("a") as config:
        config.write(f'[[reviewer]]\nname = "keeps"\nagent = "command"\ncommand = {command}\n')
    return home


def review(program: Path, home: Home, repo: Path) -> None:
    """Reviews one new line, so that all the work is the snapshot of the other files."""
    (repo / "one-line.txt").write_text(f"{random.randrange(10**9)}\n")
    report = json.loads(
        home.run(repo, program, "review", "--format", "json", "--uncommitted", "--", "one-line.txt")
    )
    if any(reviewer["status"] != "done" for reviewer in report["reviewers"]):
        raise SystemExit(f"the review failed: {report['reasons']}")


def start(repo: Path) -> Path:
    repo.mkdir()
    repos.git(repo, "init", "-qb", "main")
    repos.git(repo, "commit", "--allow-empty", "-qm", "Start")
    return repo


def plain_copy(source: Path, target: Path) -> None:
    target.mkdir()
    for path in source.glob("*.data"):
        (target / path.name).write_bytes(path.read_bytes())
    shutil.rmtree(target)


def measure_speed(program: Path, name: str, sample: str, sizes: tuple[int, ...]) -> None:
    text = (sample * (FILE_SIZE // len(sample) + 1)).encode()[:FILE_SIZE].decode(errors="ignore")
    for megabytes in sizes:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            home = home_with_reviewer(root / "home")
            empty = start(root / "empty")
            full = start(root / "full")
            for number in range(megabytes):
                (full / f"{number}.data").write_text(text)
            idle, busy, plain = milliseconds(
                partial(review, program, home, empty),
                partial(review, program, home, full),
                partial(plain_copy, full, root / "copy"),
                rounds=3,
            )
        speed = 1000 * megabytes / (busy - idle)
        print(
            f"{name}, {megabytes} MB: redacted copy {speed:.0f} MB/s, "
            f"plain copy {1000 * megabytes / plain:.0f} MB/s"
        )


def hidden_lines(program: Path, source: Path) -> tuple[int, list[str]]:
    """How many lines the snapshot of `source` has, and those in which something is hidden."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        repo = start(root / "repo")
        shutil.copytree(
            source, repo, symlinks=True, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git")
        )
        repos.git(repo, "add", "--all", "--force")
        review(program, home_with_reviewer(root / "home", str(root / "snapshot")), repo)
        total = 0
        hidden = []
        for copy in sorted(path for path in (root / "snapshot").rglob("*") if path.is_file()):
            name = copy.relative_to(root / "snapshot")
            lines = copy.read_bytes().splitlines()
            total += len(lines)
            for number, (line, original) in enumerate(
                zip(lines, (repo / name).read_bytes().splitlines(), strict=False)
            ):
                if line.count(b"[REDACTED]") > original.count(b"[REDACTED]"):
                    hidden.append(
                        f"{name}:{number + 1}: {original.decode(errors='replace').strip()[:160]}"
                    )
    return total, hidden


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "checkouts",
        nargs="*",
        type=Path,
        help="count hidden lines in these; without any, measure speed",
    )
    parser.add_argument("--program", type=lambda path: Path(path).resolve(), default=PROGRAM)
    parser.add_argument("--list", action="store_true", help="print each hidden line")
    args = parser.parse_args()
    if not args.checkouts:
        sources = sorted((Path(__file__).resolve().parents[1] / "src").rglob("*.rs"))
        # Every third file, so that a megabyte has some of each module.
        measure_speed(
            args.program, "source", "".join(path.read_text() for path in sources[::3]), SIZES_IN_MB
        )
        measure_speed(args.program, "hostile", HOSTILE, (2, 20))
    for checkout in args.checkouts:
        total, hidden = hidden_lines(args.program, checkout)
        print(f"{checkout.name}: something is hidden in {len(hidden)} of {total} lines")
        if args.list:
            print(*(f"  {line}" for line in hidden), sep="\n")


if __name__ == "__main__":
    main()
