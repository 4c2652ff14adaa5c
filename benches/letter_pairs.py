#!/usr/bin/env python3
"""Prints src/redact/detect/letter_pairs.txt: how surprising each letter is after each other one.

Pairs are counted within words of code. The table was made from an installation of Python 3.11 and
the sources of this project's dependencies.
"""

import argparse
import math
import re
import string
from collections import Counter
from itertools import pairwise
from pathlib import Path

WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}(?![a-z])")
# A word counts once for each file that has it. Rarer words are mostly pieces of encoded data.
MIN_FILES = 4
MAX_BITS = 9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    files: Counter[str] = Counter()
    for folder in parser.parse_args().folders:
        for path in folder.rglob("*"):
            if path.suffix in (".py", ".rs") and path.is_file() and path.stat().st_size < 100_000:
                files.update(
                    {word.lower() for word in WORD.findall(path.read_text(errors="replace"))}
                )
    pairs: Counter[tuple[str, str]] = Counter()
    for word, count in files.items():
        if count >= MIN_FILES:
            for pair in pairwise(word):
                pairs[pair] += math.isqrt(count)
    for first in string.ascii_lowercase:
        counts = [pairs[first, second] + 1 for second in string.ascii_lowercase]
        print(
            "".join(str(min(MAX_BITS, round(math.log2(sum(counts) / count)))) for count in counts)
        )


if __name__ == "__main__":
    main()
