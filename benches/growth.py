"""How time and memory grow with ten times the input, and past each limit, in 2 GB of memory."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from scratch import PROGRAM, Home

CAP = 2 << 30


def added(name: str, lines: list[str]) -> str:
    return f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(
        f"+{line}\n" for line in lines
    )


def findings(number: int) -> str:
    record = (
        '{"type":"finding","severity":"nit","category":"style","path":"a.txt",'
        '"line_start":%d,"quote":"x%d;",'
    )
    return "".join(
        record % (n + 1, n) + f'"claim":"defect{n} at place{n}"}}\n' for n in range(number)
    )


SMALL = added("a.txt", [f"x{n};" for n in range(3000)])
# Each makes a patch and a reviewer's answer, and has a size below its limit and one past it.
INPUTS: dict[str, tuple[Callable[[int], tuple[str, str]], int, int]] = {
    "files": (
        lambda size: ("".join(added(f"d{n // 99}/f{n}.txt", [f"x{n}"]) for n in range(size)), ""),
        40_000,
        60_000,
    ),
    "lines": (
        lambda size: (added("a.txt", [f"x = f({n});" for n in range(size)]), ""),
        1_900_000,
        9_000_000,
    ),
    "bytes": (
        lambda size: ("".join(added(f"f{n}.txt", [f"{n} " * 50] * 99) for n in range(size)), ""),
        4_000,
        9_000,
    ),
    "line length": (lambda size: (added("a.txt", ["x=1;" * size]), ""), 90_000, 25_000_000),
    "output": (lambda size: (SMALL, "I am still reading.\n" * size), 3_000_000, 4_000_000),
    "nesting": (lambda size: (SMALL, '{"a":' * size), 100, 5_000_000),
    "findings": (lambda size: (SMALL, findings(size)), 1_900, 3_000),
}


def review(patch: str, answer: str) -> tuple[float, float, str]:
    """Seconds of processor time, peak megabytes, and the first thing that it says of a limit."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        home = Home(root, reviewers=0)
        (root / "patch").write_text(patch)
        (root / "answer").write_text(answer)
        with (root / "config.toml").open("a") as config:
            command = f'["/bin/sh", "-c", "/bin/cat > /dev/null; /bin/cat {root}/answer"]'
            config.write(
                f'[[reviewer]]\nname = "r"\nagent = "command"\ncommand = {command}\n' * bool(answer)
            )
        # From a small process, since a child's peak begins at its parent's.
        measured = subprocess.run(
            [sys.executable, __file__, folder], env=home.env, capture_output=True, check=True
        )
        seconds, megabytes, code = measured.stdout.decode().split()
        lines = (root / "said").read_text().splitlines()
        said = next(
            (
                line
                for line in lines
                if any(word in line for word in ("error", "failed", "too large"))
            ),
            "",
        )
        return float(seconds), float(megabytes), f"exit {code} {said.strip()[:110]}"


def measure(root: Path) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    with (root / "said").open("w") as said:
        process = subprocess.Popen(
            [PROGRAM, "review", "--patch", "patch"], cwd=root, stdout=said, stderr=said
        )
    _, status, used = os.wait4(process.pid, 0)
    print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))


def main() -> None:
    for name, (make, size, past) in INPUTS.items():
        tenth, whole, over = (review(*make(own)) for own in (size // 10, size, past))
        growth = f"time x{whole[0] / tenth[0]:.1f}, memory x{whole[1] / tenth[1]:.1f}"
        print(f"{name}: {size:,} in {whole[0]:.1f} s and {whole[1]:.0f} MB, {growth}")
        print(f"  {past:,} in {over[0]:.1f} s and {over[1]:.0f} MB: {over[2]}", flush=True)


if __name__ == "__main__":
    measure(Path(sys.argv[1])) if sys.argv[1:] else main()
