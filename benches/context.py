"""Times the gathering of context beside `git grep`, and compares its callers with a plain search.

context.py speed REPOSITORY         the last five commits that change 18 to 25 files
context.py callers REPOSITORY COMMIT...
"""

import re
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

from scratch import PROGRAM, Home, milliseconds


def speed(home: Home, repo: Path) -> None:
    log = home.run(
        repo, "git", "log", "-3000", "--no-merges", "--format=@%h", "--shortstat"
    ).decode()
    sized = re.findall(r"@(\w+)\n\n (\d+) files", log)
    commits = [commit for commit, files in sized if 18 <= int(files) <= 25][:5]
    print(
        "| Commit | Files | `plan`, ms | `git grep COMMIT`, ms | Ratio | `git grep`, ms |\n"
        "|---|---|---|---|---|---|"
    )
    for commit in commits:
        plan = partial(home.run, repo, PROGRAM, "plan", commit)
        grep = partial(home.run, repo, "git", "grep", "-nw", "seldom_a_word")
        ours, peer, in_place = milliseconds(plan, partial(grep, commit), grep)
        print(
            f"| `{commit}` | {dict(sized)[commit]} | {ours:.0f} | {peer:.0f} "
            f"| {ours / peer:.1f} | {in_place:.0f} |"
        )


def callers(home: Home, repo: Path, commit: str) -> None:
    """Prints, for each symbol, the lines that only one of the two has found."""
    found, more, homes = defaultdict(set), defaultdict(int), {}
    for clue in home.json(repo, "plan", commit)["context"]:
        if clue["layer"] == "blast-radius" and (
            head := re.search(r"`(\w+)`.* (\S+)\. It is used", clue["topic"])
        ):
            found[head[1]].add(clue["text"].split()[0])
            homes[head[1]] = Path(head[2]).suffix
            more[head[1]] = int((re.findall(r"in (\d+) other", clue["topic"]) or [0])[0])
    for name, ours in found.items():
        lines = (
            home.run(repo, "git", "grep", "-nw", name, commit, "--", f"*{homes[name]}")
            .decode()
            .splitlines()
        )
        searched = {":".join(line.split(":")[1:3]): line.split(":", 3)[3].strip() for line in lines}
        print(
            f"{commit} {name}: listed {len(ours)}, counted {more[name]} more, "
            f"searched {len(searched)}"
        )
        for place in sorted(ours ^ searched.keys() if not more[name] else ours - searched.keys()):
            print(f"    {place}: {searched.get(place, 'only listed')[:100]}")


with tempfile.TemporaryDirectory() as folder:
    scratch, repository = Home(Path(folder)), Path(sys.argv[2])
    if sys.argv[1] == "speed":
        speed(scratch, repository)
    for revision in sys.argv[3:]:
        callers(scratch, repository, revision)
