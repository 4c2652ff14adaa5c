"""Times an agent's hook on an unchanged tree, beside `git status`.

    python3 benches/hook.py [PROGRAM]

The hook must make no call, and take at most three times `git status`, or 100 ms. It is started
through a shell, with the command that `hook install` has written.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from scratch import PROGRAM, Home, milliseconds

# The files in the repository, and how many of them the agent has edited.
CASES = [(100, 3), (5_000, 50), (50_000, 500)]


def measure(root: Path, program: Path, files: int, edited: int) -> bool:
    home = Home(root / "home")
    repo = root / "repo"
    paths = [repo / f"part{number // 100}/file{number}.py" for number in range(files)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"VALUE = {number}\n")
    (home.root / "bin/env").symlink_to("/usr/bin/env")
    (home.root / ".gitconfig").write_text(
        "[user]\nname = Dev\nemail = dev@example.test\n[gc]\nauto = 0\n"
    )
    home.run(repo, "git", "init", "-qb", "main")
    home.run(repo, "git", "add", "-A")
    home.run(repo, "git", "commit", "-qm", "Start")
    home.run(repo, program, "hook", "install", "claude", "--yes")
    for path in paths[:edited]:
        path.write_text(f"{path.read_text()}NAME = '{path.stem}'\n")

    settings = json.loads((home.root / ".claude/settings.json").read_text())
    command = settings["hooks"]["Stop"][0]["hooks"][0]["command"]
    turn = json.dumps({"session_id": "bench", "cwd": str(repo), "stop_hook_active": False})

    def hook() -> str:
        return subprocess.check_output(
            ["/bin/sh", "-c", command], cwd=repo, env=home.env, input=turn, text=True
        )

    first = hook()
    if "no finding stands" not in first or home.hunks_sent() != edited:
        sys.exit(f"the first turn was not reviewed: {first}")
    status_ms, hook_ms = milliseconds(lambda: home.run(repo, "git", "status"), hook, rounds=15)
    sent = home.hunks_sent()
    limit = max(3 * status_ms, 100)
    holds = hook_ms <= limit and sent == 0 and json.loads(hook()) == {}
    print(
        f"{files:>6} files, {edited:>3} edited: git status {status_ms:.0f} ms, "
        f"hook {hook_ms:.0f} ms (limit {limit:.0f}), {sent} hunks sent: "
        + ("holds" if holds else "MISSED")
    )
    return holds


def main() -> None:
    program = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else PROGRAM
    results = []
    for files, edited in CASES:
        with tempfile.TemporaryDirectory() as folder:
            results.append(measure(Path(folder), program, files, edited))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
