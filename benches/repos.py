"""The repositories that the benchmark opens. They are seeded, so every run sees the same bytes."""

import random
import subprocess
from pathlib import Path

WORDS = (
    "order cart price user token cache index buffer query route limit batch frame event state "
    "config"
).split()
TEMPLATES = {
    "rs": "pub fn {a}_{b}_{n}({c}: &[u32]) -> Option<u32> {{\n"
    "    let {b}_sum: u32 = {c}.iter().map(|x| x * {m}).sum();\n"
    "    // The {a} is kept below {m}.\n    ({b}_sum > {n}).then_some({b}_sum)\n}}\n",
    "py": 'def {a}_{b}_{n}({c}):\n    """Weigh each {a} by {m}."""\n'
    "    {b}_sum = sum(x * {m} for x in {c})\n"
    "    return {b}_sum if {b}_sum > {n} else None\n\n",
    "ts": "export function {a}_{b}_{n}({c}: number[]): number | null {{\n"
    "  const {b}Sum = {c}.reduce((s, x) => s + x * {m}, 0);\n"
    "  // The {a} is kept below {m}.\n  return {b}Sum > {n} ? {b}Sum : null;\n}}\n",
}
FIRST, LAST = "FIRST_MARK", "LAST_MARK"


def git(root: Path, *args: str) -> None:
    settings = ["-c", "user.name=Dev", "-c", "user.email=dev@example.test", "-c", "gc.auto=0"]
    subprocess.run(["git", "-C", root, *settings, *args], check=True)


def write(root: Path, files: dict[str, list[str]]) -> None:
    for name, parts in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("".join(parts))


def function(rng: random.Random, kind: str) -> str:
    a, b, c = rng.sample(WORDS, 3)
    return TEMPLATES[kind].format(a=a, b=b, c=c, n=rng.randrange(10**5), m=rng.randrange(1000))


def generated(root: Path, count: int) -> Path:
    """Stages about 100 changed lines in each of `count` source files, and renames one in twenty."""
    rng, kinds = random.Random(1), list(TEMPLATES)
    root.mkdir()
    git(root, "init", "-qb", "main")
    names = [f"src/m{i // 40:03}/f{i:05}.{kinds[i % 3]}" for i in range(count)]
    files = {name: [function(rng, kinds[i % 3]) for _ in range(60)] for i, name in enumerate(names)}
    write(root, files)
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Start")
    for i, name in enumerate(names):
        for start in (5, 25, 45):
            files[name][start : start + 4] = [
                function(rng, kinds[i % 3]) for _ in range(4 if start > 5 else 3)
            ]
        if i % 20 == 19:
            (root / name).unlink()
            files[name.replace("/f", "/moved_f")] = files.pop(name)
    write(
        root, {**files, "a.rs": [f"const {FIRST}: u8 = 0;\n"], "z.rs": [f"const {LAST}: u8 = 0;\n"]}
    )
    git(root, "add", "-A")
    git(root, "repack", "-adq")
    return root


def awkward(root: Path) -> Path:
    """The small change, with an untracked 30 KB line, 50,000-line file and 2,000 more files."""
    rng = random.Random(2)
    generated(root, 6)
    write(
        root,
        {
            "b.js": ["".join(f"x=f({n});" for n in range(3100)) + "\n"],
            "c.rs": [function(rng, "rs") for _ in range(10_000)],
        },
    )
    write(root, {f"new/d{i // 50}/n{i}.py": [function(rng, "py")] for i in range(2000)})
    return root


def real(root: Path, source: Path, base: str, head: str) -> Path:
    """Stages `base..head` of another repository, between two marked files."""
    git(source, "clone", "-q", "--no-checkout", ".", str(root))
    git(root, "checkout", "-q", "--detach", head)
    git(root, "reset", "-q", "--soft", base)
    write(
        root, {"!first.rs": [f"const {FIRST}: u8 = 0;\n"], "~last.rs": [f"const {LAST}: u8 = 0;\n"]}
    )
    git(root, "add", "-A")
    return root
