"""How the processor time of `review` grows with ten times the findings on one line.

    crowd.py [PROGRAM]

One scripted reviewer reports every finding on the same line of a patch. Its answer is made
beforehand, and is either printed at once or a record at a time, so that each is merged and stored
on its own. The time is that of Swisscheese and of that reviewer, in a new store: the median of
three runs. It fails if a ratio is above the limit.
"""

import json
import random
import resource
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from scratch import PROGRAM, Home

MAX_RATIO = 15
ROUNDS = 3
SIZES = ((60, 600), (200, 2000))
PATCH = "--- /dev/null\n+++ b/cart.py\n@@ -0,0 +1 @@\n+total = amount - discount\n"
REVIEWER = """
import json, sys, time
hunks = [hunk["id"] for hunk in json.load(sys.stdin)["hunks"]]
for record in open(sys.argv[1]):
    print(record, end="", flush=bool(float(sys.argv[2])))
    if float(sys.argv[2]):
        time.sleep(float(sys.argv[2]))
print(json.dumps({"type": "coverage", "hunks": hunks, "confidence": 0.9}))
"""


def shuffled_words(number: int) -> str:
    lots = random.Random(number)
    return " ".join(f"word{lots.randrange(300)}" for _ in range(8))


# Each makes the claim of the finding with this number.
CLAIMS: dict[str, Callable[[int], str]] = {
    "one defect": lambda number: (
        f"The cart total goes negative when a discount exceeds the amount ({number})"
    ),
    "numbered cases": lambda number: f"The total is not checked (case {number})",
    "shared words": shuffled_words,
    "nothing in common": lambda number: f"alpha{number} beta{number} gamma{number}",
}
# Seconds between two records.
PACES = {"at once": 0.0, "one by one": 0.002}


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def review_seconds(program: Path, claims: list[str], pace: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        home = Home(root, reviewers=0)
        finding = {
            "type": "finding",
            "severity": "warning",
            "category": "correctness",
            "path": "cart.py",
        }
        finding |= {"quote": "total = amount - discount"}
        records = [
            json.dumps({**finding, "line_start": 1, "claim": claim}) + "\n" for claim in claims
        ]
        (root / "answer").write_text("".join(records))
        (root / "patch").write_text(PATCH)
        command = json.dumps([sys.executable, "-c", REVIEWER, str(root / "answer"), str(pace)])
        with (root / "config.toml").open("a") as config:
            config.write(
                'debate = "off"\n'
                f'[[reviewer]]\nname = "r"\nagent = "command"\ncommand = {command}\n'
            )

        before = children_seconds()
        printed = home.run(root, program, "review", "--patch", "patch", "--format", "json")
        seconds = children_seconds() - before

        kept = sum(len(card["sources"]) for card in json.loads(printed)["findings"])
        if kept != len(claims):
            sys.exit(f"The report has {kept} of the {len(claims)} findings.")
        return seconds


def median_seconds(program: Path, claim: Callable[[int], str], size: int, pace: float) -> float:
    claims = [claim(number) for number in range(size)]
    return median(review_seconds(program, claims, pace) for _ in range(ROUNDS))


def main() -> None:
    program = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else PROGRAM
    worst = 0.0
    for kind, claim in CLAIMS.items():
        for pace_name, pace in PACES.items():
            for few, many in SIZES:
                short = median_seconds(program, claim, few, pace)
                long = median_seconds(program, claim, many, pace)
                worst = max(worst, long / short)
                print(
                    f"{kind}, {pace_name}: {few} take {short:.2f} s, "
                    f"{many} take {long:.2f} s: {long / short:.1f}x"
                )
    print(f"The worst ratio is {worst:.1f}, and the limit is {MAX_RATIO}.")
    sys.exit(worst > MAX_RATIO)


if __name__ == "__main__":
    main()
