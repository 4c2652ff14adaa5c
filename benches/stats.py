"""How `stats` and the cockpit's first paint grow with the store. Needs pyte.

Each store is one real run of a hundred findings by three reviewers, copied under new ids, with a
third of them marked.
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from scratch import PROGRAM, Home, milliseconds
from terminal import Session

RAISES = """
import json, sys
request = json.load(sys.stdin)
for n in range(int(request["reviewer"][1:]), 100, 3):
    print(json.dumps({"type": "finding", "severity": "warning", "category": "correctness",
                      "path": "a.txt", "line_start": n + 1, "quote": f"marker {n};",
                      "claim": f"defect{n} at place{n}"}))
print(json.dumps({"type": "coverage", "hunks": [hunk["id"] for hunk in request["hunks"]]}))
"""


def fill(root: Path, repo: Path, findings: int) -> Home:
    home, command = Home(root), json.dumps([sys.executable, "-c", RAISES])
    seats = (
        f'[[reviewer]]\nname = "r{n}"\nagent = "command"\ncommand = {command}\n' for n in range(3)
    )
    (root / "bin/stty").symlink_to("/bin/stty")
    (root / "config.toml").write_text(
        '[review]\nsandbox = "off"\ndebate = "off"\n' + "".join(seats)
    )
    first = home.json(repo, "review")
    for number, finding in enumerate(first["findings"][::3]):
        home.json(repo, "mark", finding["id"], ("accept", "dismiss", "false-positive")[number % 3])
    db = sqlite3.connect(root / "swisscheese.db")

    def copy(table: str, where: str, **changed: str) -> None:
        columns = [column[1] for column in db.execute(f"PRAGMA table_info({table})")]
        values = ", ".join(changed.get(name, f'"{name}"') for name in columns)
        db.execute(f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {where}")

    own = f"run = '{first['run']}'"
    for n in range(2, findings // 100 + 1):
        run = f"'copy{n}'"
        copy("series", "id = 1", id=str(n), key=run)
        copy(
            "run",
            "number = 1",
            number=str(n),
            id=run,
            series=str(n),
            started_at=f"started_at - {n} * 20000000",
        )
        copy("annotation", "series = 1", seq=f"seq + {100 * n}", series=str(n))
        for table in ("task", "attempt", "seat"):
            copy(table, own, run=run)
        ids = {
            "id": f"id || {n}",
            "finding": f"finding || {n}",
            "marked_in": f"marked_in + {100 * n}",
        }
        copy("raw_finding", own, run=run, last_run=run, **ids)
    db.commit()
    db.close()
    return home


def first_paint(home: Home, repo: Path) -> float:
    session = Session(f"exec {PROGRAM}", repo, {**home.env, "TERM": "xterm-256color"})
    try:
        return session.wait_for("marker 3;", session.started)
    finally:
        session.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder, "repo")
        subprocess.run(["git", "init", "-q", repo], check=True)
        (repo / "a.txt").write_text("".join(f"marker {n};\n" for n in range(100)))
        homes = [fill(Path(folder, str(size)), repo, size) for size in (100, 10_000, 100_000)]
        counts = [home.json(repo, "stats")["panel"]["raised"] for home in homes]
        times = milliseconds(*(lambda home=home: home.json(repo, "stats") for home in homes))
        paints = zip(*([first_paint(home, repo) for home in homes] for _ in range(9)), strict=True)
        print("| Findings | stats, ms | First paint, ms |\n|---|---|---|")
        for count, time, paint in zip(counts, times, paints, strict=True):
            print(f"| {count:,} | {time:.0f} | {median(paint):.0f} |")


if __name__ == "__main__":
    main()
