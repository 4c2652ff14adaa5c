"""The server under load, with one worker and with four, and with its processes killed at random.

    serve.py [load] [idle] [scale] [chaos] [--peer PROGRAM]

`scale` and `chaos` need a release build with `--features workers`, and PostgreSQL. With a peer,
such as an earlier release, `load` has the two take turns.
"""

import argparse
import hmac
import json
import random
import socket
import statistics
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
name=$(printf %s "$request" | /bin/grep -oE 'marker f[0-9]+' | /usr/bin/head -1)
name=${name#marker }
printf '{"type":"finding","severity":"warning","category":"correctness","path":"%s.txt",' "$name"
echo '"line_start":1,"quote":"marker","claim":"The marker is wrong"}'
hunk=$(printf %s "$request" | /bin/grep -oE 'hunk [0-9a-f]{8}' | /usr/bin/head -1)
printf '{"type":"coverage","hunks":["%s"]}\n' "${hunk#hunk }"
"""
CLEARS = "".join(
    line
    for line in REVIEWER.splitlines(keepends=True)
    if "finding" not in line and "claim" not in line
)


class Team:
    """A forge, a server and its workers, each with a home of its own."""

    def __init__(self, root: Path, pulls: int, seconds: float, options: list[str]) -> None:
        self.root, self.pulls, self.options, self.forge = (
            root,
            pulls,
            options,
            Forge(root / "forge", pulls),
        )
        self.program = PROGRAM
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
        own = (
            ["serve", "--listen", self.address, "--repo", self.forge.url]
            if name == "server"
            else ["worker"]
        )
        secrets = {
            "TOKEN": "dummy-token",
            "SWISSCHEESE_WEBHOOK_SECRET": SECRET,
            "SWISSCHEESE_SERVER_TOKEN": SECRET,
        }
        with (self.root / name / "log").open("a") as log:
            env = {**self.homes[name].env, **secrets}
            self.processes[name] = subprocess.Popen(
                [self.program, *own, *self.options, *more], env=env, stderr=log
            )

    def kill(self, name: str) -> None:
        self.processes[name].kill()
        self.processes[name].wait()

    def ask(self, path: str, body: bytes | None = None, **headers: str) -> tuple[int, bytes]:
        connection = HTTPConnection(self.address, timeout=10)
        connection.request("GET" if body is None else "POST", path, body, headers)
        answer = connection.getresponse()
        return answer.status, answer.read()

    def deliver(self, body: int | bytes, **headers: str) -> tuple[int, float]:
        """The answer's status, and its time in milliseconds. A number names a pull request."""
        if isinstance(body, int):
            body = json.dumps(
                {"pull_request": self.forge.pull(body), "repository": {"full_name": "acme/shop"}}
            ).encode()
        headers["X-Hub-Signature-256"] = (
            f"sha256={hmac.new(SECRET.encode(), body, 'sha256').hexdigest()}"
        )
        start = time.perf_counter()
        return self.ask("/webhooks/github", body, **headers)[0], 1000 * (
            time.perf_counter() - start
        )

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

    def requests_in_a_poll(self) -> int:
        """Counted from one listing of the pull requests to the next."""
        self.forge.requests.clear()
        while (
            len(
                listings := [
                    at for at, path in enumerate(self.forge.requests) if path.endswith("/pulls")
                ]
            )
            < 2
        ):
            time.sleep(0.2)
        return listings[1] - listings[0]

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


def load_once(program: Path) -> float:
    """Returns the 99th percentile of the time to answer a delivery."""
    with team(200, 0.5) as it, ThreadPoolExecutor(16) as senders:
        it.program = program
        it.start("server")
        it.open_all()
        numbers = random.Random(1).sample(list(range(1, 201)) * 5, 1000)
        statuses, times = zip(*senders.map(it.deliver, numbers), strict=True)
        median, p99, worst = (sorted(times)[nth] for nth in (499, 989, 999))
        print(
            f"{program.name}: {Counter(statuses)}; "
            f"median {median:.0f} ms, p99 {p99:.0f} ms, worst {worst:.0f} ms"
        )
        for what, headers in (("malformed", {}), ("oversized", {"Content-Length": str(1 << 30)})):
            print("  {}: {} in {:.0f} ms".format(what, *it.deliver(b"{", **headers)))
        print(f"  200 revisions: {it.finish()}, with {it.calls()} calls")
        return float(p99)


def load(peer: Path | None) -> None:
    if peer is None:
        load_once(PROGRAM)
        return
    rounds = [(load_once(PROGRAM), load_once(peer)) for _ in range(3)]
    own, other = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"p99 is {own:.0f} ms, and {own / other:.2f} times the peer's")


def idle() -> None:
    for pulls, has_findings in ((20, False), (200, False), (20, True)):
        with team(pulls, 0, "--post", "--backlog", str(pulls)) as it:
            it.config = (
                it.config.replace("[serve]", "poll = 1\n[serve]") + "write_interval_ms = 0\n"
            )
            if not has_findings:
                it.config = it.config.replace(json.dumps(REVIEWER), json.dumps(CLEARS))
            it.forge.is_listing = True
            it.start("server")
            it.finish()
            it.requests_in_a_poll()
            kind = "with a comment each" if has_findings else "without findings"
            print(
                f"an idle poll of {pulls} pull requests {kind}: {it.requests_in_a_poll()} requests"
            )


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
            len(it.forge.posted[n, kind])
            for n in range(1, it.pulls + 1)
            for kind in ("reviews", "comments")
        )
        print(f"killed while at work: {kills}; jobs: {states}; calls: {it.calls()}")
        print(
            f"reviews and comments by how often each was posted: {posts}; "
            f"{Counter(it.forge.statuses.values())}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["load", "idle", "scale", "chaos"])
    parser.add_argument("--peer", type=lambda path: Path(path).resolve())
    args = parser.parse_args()
    if "load" in args.parts:
        load(args.peer)
    for part in (idle, scale, chaos):
        if part.__name__ in args.parts:
            part()


if __name__ == "__main__":
    main()
