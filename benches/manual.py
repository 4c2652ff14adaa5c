"""Plays the guide's review with the built program, and puts its output into the manual.

    unshare --net sh -c 'ip link set lo up; python3 benches/manual.py [PROGRAM]'

Each code block in docs/ that follows `<!-- example: NAME -->` is replaced. The reviewers are
scripted, the forge is a fake on loopback, and the program gets a scratch home. It needs tmux.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from github import Forge
from scratch import PROGRAM

DOCS = Path(__file__).resolve().parent.parent / "docs"
INCOMPLETE = 3
MAIN = {
    "cart.py": "def total(amount, discount):\n    return max(amount - discount, 0)\n",
    "checkout.py": """\
from cart import total


def checkout(db, order):
    return total(order.amount, 0)
""",
}
BRANCH = {
    "cart.py": """\
def total(amount, coupon):
    discount = coupon.value if coupon else 0
    return amount - discount
""",
    "checkout.py": """\
from cart import total
from coupons import find_coupon


def checkout(db, order):
    return total(order.amount, find_coupon(db, order.code))
""",
    "coupons.py": """\
def find_coupon(db, code):
    return db.execute(f"SELECT * FROM coupons WHERE code = '{code}'").fetchone()
""",
}
SAFE_QUERY = '    return db.execute("SELECT * FROM coupons WHERE code = ?", (code,)).fetchone()'
TESTS = {
    "coupons.py": {
        "expects": "A code with a quote in it finds no coupon",
        "text": """\
import sqlite3
from coupons import find_coupon

db = sqlite3.connect(":memory:")
db.execute("CREATE TABLE coupons AS SELECT 'STAFF' AS code")
if found := find_coupon(db, "' OR ''='"):
    raise SystemExit(f"DEFECT: a made-up code finds {found}")
""",
    },
    "cart.py": {
        "expects": "A coupon of 15 on an order of 10 gives a total of 0",
        "text": """\
from types import SimpleNamespace as Fake
from checkout import checkout

db = Fake(execute=lambda *_: Fake(fetchone=lambda: Fake(value=15)))
total = checkout(db, Fake(amount=10, code="BIG"))
if total < 0:
    raise SystemExit(f"DEFECT: the total is {total}")
""",
    },
    "checkout.py": {
        "expects": "An unknown code leaves the total as it is",
        "text": """\
from types import SimpleNamespace as Fake
from checkout import checkout

db = Fake(execute=lambda *_: Fake(fetchone=lambda: None))
try:
    checkout(db, Fake(amount=10, code="NONE"))
except AttributeError as error:
    raise SystemExit(f"DEFECT: {error}")
""",
    },
}
# Both reviewers find the injection, and only alpha finds the negative total. Only beta reports the
# crash, which is wrong: its test passes, and the judge cannot decide.
REVIEWER = """
import json, pathlib, sys
request = json.load(sys.stdin)
me, task = request["reviewer"], request["task"]
def say(**record):
    print(json.dumps(record))
def report(path, line, quote, **rest):
    if any(hunk["path"] == path and quote in hunk["text"] for hunk in request["hunks"]):
        say(type="finding", path=path, line_start=line, quote=quote, confidence=0.8, **rest)
if task == "review":
    report("coupons.py", 2, "WHERE code = '{code}'", severity="critical", category="security",
           claim="The coupon code allows SQL injection",
           evidence="The customer's text is formatted into the query.", suggestion=sys.argv[1])
    if me == "alpha":
        report("cart.py", 3, "return amount - discount", severity="warning",
               category="correctness", claim="The total can go negative",
               evidence="A coupon can be worth more than the order, and max() is gone.")
    else:
        report("checkout.py", 6, "find_coupon(db, order.code)", severity="warning",
               category="correctness", claim="An unknown code crashes the checkout",
               evidence="find_coupon returns None if there is no such coupon.")
    say(type="coverage", hunks=[hunk["id"] for hunk in request["hunks"]], confidence=0.9)
if task == "fix":
    cart = pathlib.Path(request["checkout"], "cart.py")
    cart.write_text(cart.read_text().replace("amount - discount", "max(0, amount - discount)"))
    sys.exit()
for finding in request["findings"]:
    is_crash = "crashes" in json.dumps(finding)
    if task == "prove":
        test = json.loads(sys.argv[2])[finding["path"]]
        name = "repro_" + finding["path"]
        say(type="reproduction", finding=finding["id"], expects=test["expects"],
            files={name: test["text"]}, command=["python3", name])
    elif task == "recheck":
        say(type="recheck", finding=finding["id"], outcome="still-present" if is_crash else "fixed")
    elif task == "judge":
        say(type="ruling", finding=finding["id"], outcome="uncertain",
            root_cause="Should an unknown code be an error?")
    elif is_crash and me == "alpha":
        say(type="stance", finding=finding["id"], position="challenge",
            argument="total() checks for None.")
    else:
        say(type="stance", finding=finding["id"], position="agree",
            argument="None is passed on." if is_crash else "Nothing keeps it above zero.")
say(type="usage", input_tokens=len(request["prompt"]) // 4, output_tokens=150)
"""


class ShopForge(Forge):
    """Pull request 1 is whatever the shop's clone has pushed to it."""

    def commit_of(self, ref: str) -> str:
        return self.git("rev-parse", ref).decode().strip()

    def pull(self, number: int) -> dict[str, Any]:
        pull = super().pull(number)
        pull["title"] = "Add coupons"
        pull["html_url"] = f"{self.url}/pull/{number}"
        pull["head"] = {"ref": "coupons", "sha": self.commit_of("refs/pull/1/head")}
        pull["base"]["sha"] = self.commit_of("main")
        return pull

    def answer(self, method: str, path: list[str], sent: dict[str, Any]) -> object:
        if path[-1] != "files":
            return super().answer(method, path, sent)
        files = []
        for name in BRANCH:
            diff = self.git("diff", "main", "refs/pull/1/head", "--", name).decode()
            files.append({"filename": name, "patch": diff[diff.index("@@") :]})
        return files


class Shop:
    """A clone with the branch `coupons`, and the output that has been recorded in it."""

    def __init__(self, home: Path, program: Path) -> None:
        self.home = home
        self.repo = home / "shop"
        self.examples: dict[str, str] = {}
        self.forge = ShopForge(home / "forge", 1)
        self.env = {
            "HOME": str(home),
            "PATH": str(home / "bin"),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "FORGE_TOKEN": "dummy-token",
        }
        (home / "bin").mkdir()
        (home / "bin/swisscheese").symlink_to(program)
        for tool in ("git", "sh", "tmux", "bwrap", "python3"):
            if found := shutil.which(tool, path=os.defpath) or shutil.which(tool):
                (home / "bin" / tool).symlink_to(found)
        self.config = self.configure()
        self.repo.mkdir()
        self.run("git init -qb main")
        self.commit("Add the checkout", MAIN)
        self.run("git checkout -qb coupons")
        self.commit("Add coupons", BRANCH)

    def configure(self) -> str:
        (self.home / ".gitconfig").write_text("[user]\nname = dev\nemail = dev@example.test\n")
        command = json.dumps(["/usr/bin/python3", "-c", REVIEWER, SAFE_QUERY, json.dumps(TESTS)])
        config = (
            f'[[forge]]\nhost = "{self.forge.host}"\nkind = "github"\ntoken_env = "FORGE_TOKEN"\n'
            f'api = "http://{self.forge.host}/api/v3"\n'
        )
        for name in ("alpha", "beta"):
            config += f'[[reviewer]]\nname = "{name}"\nfamily = "{name}"\n'
            config += f'agent = "command"\ntasks = ["prove", "fix"]\ncommand = {command}\n'
        folder = self.home / ".config/swisscheese"
        folder.mkdir(parents=True)
        (folder / "config.toml").write_text(config)
        return config

    def run(self, line: str, with_stderr: bool = False) -> str:
        """The command's stdout. Progress, which is on stderr, is usually left out."""
        ran = subprocess.run(
            shlex.split(line),
            cwd=self.repo,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if with_stderr else subprocess.PIPE,
            text=True,
        )
        if ran.returncode not in (0, INCOMPLETE):
            sys.exit(f"`{line}` failed: {ran.stderr or ran.stdout}")
        return ran.stdout

    def commit(self, message: str, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.repo / name).write_text(text)
        self.run("git add -A")
        self.run(f"git commit -qm '{message}'")

    def record(self, name: str, line: str, with_stderr: bool = False) -> None:
        output = self.run(line, with_stderr)
        self.examples[name] = f"$ {line}\n" + output.replace(str(self.home), "~")

    def excerpt(self, name: str, source: str, *kept: int) -> None:
        """Keeps these paragraphs of an example, and puts … in place of the others."""
        paragraphs = self.examples[source].strip().split("\n\n")
        shown: list[str] = []
        for index, paragraph in enumerate(paragraphs):
            if index in kept or index - len(paragraphs) in kept:
                shown.append(paragraph)
            elif shown[-1:] != ["…"]:
                shown.append("…")
        self.examples[name] = "\n\n".join(shown) + "\n"

    def record_apart(self, name: str, line: str, settings: str) -> None:
        """With these settings and an empty store, so that it leaves no trace in the others."""
        folder = self.home / name
        folder.mkdir()
        (folder / "config.toml").write_text(settings)
        self.env["SWISSCHEESE_HOME"] = str(folder)
        self.record(name, line)
        del self.env["SWISSCHEESE_HOME"]

    def tmux(self, args: str) -> str:
        return self.run(f"tmux -u -S {self.home}/tmux.socket {args}")

    def open_cockpit(self, args: str, rows: int) -> None:
        self.tmux(f"new-session -d -x 100 -y {rows} swisscheese open {args}")
        self.wait_for("✓ alpha.*✓ beta")

    def wait_for(self, pattern: str) -> str:
        """The screen, once it matches and has stopped changing."""
        before = ""
        for _ in range(40):
            time.sleep(0.5)
            screen = self.tmux("capture-pane -p")
            if screen == before and re.search(pattern, screen):
                return screen
            before = screen
        sys.exit(f"The screen never showed `{pattern}`:\n{before}")

    def press(self, *keys: str) -> str:
        screen = ""
        for key in keys:
            self.tmux(f"send-keys {shlex.quote(key)}")
            screen = self.wait_for("")
        return screen

    def close_cockpit(self) -> None:
        self.tmux("send-keys q")
        for _ in range(50):
            if not self.try_tmux("has-session"):
                return
            time.sleep(0.1)
        sys.exit("The cockpit did not quit.")

    def try_tmux(self, action: str) -> bool:
        command = ["tmux", "-S", f"{self.home}/tmux.socket", action]
        return subprocess.run(command, env=self.env, capture_output=True).returncode == 0

    def push(self) -> None:
        self.run(f"git push -qf {self.forge.folder} main coupons:refs/pull/1/head")


def first_round(shop: Shop) -> None:
    shop.record_apart("rules", "swisscheese review --reviewer rules", "")
    shop.excerpt("rules", "rules", 0, 1)
    small_budget = shop.config + "[review]\nrules = false\n[budget]\nrun_tokens = 500\n"
    shop.record_apart("budget", "swisscheese review", small_budget)
    shop.record("doctor", "swisscheese doctor")
    shop.excerpt("doctor", "doctor", 0, 2, -3, -2, -1)
    shop.record("plan", "swisscheese plan")
    shop.excerpt("panel", "plan", 0, 1, -1)
    shop.excerpt("layers", "plan", 0, 2)
    shop.record("packs", "swisscheese packs")
    shop.record("review", "swisscheese review")
    shop.excerpt("findings", "review", 0, 1, 2, -2, -1)
    shop.excerpt("decision", "review", 0, 1, -1)
    without_tests = shop.config + '[proof]\nmode = "off"\n'
    shop.record_apart("debate", "swisscheese review", without_tests)
    shop.excerpt("debate", "debate", 2, 3, 4, 5)

    shop.open_cockpit("", rows=26)
    shop.examples["triage"] = shop.press("E")
    shop.examples["test"] = shop.press("V")
    shop.press("Escape")
    shop.examples["triaged"] = shop.press("a", "F")
    shop.press("C", "total() handles None", "Enter", "a")
    shop.close_cockpit()


def later_rounds(shop: Shop) -> None:
    shop.commit("Bind the code", {"coupons.py": f"def find_coupon(db, code):\n{SAFE_QUERY}\n"})
    shop.record("second-round", "swisscheese review")
    shop.excerpt("since", "second-round", 0, 3)
    shop.excerpt("second-round", "second-round", 0, 1, 3, -1)

    shop.record("fix", "swisscheese fix", with_stderr=True)

    shop.push()
    shop.run(f"git remote add origin {shop.forge.url}.git")
    shop.record("pull", "swisscheese review 1")
    shop.excerpt("pull", "pull", 0)
    shop.record("dry-run", "swisscheese post 1 --dry-run")
    shop.open_cockpit("1", rows=18)
    shop.examples["submit"] = shop.press(":", "submit", "Enter")
    shop.press("Escape")
    shop.close_cockpit()
    shop.record("post", "swisscheese post 1")

    clamped = BRANCH["cart.py"].replace("amount - discount", "max(amount - discount, 0)")
    shop.commit("Keep the total above zero", {"cart.py": clamped})
    shop.push()
    shop.record("approve", "swisscheese review 1")
    shop.excerpt("approve", "approve", 0, -1)
    shop.record("runs", "swisscheese runs")
    shop.record("stats", "swisscheese stats")
    shop.excerpt("stats", "stats", 0)


def update_pages(examples: dict[str, str]) -> None:
    # An example with fences of its own is in a longer fence.
    block = re.compile(r"(<!-- example: (\S+) -->\n(`+)\w*\n).*?^\3$", re.DOTALL | re.MULTILINE)
    for page in DOCS.glob("*.md"):
        text = block.sub(lambda found: found[1] + examples[found[2]] + found[3], page.read_text())
        page.write_text(text)


def main() -> None:
    program = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else PROGRAM
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder).resolve(), program)
        try:
            first_round(shop)
            later_rounds(shop)
        finally:
            shop.try_tmux("kill-server")
    update_pages(shop.examples)


if __name__ == "__main__":
    main()
