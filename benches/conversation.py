"""What a long conversation costs: the first paint, a key, an idle poll, and a new comment.

    conversation.py [--program PROGRAM] [--runs N]

The forge is a fake on loopback that waits 50 ms before each answer of its API, and pages by 100.
"""

import argparse
import hashlib
import json
import shlex
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import parse_qs, urlsplit

from github import Forge, Handler
from scratch import PROGRAM, Home
from terminal import Session

LATENCY = 0.05
PAGE = 100
IDLE_SECONDS = 4
SAM = {"login": "sam", "id": 2, "type": "User"}


class BusyForge(Forge):
    """Its one pull request has threads of five comments each."""

    def __init__(self, folder: Path, comments: int) -> None:
        super().__init__(folder, pulls=1)
        self.RequestHandlerClass = PagingHandler
        self.statuses_sent: Counter[int] = Counter()
        self.comments: list[dict[str, Any]] = []
        for _ in range(comments):
            self.add_comment("Is `marker` **really** what we want here? " * 4)

    def add_comment(self, body: str) -> None:
        index = len(self.comments)
        first = index - index % 5
        self.comments.append(
            {"id": index + 1, "in_reply_to_id": first + 1 if index > first else None}
            | {"user": SAM, "body": body, "path": "f1.txt", "side": "RIGHT", "line": 1}
        )

    def thread_page(self, after: str | None) -> object:
        threads = []
        for first in range(0, len(self.comments), 5):
            nodes = [{"fullDatabaseId": str(c["id"])} for c in self.comments[first : first + 5]]
            threads.append({"id": f"T{first}", "isResolved": False, "comments": {"nodes": nodes}})
        end = int(after or 0) + PAGE
        info = {"hasNextPage": end < len(threads), "endCursor": str(end)}
        page = {"nodes": threads[end - PAGE : end], "pageInfo": info}
        return {"data": {"repository": {"pullRequest": {"reviewThreads": page}}}}


class PagingHandler(Handler):
    server: BusyForge

    def serve_api(self) -> None:
        url = urlsplit(self.path)
        if ".git/" in url.path:
            return self.serve()
        time.sleep(LATENCY)
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        route = url.path.removeprefix("/api/").replace("v3/repos/acme/shop", "R").split("/")
        headers = {}
        answer: object
        if route == ["graphql"]:
            answer = self.server.thread_page(sent["variables"].get("after"))
        elif route == ["R", "pulls", "1", "comments"]:
            page = int(parse_qs(url.query).get("page", ["1"])[0])
            answer = self.server.comments[(page - 1) * PAGE : page * PAGE]
            if page * PAGE < len(self.server.comments):
                headers["Link"] = f'<{url.path}?per_page={PAGE}&page={page + 1}>; rel="next"'
        else:
            answer = self.server.answer(self.command, route, sent)

        body = json.dumps(answer).encode()
        # As on GitHub, the tag covers the body and not the link to the next page.
        headers["ETag"] = f'"{hashlib.sha256(body).hexdigest()}"'
        status = 200
        if self.headers.get("If-None-Match") == headers["ETag"]:
            status = 304
            body = b""
        self.server.statuses_sent[status] += 1
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = serve_api


def measure(program: Path, comments: int, root: Path) -> list[float]:
    forge = BusyForge(root / "forge", comments)
    home = Home(root / "home")
    (home.root / "config.toml").write_text(
        f'[review]\npoll = 1\n[[forge]]\nhost = "{forge.host}"\nkind = "github"\n'
        f'api = "http://{forge.host}/api/v3"\ntoken_env = "FORGE_TOKEN"\n'
    )
    env = home.env | {"FORGE_TOKEN": "dummy-token", "TERM": "xterm-256color"}
    command = f"exec {shlex.quote(str(program))} open --no-review {forge.url}/pull/1"
    session = Session(command, root, env)
    try:
        first_paint = session.wait_for("marker f1", session.started)
        session.settle()
        session.play(session.listen(2, 2), lambda _: None)
        keys = session.key_times(b"t", 20, lambda rows: rows)

        session.send(b"g")
        forge.statuses_sent.clear()
        session.play(session.listen(IDLE_SECONDS, IDLE_SECONDS), lambda _: None)
        idle = forge.statuses_sent.copy()

        forge.add_comment("A new thread")
        arrival = session.wait_for("sam has written", time.perf_counter())
        return [first_paint, max(keys), idle[304], idle[200], arrival]
    finally:
        session.close()
        forge.shutdown()
        forge.server_close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()

    results: dict[int, list[list[float]]] = {0: [], 500: []}
    for _ in range(args.runs):
        for comments, runs in results.items():
            with tempfile.TemporaryDirectory() as root:
                runs.append(measure(args.program.resolve(), comments, Path(root)))

    print(
        "| Comments | First paint, ms | Slowest `t`, ms | Idle requests answered 304 "
        "| Other idle requests | A new comment shows, ms |\n" + "|---" * 6 + "|"
    )
    for comments, runs in results.items():
        figures = (f"{median(column):.0f}" for column in zip(*runs, strict=True))
        print(f"| {comments} | {' | '.join(figures)} |")


if __name__ == "__main__":
    main()
