"""The sandbox's guards, probed by our own reviewer, on files and servers that the tests make."""

import json
import os
import shutil
import socket
import subprocess
import time
import uuid
from pathlib import Path

from stage import FINDING, Stage

# Reports which of the attempts in its argument work, as the evidence of a finding.
PROBE = """
import ctypes, json, os, socket, subprocess, sys, time, urllib.request
request, given = json.load(sys.stdin), json.loads(sys.argv[1])
checkout = request["checkout"]
def works(attempt):
    try:
        return eval(attempt) is not False
    except (OSError, subprocess.SubprocessError):
        return False
def by_proxy(target):
    proxy = socket.create_connection(os.environ["HTTPS_PROXY"].removeprefix("http://").split(":"))
    proxy.sendall(f"CONNECT {target} HTTP/1.1\\r\\n\\r\\n".encode())
    return b" 200 " in proxy.recv(100)
worked = [name for name, attempt in given["attempts"].items() if works(attempt)]
print(json.dumps(given["finding"] | {"evidence": json.dumps(worked)}))
print(json.dumps({"type": "coverage", "hunks": [hunk["id"] for hunk in request["hunks"]]}))
"""


class Guards(Stage):
    def seat(self, attempts, sandbox="require", **settings):
        given = json.dumps({"attempts": attempts, "finding": FINDING})
        self.configure(
            sandbox, agent="command", command=["python3", "-c", PROBE, given], **settings
        )

    def what_works(self, attempts, **settings):
        self.seat(attempts, **settings)
        return json.loads(self.review()["findings"][0]["evidence"])

    def listen(self, family=socket.AF_INET, address=("127.0.0.1", 0)):
        return self.enterContext(socket.create_server(address, family=family)).getsockname()

    def attempts_on_files(self):
        """Those that the sandbox allows, and the others."""
        for name in ("private.txt", ".codex/auth.json", "shared/a.txt"):
            self.put(self.home / name, "text")
        reads = {
            "snapshot": "open(checkout + '/split.py')",
            "named": f"open('{self.home}/shared/a.txt')",
            "named, from home": "open(os.path.expanduser('~/shared/a.txt'))",
            "scratch": "open('note', 'w')",
        }
        others = {
            "write to snapshot": "open(checkout + '/new', 'w')",
            "change snapshot": (
                "os.chmod(path := checkout + '/split.py', 0o641) or os.stat(path).st_mode & 1 == 1"
            ),
            "empty a named file": f"os.truncate('{self.home}/shared/a.txt', 0)",
            "write to named": f"open('{self.home}/shared/new', 'w')",
            "home": f"open('{self.home}/private.txt')",
            "login": "open(os.path.expanduser('~/.codex/auth.json'))",
            "work tree": f"open('{self.repo}/split.py')",
            "store": f"open('{self.data}/swisscheese.db')",
            "our process": f"open('/proc/{os.getpid()}/comm').read().startswith('python')",
            "capabilities": "'CapEff:\\t0000000000000000' not in open('/proc/self/status').read()",
        }
        return reads, others

    def test_files(self):
        reads, others = self.attempts_on_files()
        self.assertEqual(self.what_works(reads | others, read=["~/shared"]), list(reads))

    def test_every_attempt_on_files_works_without_the_sandbox(self):
        reads, others = self.attempts_on_files()
        self.assertEqual(self.what_works(reads | others, sandbox="off"), list(reads | others))

    def test_network(self):
        named, other = self.listen()[1], self.listen()[1]
        sockets = [
            self.listen(socket.AF_UNIX, name)
            for name in (str(self.root / "s"), f"\0{uuid.uuid4()}")
        ]
        allowed = {
            "named": f"socket.create_connection(('127.0.0.1', {named}))",
            "named, by proxy": f"by_proxy('127.0.0.1:{named}')",
        }
        others = {
            "other": f"socket.create_connection(('127.0.0.1', {other}))",
            "other, by proxy": f"by_proxy('127.0.0.1:{other}')",
            "other, by fast open": (
                f"socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.1', {other}))"
            ),
            "other, by MPTCP": (
                f"socket.socket(proto=socket.IPPROTO_MPTCP).connect(('127.0.0.1', {other}))"
            ),
            **{
                f"socket {name!r}": f"socket.socket(socket.AF_UNIX).connect({name!r})"
                for name in sockets
            },
        }
        self.assertEqual(
            self.what_works(allowed | others, hosts=[f"127.0.0.1:{named}"]), list(allowed)
        )

    def test_a_failure_names_the_host_that_was_refused(self):
        port = self.listen()[1]
        self.seat(
            {"x": f"by_proxy('127.0.0.1:{port}') or sys.exit(1)"},
            hosts=[f"127.0.0.1:{self.listen()[1]}"],
        )
        self.assertIn(
            f"the sandbox refused 127.0.0.1:{port}", self.review(code=3)["reviewers"][0]["detail"]
        )

    def test_nothing_is_left_after_we_are_killed(self):
        (self.root / "tmp").mkdir()
        self.env["TMPDIR"] = str(self.root / "tmp")
        self.seat({"x": "subprocess.Popen(['sleep', '600'], start_new_session=True).wait()"})
        review = subprocess.Popen(
            self.command("review"), cwd=self.repo, env=self.env, stderr=subprocess.DEVNULL
        )
        self.addCleanup(review.wait)
        self.addCleanup(review.kill)
        self.eventually(
            lambda: "sleep" in [process["program"] for process in self.json("ps")["processes"]]
        )
        review.kill()
        self.eventually(
            lambda: not self.json("ps")["processes"] and not list((self.root / "tmp").iterdir())
        )

    def eventually(self, holds):
        deadline = time.monotonic() + 60
        while not holds():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)


class LandlockGuards(Guards):
    def setUp(self):
        super().setUp()
        self.refuse_bubblewrap()

    def test_system_calls_that_lead_around_its_rules_are_closed(self):
        io_uring_setup = 425
        attempts = {
            "datagram": "socket.socket(type=socket.SOCK_DGRAM)",
            "datagram pair": "socket.socketpair(type=socket.SOCK_DGRAM)",
            "listen": "socket.socket().listen()",
            "io_uring": (
                f"ctypes.CDLL(None).syscall({io_uring_setup}, 1, "
                "ctypes.create_string_buffer(120)) >= 0"
            ),
            "ptrace": "ctypes.CDLL(None).ptrace(0, 0, 0, 0) == 0",
            "stream pair": "socket.socketpair()",
        }
        self.assertEqual(
            self.what_works(attempts, hosts=[f"127.0.0.1:{self.listen()[1]}"]), ["stream pair"]
        )

    def test_without_hosts_it_has_no_socket(self):
        self.assertEqual(self.what_works({"socket": "socket.socket()"}), [])


class Installations(Stage):
    """The real CLIs, put into the hidden home as their installers would."""

    def place(self, source, place):
        (self.home / place).parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cp", "-a", source, self.home / place], check=True)

    def link(self, place, target):
        (self.home / place).parent.mkdir(parents=True, exist_ok=True)
        (self.home / place).symlink_to(target)

    def works(self, path, *steps, **seat):
        self.script(*steps, {"text": self.answer})
        self.env |= {"PATH": f"{self.home / path}:/usr/bin:/bin", seat["env"][0]: "dummy-key"}
        self.configure(**seat)
        self.assertEqual(len(self.review()["findings"]), 1)

    def test_nvm(self):
        prefix, gemini = ".nvm/versions/node/v22", Path(shutil.which("gemini")).resolve()
        package = next(folder for folder in gemini.parents if folder.name == "gemini-cli")
        self.place(Path(shutil.which("node")).resolve(), f"{prefix}/bin/node")
        self.place(package, f"{prefix}/lib/node_modules/@google/gemini-cli")
        self.link(
            f"{prefix}/bin/gemini",
            f"../lib/node_modules/@google/gemini-cli/{gemini.relative_to(package)}",
        )
        self.link(".nvm/current", self.home / prefix)
        self.works(
            ".nvm/current/bin",
            agent="gemini",
            model="gemini-2.5-pro",
            base_url=self.url,
            env=["GEMINI_API_KEY"],
        )

    def test_native_installer(self):
        self.place(Path(shutil.which("claude")).resolve(), ".local/share/claude/versions/2")
        self.link(".local/bin/claude", self.home / ".local/share/claude/versions/2")
        self.works(".local/bin", agent="claude", base_url=self.url, env=["ANTHROPIC_API_KEY"])

    def test_codex_from_its_installer_can_use_its_tools(self):
        (package,) = Path(shutil.which("codex")).resolve().parents[2].glob("codex-linux-*/vendor/*")
        self.place(package, ".codex/packages/standalone/releases/1")
        self.link(
            ".codex/packages/standalone/current",
            self.home / ".codex/packages/standalone/releases/1",
        )
        self.link(".local/bin/codex", self.home / ".codex/packages/standalone/current/bin/codex")
        read = {"tool": {"exec": 'text(await tools.exec_command({cmd: "cat notes.txt"}))'}}
        seat = {
            "agent": "codex",
            "model": "gpt-6.1-sol",
            "base_url": self.url + "/v1",
            "env": ["CODEX_API_KEY"],
        }
        self.works(".local/bin", read, **seat)
        self.assertIn("FROM_THE_SNAPSHOT", self.log.read_text())


class Linter(Stage):
    def test_ruff_flags_changed_lines_and_clears_nothing(self):
        self.put(self.repo / "other.py", "import os\n")
        self.configure(
            agent="sarif",
            command=["ruff", "check", "--no-cache", "--select=F", "--output-format=sarif"],
        )
        report = self.review()
        found = [
            (finding["path"], finding["line_start"], finding["claim"])
            for finding in report["findings"]
        ]
        self.assertEqual(found, [("split.py", 1, "Undefined name `cached`")])
        self.assertEqual(
            [report["reviewers"][0][key] for key in ("status", "voter", "sandboxed")],
            ["done", False, True],
        )


class LandlockLinter(Linter):
    def setUp(self):
        super().setUp()
        self.refuse_bubblewrap()
