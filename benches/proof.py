"""Measures what a reproduction costs beyond its command, and what Cargo builds for a second one.

Run it as `python3 benches/proof.py` after `cargo build --release`. It needs a sandbox and Cargo.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from scratch import PROGRAM

FILES = 5000
CLAIMS = [
    "The total can go negative",
    "Visitors are greeted twice",
    "An empty basket crashes checkout",
    "Taxes round in favour of nobody",
    "Coupons never expire",
    "Stock is reserved after payment",
]
# Reports the findings that it is given, and answers each with its reproduction.
REVIEWER = """
import json, sys
request, cases = json.load(sys.stdin), json.loads(sys.argv[1])
if request["task"] == "review":
    for finding, _ in cases:
        print(json.dumps(finding))
    hunks = [hunk["id"] for hunk in request["hunks"]]
    print(json.dumps({"type": "coverage", "hunks": hunks, "confidence": 0.9}))
for asked in request.get("findings", []):
    for finding, reproduction in cases:
        if request["task"] == "prove" and finding["path"] == asked["path"]:
            print(json.dumps({"type": "reproduction", "finding": asked["id"], **reproduction}))
"""
# Notes each crate that is compiled, where the test can read it.
LOGGING_COMPILER = """#!/bin/sh
case $3 in [a-z]*) printf '%s ' "$3" >> "$CARGO_TARGET_DIR/compiled" ;; esac
exec "$@"
"""
CARGO_TEST = """#[test]
fn it_is_right() {
    let log = std::env::var("CARGO_TARGET_DIR").unwrap() + "/compiled";
    println!("compiled: {}", std::fs::read_to_string(log).unwrap());
    assert!(shop::part_NUMBER::ANSWER != 1, "DEFECT: it is wrong");
}
"""

Case = tuple[dict[str, Any], dict[str, Any]]


class Project:
    """A repository with a scratch home."""

    def __init__(self, root: Path, program: Path) -> None:
        self.program = program
        self.home = root / "home"
        self.folder = root / "repository"
        self.home.mkdir(parents=True)
        self.folder.mkdir()
        (self.home / ".gitconfig").write_text("[user]\nname = Dev\nemail = dev@example.test\n")
        cargo_folder = Path(shutil.which("cargo") or sys.exit("this needs Cargo")).parent
        self.env = {
            "PATH": f"/usr/bin:/bin:{cargo_folder}",
            "HOME": str(self.home),
            "SWISSCHEESE_HOME": str(self.home),
            "CARGO_HOME": os.environ.get("CARGO_HOME", str(Path.home() / ".cargo")),
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
            "SWISSCHEESE_SANDBOX": os.environ.get("SWISSCHEESE_SANDBOX", ""),
        }
        self.run("git", "init", "-qb", "main")

    def run(self, *command: str | Path) -> bytes:
        return subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, check=False
        ).stdout

    def commit(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            if text.startswith("#!"):
                path.chmod(0o755)
        self.run("git", "add", "-A")
        self.run("git", "commit", "-qm", "Work")

    def review(self, cases: list[Case]) -> tuple[float, list[dict[str, Any]]]:
        """Reviews the last commit anew. Returns the seconds that it took, and the proofs."""
        for path in self.home.glob("swisscheese.db*"):
            path.unlink()
        command = json.dumps(["python3", "-c", REVIEWER, json.dumps(cases)])
        (self.home / "config.toml").write_text(
            '[review]\nrules = false\ndebate = "off"\n[[reviewer]]\nname = "ann"\n'
            f'agent = "command"\ntasks = ["prove"]\ncommand = {command}\n'
        )
        start = time.perf_counter()
        report = json.loads(self.run(self.program, "review", "--format", "json", "HEAD~..HEAD"))
        seconds = time.perf_counter() - start
        proofs = [finding["proof"] for finding in report["findings"]]
        if [proof and proof["outcome"] for proof in proofs] != ["reproduced"] * len(cases):
            sys.exit(f"not every finding was reproduced: {proofs}")
        return seconds, proofs


def finding(number: int, path: str, quote: str, suggestion: str | None) -> dict[str, Any]:
    return {
        "type": "finding",
        "severity": "warning",
        "category": "correctness",
        "path": path,
        "line_start": 1,
        "quote": quote,
        "claim": CLAIMS[number],
        "evidence": CLAIMS[number],
        "suggestion": suggestion,
    }


def measure_overhead(project: Project, rounds: int) -> bool:
    body = "".join(
        f"\n\ndef step_{line}(value):\n    return value + {line}\n" for line in range(20)
    )
    paths = [f"shop/area_{number % 100}/part_{number}.py" for number in range(FILES)]
    project.commit(dict.fromkeys(paths, "ANSWER = 2\n" + body))
    changed = paths[: len(CLAIMS)]
    project.commit(dict.fromkeys(changed, "ANSWER = 1\n" + body))
    cases: list[Case] = []
    for number, path in enumerate(changed):
        script = f"if grep -q 'ANSWER = 1' {path}; then echo 'DEFECT: it is 1'; exit 1; fi\n"
        reproduction = {"files": {"repro.sh": script}, "command": ["sh", "repro.sh"]}
        cases.append((finding(number, path, "ANSWER = 1", "ANSWER = 3"), reproduction))

    firsts = []
    further = []
    for _ in range(rounds):
        one, _proofs = project.review(cases[:1])
        several, _proofs = project.review(cases)
        firsts.append(one)
        further.append((several - one) / (len(cases) - 1))
    print(f"{FILES} files, a review with one reproduction: {median(firsts):.2f} s")
    print(f"each further reproduction, with its four runs: {median(further):.2f} s (target: 1 s)")
    return median(further) < 1


def measure_cargo(project: Project) -> bool:
    paths = [f"src/part_{number}.rs" for number in range(2)]
    manifest = '[package]\nname = "shop"\nedition = "2021"\n[dependencies]\nstrsim = "0.11"\n'
    project.commit(
        {
            "Cargo.toml": manifest,
            ".cargo/config.toml": '[build]\nrustc-wrapper = "./log.sh"\n',
            "log.sh": LOGGING_COMPILER,
            "src/lib.rs": "pub mod part_0;\npub mod part_1;\n",
            **dict.fromkeys(paths, "pub const ANSWER: u8 = 2;\n"),
        }
    )
    project.commit(dict.fromkeys(paths, "pub const ANSWER: u8 = 1;\n"))
    cases: list[Case] = []
    for number, path in enumerate(paths):
        reproduction = {
            "files": {f"tests/repro_{number}.rs": CARGO_TEST.replace("NUMBER", str(number))},
            "command": ["cargo", "test", "--test", f"repro_{number}", "--", "--nocapture"],
        }
        cases.append((finding(number, path, "ANSWER: u8 = 1", None), reproduction))

    is_minimal = True
    for title in ["first review", "next review"]:
        seconds, proofs = project.review(cases)
        print(f"Cargo, {title}: {seconds:.2f} s")
        for run in ["head", "base"]:
            logs = [re.findall("compiled: (.*)", proof[run]["output"])[0] for proof in proofs]
            first, both = sorted((log.split() for log in logs), key=len)
            second = both[len(first) :]
            print(f"  {run}: the first reproduction builds {first}, the second {second}")
            is_minimal = is_minimal and len(second) == 1
    return is_minimal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    program = args.program.resolve()
    with tempfile.TemporaryDirectory() as folder:
        is_quick = measure_overhead(Project(Path(folder, "large"), program), args.runs)
        is_minimal = measure_cargo(Project(Path(folder, "cargo"), program))
    if not (is_quick and is_minimal):
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()
