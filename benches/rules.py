#!/usr/bin/env python3
"""Measures the `rules` reviewer on real repositories: its noise, and the planted faults it catches.

docs/rules.md has the method. The repositories are only read.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMMITS = 200
SUFFIXES = {"rust": ".rs", "python": ".py", "typescript": ".ts", "go": ".go", "java": ".java"}
TEST_KINDS = ("test-deleted", "test-skipped", "assertion-removed")


def git(repo: Path, *args: str) -> str:
    done = subprocess.run(["git", *args], cwd=repo, check=True, capture_output=True)
    return done.stdout.decode(errors="replace")


def findings(program: str, repo: Path, *target: str) -> list[dict[str, str]] | None:
    """None where the change cannot be read, as in a partial clone."""
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": str(Path(shutil.which("git") or "git").parent), "SWISSCHEESE_HOME": home}
        command = [program, "review", "--reviewer", "rules", "--format", "json", *target]
        done = subprocess.run(command, cwd=repo, env=env, capture_output=True)
    return json.loads(done.stdout)["findings"] if done.returncode == 0 else None


def history(repo: Path) -> list[str]:
    return git(repo, "log", "--no-merges", "--format=%H", f"-{COMMITS}").split()


def measure_noise(program: str, repo: Path) -> None:
    results = {
        commit: found
        for commit in history(repo)
        if (found := findings(program, repo, commit)) is not None
    }
    serious = {
        commit: [finding for finding in found if finding["severity"] in ("warning", "critical")]
        for commit, found in results.items()
    }
    loud = {commit: found for commit, found in serious.items() if found}
    print(
        f"{repo.name} at {history(repo)[0][:8]}: "
        f"{len(loud)} of {len(results)} commits get a warning or worse"
    )
    for commit, found in loud.items():
        print(f"  {commit[:8]} {len(found)}, such as {found[0]['path']}: {found[0]['claim']}")


def host_commit(repos: list[Path], suffix: str, *, in_tests: bool) -> tuple[Path, str, str]:
    """The newest commit that edits a file of this language and sort, and that file."""
    for repo in repos:
        for commit in history(repo):
            for path in git(
                repo, "show", "--name-only", "--diff-filter=M", "--format=", commit
            ).splitlines():
                if path.endswith(suffix) and ("test" in path.lower()) == in_tests:
                    return repo, commit, path
    raise SystemExit(f"name a repository with {suffix} files")


def is_caught(program: str, host: tuple[Path, str, str], fault: dict[str, str]) -> bool:
    """Replays the commit. The old file ends in the sound snippet, and the new in the faulty one."""
    source, commit, path = host
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder)
        git(repo, "clone", "--quiet", "--shared", "--no-checkout", str(source), ".")
        (repo / path).parent.mkdir(parents=True, exist_ok=True)
        trees = []
        for revision, version in ((f"{commit}^", "before"), (commit, "after")):
            snippet = fault.get(version, "").replace("<>", "")
            (repo / path).write_text(git(repo, "show", f"{revision}:{path}") + "\n" + snippet)
            git(repo, "read-tree", revision)
            git(repo, "add", "--force", path)
            identity = ("-c", "user.name=bench", "-c", "user.email=bench@example.test")
            trees.append(
                git(
                    repo, *identity, "commit-tree", "-m", version, git(repo, "write-tree").strip()
                ).strip()
            )
        planted, plain = (
            findings(program, repo, "..".join(trees)),
            findings(program, source, commit),
        )
    return len(planted or []) > len(plain or [])


def measure_catches(program: str, repos: list[Path]) -> None:
    faults = tomllib.loads((ROOT / "benches/faults.toml").read_text())["fault"]
    caught: Counter[str] = Counter()
    for fault in faults:
        host = host_commit(repos, SUFFIXES[fault["language"]], in_tests=fault["kind"] in TEST_KINDS)
        if is_caught(program, host, fault):
            caught[fault["kind"]] += 1
        else:
            print(f"  missed: {fault['kind']} in {fault['language']}")
    print(f"{caught.total()} of {len(faults)} planted faults are caught: {dict(caught)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=lambda path: Path(path).resolve())
    parser.add_argument("--program", default=str(ROOT / "target/release/swisscheese"))
    args = parser.parse_args()
    measure_catches(args.program, args.repositories)
    for repo in args.repositories:
        measure_noise(args.program, repo)


if __name__ == "__main__":
    main()
