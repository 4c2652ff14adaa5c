"""The size of a review prompt on real commits, beside the diff and an earlier build's prompt.

    prompts.py EARLIER_PROGRAM REPO:COMMIT...

Each size is the mean of the prompts of the three default packs. "Shared" is the start that the
three have in common, which a provider can cache.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

from scratch import PROGRAM, Home

PACKS = ("security", "correctness", "performance")


def prompts(program: Path, repo: Path, commit: str) -> list[bytes]:
    """What a reviewer with each pack is sent, in all its calls."""
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        texts = []
        for pack in PACKS:
            command = (program, "plan", commit, "--pack", pack, "--prompt", "r0")
            text = home.run(repo, *command)
            if not text:
                sys.exit(f"{program} printed no prompt for {commit} in {repo}")
            texts.append(text)
        return texts


def main() -> None:
    earlier_program = Path(sys.argv[1]).resolve()
    print("| Commit | Diff | Earlier prompt | Prompt | Of the earlier | Shared |")
    print("|---" * 6 + "|")
    for argument in sys.argv[2:]:
        folder, commit = argument.rsplit(":", 1)
        repo = Path(folder).resolve()
        diff = subprocess.check_output(("git", "show", "--format=", commit), cwd=repo)
        earlier = mean(map(len, prompts(earlier_program, repo, commit)))
        texts = prompts(PROGRAM, repo, commit)
        size = mean(map(len, texts))
        shared = len(os.path.commonprefix(texts))
        print(
            f"| {repo.name} `{commit}` | {len(diff) / 1000:.1f} KB | {earlier / 1000:.1f} KB "
            f"| {size / 1000:.1f} KB | {size / earlier:.0%} | {shared / size:.0%} |"
        )


if __name__ == "__main__":
    main()
