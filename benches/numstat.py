"""Compares files and line counts with `git diff --numstat`, on each repository's latest commits.

python3 benches/numstat.py COMMITS REPOSITORY...
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from scratch import Home


def by_git(home: Home, repo: Path, commit: str) -> Counter[tuple[str, str]]:
    counts = Counter[tuple[str, str]]()
    fields = iter(
        home.run(repo, "git", "diff", "--numstat", "-z", f"{commit}^", commit)
        .decode()
        .split("\0")[:-1]
    )
    for field in fields:
        added, removed, path = field.split("\t", 2)
        path = path or [next(fields), next(fields)][1]
        counts.update(
            {
                (path, "added"): int(added.strip("-") or 0),
                (path, "removed"): int(removed.strip("-") or 0),
            }
        )
    return counts


def main(number: str, *repos: str) -> None:
    with tempfile.TemporaryDirectory() as root:
        home = Home(Path(root), reviewers=0)
        for repo in map(Path, repos):
            commits = (
                home.run(repo, "git", "rev-list", "--min-parents=1", f"-{number}", "HEAD")
                .decode()
                .split()
            )
            files, wrong = 0, []
            for commit in commits:
                ours = Counter[tuple[str, str]]()
                for file in home.json(repo, "review", commit)["files"]:
                    ours.update({(file["path"], side): file[side] for side in ("added", "removed")})
                files += len(ours) // 2
                wrong += [commit] * (dict(ours) != dict(by_git(home, repo, commit)))
            print(f"{repo}: {len(commits)} commits with {files} files; {len(wrong)} differ", *wrong)


if __name__ == "__main__":
    main(*sys.argv[1:])
