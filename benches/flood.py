"""A `command` reviewer that reports 200 findings a second, from the first line of its task on."""

import json
import sys
import time

RATE, MOST = 200, 1900


def main() -> None:
    hunks = json.load(sys.stdin)["hunks"]
    places = [
        (hunk["path"], number, line[1:])
        for hunk in hunks
        for number, line in enumerate(
            (line for line in hunk["text"].splitlines()[1:] if not line.startswith("-")),
            hunk["new_start"],
        )
        if line.startswith("+") and len(line) > 8
    ]
    started = time.monotonic()
    for count, (path, number, quote) in enumerate(places[:MOST]):
        time.sleep(max(0, started + count / RATE - time.monotonic()))
        record = {"type": "finding", "severity": "warning", "category": "correctness", "path": path}
        print(
            json.dumps(
                record | {"line_start": number, "quote": quote, "claim": f"Doubtful: {quote}"}
            ),
            flush=True,
        )
    print(json.dumps({"type": "coverage", "hunks": [hunk["id"] for hunk in hunks]}))


if __name__ == "__main__":
    main()
