#!/usr/bin/env python3
"""Measures the cockpit beside delta, less and lazygit in one run, and prints Markdown tables.

Needs Linux, the Python package pyte, and those three programs on PATH. docs/speed.md has the
method.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import repos
from terminal import Session

ROOT = Path(__file__).resolve().parents[1]
OURS = "swisscheese"
WORK_TREE = "swisscheese, work tree"
# Each program's command, and its key for one line down.
PROGRAMS = {
    OURS: ("exec swisscheese $TARGET", b"j"),
    WORK_TREE: ("exec swisscheese", b"j"),
    "delta": ("git diff --cached | delta --paging always", b"j"),
    "less": ("git diff --cached --color | less -R", b"j"),
    "lazygit": ("exec lazygit", b"J"),
}
FLOOD = f"""[review]
parallel = 1
[[reviewer]]
name = "flood"
agent = "command"
command = {json.dumps([sys.executable, str(ROOT / "benches/flood.py")])}
"""

Samples = dict[str, list[float]]


def cursor_row(rows: list[str]) -> list[str]:
    """The start of the diff's row that has the cursor. Findings never change it; a key does."""
    return [found[0] for row in rows[3:] if (found := re.search(r"(?<=│).▸.{60}", row))]


def measure(
    name: str, repo: Path, work: Path, samples: Samples, *, config: str = "", jump: bool = False
) -> None:
    """Adds the figures of one start to `samples`."""
    home = Path(tempfile.mkdtemp(dir=work))
    (home / "config.toml").write_text(config)
    (home / "lazygit.yml").write_text("disableStartupPopups: true\ngit:\n  autoFetch: false\n")
    # Only the measured programs are on PATH, so no agent CLI can be found.
    env = {
        "PATH": str(work / "bin"),
        "HOME": str(home),
        "SWISSCHEESE_HOME": str(home),
        "LANG": "C.UTF-8",
    }
    env |= {
        "TERM": "xterm-256color",
        "COLORTERM": "truecolor",
        "LG_CONFIG_FILE": str(home / "lazygit.yml"),
    }
    env["TARGET"] = "--uncommitted" if repo.name == "awkward" else "--staged"
    command, key = PROGRAMS[name]
    session = Session(command, repo, env)
    try:
        samples["paint"].append(session.wait_for(repos.FIRST, session.started))
        is_ours = name in (OURS, WORK_TREE)
        if is_ours:
            # A pager scrolls at once, so the cursor is first taken to where each key scrolls too.
            session.send(key * 50)
        if config:
            session.wait_for("Doubtful", session.started)
        else:
            session.settle()
        samples["key"] += session.key_times(
            key, 60 if config else 30, cursor_row if is_ours else tuple
        )
        if jump:
            samples["jump"].append(session.wait_for(repos.LAST, session.send(b"G")))
        if not config:
            session.settle()
            before = session.processor_ms()
            session.listen(1, 1)
            samples["idle"].append(session.processor_ms() - before)
        samples["memory"].append(session.peak_kb / 1024)
    finally:
        session.close()


def whole_review(repo: Path, work: Path) -> float:
    """Milliseconds until the cockpit has loaded and stored everything, and `rules` has finished."""
    env = {
        "PATH": str(work / "bin"),
        "SWISSCHEESE_HOME": tempfile.mkdtemp(dir=work),
        "TERM": "xterm-256color",
    }
    session = Session("exec swisscheese --staged", repo, env)
    try:
        return session.wait_for("✓ rules", session.started)
    finally:
        session.close()


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def summary(samples: Samples) -> list[str]:
    def median(figure: str, digits: int) -> str:
        return f"{statistics.median(samples[figure]):.{digits}f}" if samples[figure] else ""

    p95 = f"{statistics.quantiles(samples['key'], n=20)[-1]:.1f}" if len(samples["key"]) > 1 else ""
    return [median("paint", 0), p95, median("jump", 0), median("memory", 0), median("idle", 1)]


def compare(
    title: str, repo: Path, work: Path, runs: int, names: list[str], *, is_large: bool
) -> None:
    """The programs take turns, so that a busy moment on the machine hits them alike."""
    results: dict[str, Samples] = defaultdict(lambda: defaultdict(list))
    for run in range(runs):
        for name in names:
            # lazygit cannot jump to the end of a diff, and delta is too slow to do it every time.
            jump = is_large and name != "lazygit" and (name != "delta" or run == 0)
            measure(name, repo, work, results[name], jump=jump)
        if is_large and run < 2:
            measure(OURS, repo, work, results[f"{OURS}, 200 findings a second"], config=FLOOD)
    if is_large and "delta" in results:
        results["delta"]["memory"] = results["delta"]["memory"][:1]
    for name, samples in results.items():
        row(title, name, *summary(samples))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument(
        "--real", nargs=3, metavar=("REPOSITORY", "BASE", "HEAD"), help="also measure a real diff"
    )
    parser.add_argument("--program", type=Path, help="measure this build, and do not make one")
    args = parser.parse_args()
    needed = ("git", "sh", "bash", "stty", "delta", "less", "lazygit")
    tools = {name: Path(found) for name in needed if (found := shutil.which(name))}
    if missing := [name for name in needed if name not in tools]:
        sys.exit(f"put these on PATH: {', '.join(missing)}")
    program = args.program
    if program is None:
        subprocess.run(["cargo", "build", "--release", "--locked", "--quiet"], cwd=ROOT, check=True)
        program = ROOT / "target/release/swisscheese"
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        (work / "bin").mkdir()
        for name, path in (tools | {OURS: program.resolve()}).items():
            (work / "bin" / name).symlink_to(path)
        small, tenth, large = (
            repos.generated(work / str(count), count) for count in (6, 170, 1700)
        )
        row(
            "Diff",
            "Program",
            "First paint, ms",
            "Key p95, ms",
            "Jump to end, ms",
            "Peak MB",
            "Idle CPU, ms/s",
        )
        row(*["---"] * 7)
        compare("6 files", small, work, args.runs, list(PROGRAMS), is_large=False)
        compare(
            "6 files and awkward ones",
            repos.awkward(work / "awkward"),
            work,
            args.runs,
            [OURS],
            is_large=False,
        )
        compare("170 files", tenth, work, args.runs, [OURS], is_large=False)
        compare("1,700 files", large, work, args.runs, list(PROGRAMS), is_large=True)
        if args.real:
            real = repos.real(work / "real", Path(args.real[0]), *args.real[1:])
            compare("real", real, work, args.runs, list(PROGRAMS), is_large=True)
        times = [
            statistics.median(whole_review(repo, work) for _ in range(args.runs))
            for repo in (tenth, large)
        ]
        print(
            "\nLoaded, stored and checked by rules: "
            f"170 files {times[0]:.0f} ms, 1,700 files {times[1]:.0f} ms."
        )
        print(f"Load average at the end: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
