"""Just enough of GitHub, with real git behind it, to review and post. It checks nothing."""

import json
import subprocess
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ME = {"login": "me", "id": 1, "type": "User"}


class Forge(ThreadingHTTPServer):
    """Each pull request adds one file of one line."""

    request_queue_size = 128

    def __init__(self, folder: Path, pulls: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.host = folder, f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/acme/shop"
        self.posted: dict[tuple[int, str], list[dict[str, Any]]] = defaultdict(list)
        self.statuses: dict[str, str] = {}
        self.is_listing = False
        self.requests: list[str] = []

        def commit(ref: str, parent: str, name: str) -> str:
            committer = "committer Dev <dev@example.test> 1700000000 +0000"
            header = f"commit {ref}\n{committer}\ndata 3\nAdd\n{parent}"
            return f"{header}M 644 inline {name}.txt\ndata <<END\nmarker {name}\nEND\n"

        heads = (
            commit(f"refs/pull/{n}/head", "from refs/heads/main\n", f"f{n}")
            for n in range(1, pulls + 1)
        )
        folder.mkdir()
        self.git("init", "--bare", "--initial-branch=main")
        self.git(
            "fast-import", given=(commit("refs/heads/main", "", "base") + "".join(heads)).encode()
        )
        self.refs = {
            ref: sha for sha, ref in map(str.split, self.git("show-ref").decode().splitlines())
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def git(self, *args: str, given: bytes = b"") -> bytes:
        env = {"PATH": "/usr/bin:/bin:/usr/local/bin", "GIT_PROTOCOL": "version=2"}
        return subprocess.run(
            ["git", *args], cwd=self.folder, env=env, input=given, capture_output=True
        ).stdout

    def handle_error(self, request: object, client_address: object) -> None:
        """Clients are killed in the middle of requests."""

    def pull(self, number: int) -> dict[str, Any]:
        return {
            **{"number": number, "title": "Add", "state": "open", "user": {"login": "author"}},
            "head": {"ref": f"b{number}", "sha": self.refs[f"refs/pull/{number}/head"]},
            "base": {
                "ref": "main",
                "sha": self.refs["refs/heads/main"],
                "repo": {"full_name": "acme/shop"},
            },
        }

    def answer(self, method: str, path: list[str], sent: dict[str, Any]) -> object:
        match method, path:
            case _, ["v3", "user"]:
                return ME
            case _, ["graphql"]:
                threads = {"nodes": [], "pageInfo": {"hasNextPage": False}}
                return {"data": {"repository": {"pullRequest": {"reviewThreads": threads}}}}
            case _, ["R"]:
                return {"full_name": "acme/shop", "clone_url": f"{self.url}.git"}
            case _, ["R", "pulls"]:
                return [self.pull(n) for n in range(1, len(self.refs)) if self.is_listing]
            case _, ["R", "pulls", number] if number.isdigit():
                return self.pull(int(number))
            case _, ["R", "pulls", number, "files"]:
                return [
                    {"filename": f"f{number}.txt", "patch": f"@@ -0,0 +1 @@\n+marker f{number}"}
                ]
            case "GET", ["R", "pulls", number, kind]:
                return self.posted[int(number), kind]
            case "POST", ["R", "pulls", number, "reviews"]:
                for kind, posts in (
                    ("comments", sent["comments"]),
                    ("reviews", [{**sent, "state": "COMMENTED"}]),
                ):
                    own = self.posted[int(number), kind]
                    own += [
                        {**post, "id": len(own) + nth + 1, "user": ME}
                        for nth, post in enumerate(posts)
                    ]
                return {"id": 1}
            case "POST", ["R", "statuses", commit]:
                self.statuses[commit] = sent["state"]
                return {}
            case _, ["R", "commits", *_]:
                return {"check_runs": [], "statuses": []}
        return []


class Handler(BaseHTTPRequestHandler):
    server: Forge

    def serve(self) -> None:
        path, given = (
            self.path.split("?")[0],
            self.rfile.read(int(self.headers.get("Content-Length", 0))),
        )
        self.server.requests.append(path)
        if ".git/" in path:
            is_opening = path.endswith("/info/refs")
            kind = f"application/x-git-upload-pack-{'advertisement' if is_opening else 'result'}"
            body = self.server.git(
                "upload-pack",
                "--stateless-rpc",
                *["--advertise-refs"] * is_opening,
                ".",
                given=given,
            )
        else:
            route = path.removeprefix("/api/").replace("v3/repos/acme/shop", "R").split("/")
            answer = self.server.answer(self.command, route, json.loads(given or "{}"))
            kind, body = "application/json", json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = serve

    def log_message(self, format: str, *args: object) -> None:
        pass
