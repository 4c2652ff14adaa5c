"""How often a commit to other files ends a cached result, by changing a definition that it uses.

    definitions.py REPO [CHANGES]

Each change is a real commit of 2 to 15 files. It is reviewed, and then rebased onto each of the
commits that followed it, up to ten, for as long as they leave its own files alone.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from scratch import Home

MAX_REBASES = 10
SOURCE = (".py", ".go", ".rs", ".js", ".ts", ".java", ".c", ".rb")


def git(folder: Path, *args: str) -> str:
    identity = ("-c", "user.name=Dev", "-c", "user.email=dev@example.test")
    return subprocess.run(
        ("git", *identity, *args), cwd=folder, check=True, capture_output=True, text=True
    ).stdout


def changed_files(clone: Path, commit: str) -> set[str]:
    return set(git(clone, "diff", "--name-only", "--no-renames", f"{commit}^", commit).splitlines())


def rebase(clone: Path, change: str, onto: str) -> None:
    """Makes `trunk` the commit `onto` without the change, and puts the change on top of it."""
    git(clone, "checkout", "--force", "-B", "trunk", onto)
    git(
        clone,
        "restore",
        "--staged",
        "--worktree",
        f"--source={change}^",
        "--",
        *changed_files(clone, change),
    )
    git(clone, "commit", "--message", "Take the change out")
    git(clone, "checkout", "-B", "change")
    git(clone, "revert", "--no-edit", "HEAD")


def measure(clone: Path, home: Home, change: str, later: list[str]) -> list[tuple[int, int]]:
    """For each rebase, how many hunks were sent again, and how many there are."""
    results = []
    own_files = changed_files(clone, change)
    for commit in [change, *later]:
        if commit != change and own_files & changed_files(clone, commit):
            break
        rebase(clone, change, commit)
        report = home.json(clone, "review", "--base", "trunk")
        results.append((home.hunks_sent(), len(report["hunks"])))
    return results[1:]


def main() -> None:
    wanted = int(sys.argv[2]) if len(sys.argv) > 2 else 20
    results: list[tuple[int, int]] = []
    changes = 0
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        clone = root / "clone"
        git(root, "clone", "--shared", str(Path(sys.argv[1]).resolve()), str(clone))
        commits = git(clone, "rev-list", "--first-parent", "--max-count=1000", "HEAD").split()
        for position in range(MAX_REBASES, len(commits) - 1):
            files = changed_files(clone, commits[position])
            if not 2 <= len(files) <= 15 or not any(path.endswith(SOURCE) for path in files):
                continue
            later = commits[position - MAX_REBASES : position][::-1]
            results += measure(clone, Home(root / str(position)), commits[position], later)
            changes += 1
            if changes == wanted:
                break
    print("| Changes | Rebases | Rebases that sent a hunk | Hunks sent again |\n|---|---|---|---|")
    costly = sum(sent > 0 for sent, _ in results)
    share = sum(sent for sent, _ in results) / sum(hunks for _, hunks in results)
    print(f"| {changes} | {len(results)} | {costly} | {share:.1%} |")


if __name__ == "__main__":
    main()
