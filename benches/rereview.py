"""What a later revision costs, as a share of the first run's prompt bytes.

    rereview.py REPO COMMIT...

Each commit is replayed as a branch in a scratch clone. It is reviewed, rebased, and then fixed in
one hunk at a time.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from scratch import Home


def git(folder: Path, *args: str) -> None:
    identity = ("-c", "user.name=Dev", "-c", "user.email=dev@example.test")
    subprocess.run(("git", *identity, *args), cwd=folder, check=True, capture_output=True)


def measure(repo: Path, commit: str, root: Path) -> str:
    home, clone = Home(root / "home"), root / "clone"
    git(root, "clone", "--shared", "--no-checkout", str(repo), str(clone))
    git(clone, "checkout", "-B", "trunk", f"{commit}^")
    git(clone, "checkout", "-B", "change", commit)

    def review() -> tuple[list[dict[str, str]], int]:
        return home.json(clone, "review", "--base", "trunk")["hunks"], home.prompt_bytes()

    hunks, first = review()
    git(clone, "checkout", "trunk")
    (clone / "elsewhere.txt").write_text("Another change has landed.\n")
    git(clone, "add", "-A")
    git(clone, "commit", "-m", "Land another change")
    git(clone, "rebase", "trunk", "change")
    _, rebased = review()
    shares = []
    for hunk in (hunk for hunk in hunks if int(hunk["new_lines"]) > 0):
        file = clone / hunk["path"]
        text = file.read_bytes()
        lines = text.split(b"\n")
        # The first line after the context is one that the change has touched.
        lines[int(hunk["new_start"]) - 1 + min(3, int(hunk["new_lines"]) - 1)] += b" "
        file.write_bytes(b"\n".join(lines))
        shares.append(review()[1] / first)
        file.write_bytes(text)
    over = sum(share > 0.15 for share in shares)
    return (
        f"| {commit} | {len(hunks)} | {first:,} | {rebased} "
        f"| {median(shares):.1%} | {max(shares):.1%} | {over} |"
    )


def main() -> None:
    print(
        "| Commit | Hunks | First run, bytes | Rebase | One-hunk fix, median | Worst "
        "| Fixes over 15% |\n" + "|---" * 7 + "|"
    )
    for commit in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as root:
            print(measure(Path(sys.argv[1]).resolve(), commit, Path(root)))


if __name__ == "__main__":
    main()
