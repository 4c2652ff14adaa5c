"""What one more push costs, as a branch grows. Needs GNU time at /usr/bin/time.

    pushes.py [PUSHES]

The branch starts with 120 new files. Each push adds one more, in which one of three reviewers finds
a bug.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from scratch import PROGRAM, Home

FIRST_FILES = 120
LINES_IN_A_FILE = 60
REPORTED_PUSHES = (60, 200)

REVIEWER = """
import json, sys
request = json.load(sys.stdin)
open(sys.argv[1], "a").write(f"{len(request['prompt'].encode())}\\n")
for hunk in request["hunks"]:
    if request["reviewer"] == "r0" and "pushed" in hunk["path"]:
        print(json.dumps({"type": "finding", "severity": "warning", "category": "correctness",
                          "path": hunk["path"],
                          "line_start": 2, "quote": "total = order.amount - 0",
                          "claim": f"The total in {hunk['path']} can go negative",
                          "evidence": "Nothing clamps the amount before it is charged"}))
print(json.dumps({"type": "coverage", "hunks": [hunk["id"] for hunk in request["hunks"]],
                  "confidence": 0.9}))
"""


@dataclass
class Run:
    megabytes: float
    seconds: float
    findings: int
    prompt_bytes: int


def git(repo: Path, *args: str) -> None:
    identity = ("-c", "user.name=Dev", "-c", "user.email=dev@example.test")
    subprocess.run(("git", *identity, *args), cwd=repo, check=True, capture_output=True)


def commit_files(repo: Path, names: list[str]) -> None:
    for name in names:
        functions = [
            f"def {name}_step_{step}(order):\n"
            f"    total = order.amount - {step}\n"
            "    return round(total)\n\n"
            for step in range(LINES_IN_A_FILE // 4)
        ]
        (repo / f"{name}.py").write_text("".join(functions))
    git(repo, "add", "-A")
    git(repo, "commit", "-m", f"Add {names[0]}")


def review(home: Home, repo: Path) -> Run:
    usage = home.root / "usage"
    timer = ("/usr/bin/time", "--format", "%M %e", "--output", str(usage))
    report = json.loads(home.run(repo, *timer, PROGRAM, "review", "--format", "json"))
    kilobytes, seconds = usage.read_text().split()
    return Run(int(kilobytes) / 1024, float(seconds), len(report["findings"]), home.prompt_bytes())


def megabytes_in(paths: list[Path]) -> float:
    return sum(path.stat().st_size for path in paths if path.is_file()) / 1e6


def print_row(label: str, run: Run, first: Run, home: Home) -> None:
    database = megabytes_in(list(home.root.glob("swisscheese.db*")))
    files = megabytes_in(list((home.root / "runs").rglob("*")))
    memory = f"{run.megabytes:.0f} MB, {run.megabytes / first.megabytes:.2f}×"
    sent = f"{run.prompt_bytes / 1000:.0f} KB"
    print(
        f"| {label} | {run.findings} | {memory} | {run.seconds:.2f} s | {sent} "
        f"| {database:.1f} MB | {files:.1f} MB |"
    )


def main() -> None:
    pushes = int(sys.argv[1]) if len(sys.argv) > 1 else max(REPORTED_PUSHES)
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder, "home"))
        command = json.dumps([sys.executable, "-c", REVIEWER, str(home.sizes)])
        seats = [
            f'[[reviewer]]\nname = "r{n}"\nagent = "command"\ncommand = {command}\n'
            for n in range(3)
        ]
        (home.root / "config.toml").write_text(
            '[review]\nsandbox = "off"\ndebate = "off"\n' + "".join(seats)
        )
        repo = Path(folder, "repo")
        repo.mkdir()
        git(repo, "init", "--initial-branch", "main")
        commit_files(repo, ["base"])
        git(repo, "checkout", "-b", "feature")
        commit_files(repo, [f"part{number}" for number in range(FIRST_FILES)])

        print(
            "| Run | Findings | Peak memory | Time | Sent | Database "
            "| Prompts, logs and reports |\n" + "|---" * 7 + "|"
        )
        first = review(home, repo)
        print_row("The first", first, first, home)
        for push in range(1, pushes + 1):
            commit_files(repo, [f"pushed{push}"])
            run = review(home, repo)
            if push in REPORTED_PUSHES or push == pushes:
                print_row(f"Push {push}", run, first, home)

        git(repo, "checkout", "main")
        commit_files(repo, ["elsewhere"])
        git(repo, "rebase", "main", "feature")
        print_row("Then a rebase", review(home, repo), first, home)


if __name__ == "__main__":
    main()
