"""The server under load, with one worker and with four, and with its processes killed at random.

Needs a release build with `--features workers`, and PostgreSQL. Name `load`, `scale` or `chaos` to run only that.
"""

import hmac
import json
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from github import Forge
from scratch import PROGRAM, Home

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from postgres import postgres

SECRET = "dummy-secret"
# Takes the seconds that it is given, and then faults the one line.
REVIEWER = r"""
request=$(/bin/cat); echo >> "$2"; /bin/sleep "$1"
name=$(printf %s "$request" | /bin/grep -oE 'marker f[0-9]+' | /usr/bin/head -1); name=${name#marker }
printf '{"type":"finding","severity":"warning","category":"correctness","path":"%s.txt",' "$name"
echo '"line_start":1,"quote":"marker","claim":"The marker is wrong"}'
hunk=$(printf %s "$request" | /bin/grep -oE 'hunk [0-9a-f]{8}' | /usr/bin/head -1)
printf '{"type":"coverage","hunks":["%s"]}\n' "${hunk#hunk }"
"""


class Team:
    """A forge, a server and its workers, each with a home of its own."""

    def __init__(self, root: Path, pulls: int, seconds: float, options: list[str]) -> None:
        self.root, self.pulls, self.options, self.forge = root, pulls, options, Forge(root / "forge", pulls)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.homes: dict[str, Home] = {}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        command = json.dumps(["/bin/sh", "-c", REVIEWER, "-", str(seconds), str(root / "calls")])
        self.config = (
            '[review]\nsandbox = "off"\ndebate = "off"\nparallel = 1\n[serve]\njobs = 8\n'
            f'[[reviewer]]\nname = "r"\nagent = "command"\ncommand = {command}\n'
            f'[[forge]]\nhost = "{self.forge.host}"\nkind = "github"\ntoken_env = "TOKEN"\n'
            f'api = "http://{self.forge.host}/api/v3"\n'
        )

    def start(self, name: str, *more: str) -> None:
        if name not in self.homes:
            self.homes[name] = Home(self.root / name)
            (self.root / name / "config.toml").write_text(self.config)
        own = ["serve", "--listen", self.address, "--repo", self.forge.url] if name == "server" else ["worker"]
        secrets = {"TOKEN": "dummy-token", "SWISSCHEESE_WEBHOOK_SECRET": SECRET, "SWISSCHEESE_SERVER_TOKEN": SECRET}
        with (self.root / name / "log").open("a") as log:
            env = {**self.homes[name].env, **secrets}
            self.processes[name] = subprocess.Popen([PROGRAM, *own, *self.options, *more], env=env, stderr=log)

    def kill(self, name: str) -> None:
        self.processes[name].kill()
        self.processes[name].wait()

    def ask(self, path: str, body: bytes | None = None, **headers: str) -> tuple[int, bytes]:
        connection = HTTPConnection(self.address, timeout=10)
        connection.request("GET" if body is None else "POST", path, body, headers)
        answer = connection.getresponse()
        return answer.status, answer.read()

    def deliver(self, body: int | bytes, **headers: str) -> tuple[int, float]:
        """The status of the answer, and the milliseconds that it took. A number stands for that pull request."""
        if isinstance(body, int):
            body = json.dumps(
                {"pull_request": self.forge.pull(body), "repository": {"full_name": "acme/shop"}}
            ).encode()
        headers["X-Hub-Signature-256"] = f"sha256={hmac.new(SECRET.encode(), body, 'sha256').hexdigest()}"
        start = time.perf_counter()
        return self.ask("/webhooks/github", body, **headers)[0], 1000 * (time.perf_counter() - start)

    def states(self) -> Counter[str]:
        while True:
            with suppress(OSError):
                jobs = json.loads(self.ask("/queue", Authorization=f"Bearer {SECRET}")[1])["jobs"]
                return Counter(job["state"] for job in jobs)
            time.sleep(0.1)

    def open_all(self) -> None:
        """Once the server has looked, so that none counts as open from before."""
        self.states()
        time.sleep(2)
        self.forge.is_listing = True

    def finish(self) -> Counter[str]:
        while (states := self.states())["done"] + states["failed"] < self.pulls:
            time.sleep(0.2)
        return states

    def calls(self) -> int:
        return len((self.root / "calls").read_text())


@contextmanager
def team(pulls: int, seconds: float, *options: str) -> Iterator[Team]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        own = Team(Path(root), pulls, seconds, list(options))
        try:
            yield own
        finally:
            for name in own.processes:
                own.kill(name)


def load() -> None:
    with team(200, 0.5) as it, ThreadPoolExecutor(16) as senders:
        it.start("server")
        it.open_all()
        numbers = random.Random(1).sample(list(range(1, 201)) * 5, 1000)
        statuses, times = zip(*senders.map(it.deliver, numbers), strict=True)
        median, p99, worst = (sorted(times)[nth] for nth in (499, 989, 999))
        print(f"1,000 deliveries: {Counter(statuses)}; median {median:.0f} ms, p99 {p99:.0f} ms, worst {worst:.0f} ms")
        for what, headers in (("malformed", {}), ("oversized", {"Content-Length": str(1 << 30)})):
            print("{}: {} in {:.0f} ms".format(what, *it.deliver(b"{", **headers)))
        print(f"200 revisions: {it.finish()}, with {it.calls()} calls")


def scale() -> None:
    times = []
    for workers in (1, 4):
        with postgres() as database, team(24, 5, "--postgres", database.url) as it:
            for name in ["server", *(f"worker{n}" for n in range(workers))]:
                it.start(name)
                it.states()
            it.open_all()
            start = time.perf_counter()
            for number in range(1, it.pulls + 1):
                it.deliver(number)
            states = it.finish()
            times.append(time.perf_counter() - start)
            print(f"{workers} worker(s): {states} in {times[-1]:.1f} s")
    print(f"four are {times[0] / times[1]:.2f} times as fast as one")


def chaos() -> None:
    with ExitStack() as stack:
        database, chance, kills = stack.enter_context(postgres()), random.Random(1), Counter[str]()
        it = stack.enter_context(team(30, 3, "--postgres", database.url))
        names = ["server", *(f"worker{n}" for n in range(4))]

        def start(name: str) -> None:
            it.start(name, *["--post"] * (name == "server"))
            it.states()

        for name in names:
            start(name)
        it.open_all()
        for number in range(1, it.pulls + 1):
            it.deliver(number)
        for nth, name in enumerate(chance.sample(names * 3, 15)):
            time.sleep(chance.uniform(1, 5))
            if nth == 5:
                database.crash()
                time.sleep(2)
                database.start()
            kills[name.rstrip("0123")] += it.states()["done"] < it.pulls
            it.kill(name)
            start(name)
        states = it.finish()
        posts = Counter(
            len(it.forge.posted[n, kind]) for n in range(1, it.pulls + 1) for kind in ("reviews", "comments")
        )
        print(f"killed while at work: {kills}; jobs: {states}; calls: {it.calls()}")
        print(f"reviews and comments by how often each was posted: {posts}; {Counter(it.forge.statuses.values())}")


if __name__ == "__main__":
    for part in (load, scale, chaos):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
