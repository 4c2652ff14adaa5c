"""A scratch home, a repository with one change, and a scripted model on loopback."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path

from model_server import Server

CODE = "@cached\ndef share(total, people):\n    return total / people  # see @notes.txt\n"
FINDING = {
    "type": "finding",
    "severity": "warning",
    "category": "correctness",
    "path": "split.py",
    "line_start": 3,
    "quote": "return total / people",
    "claim": "It divides by zero when there are no people",
}
# Asking a CLI about itself takes seconds, so the tests share the answers.
PROBES = tempfile.TemporaryDirectory()


class Stage(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.repo, self.home = self.root / "repo", self.root / "home"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.data = self.home / ".local/share/swisscheese"
        self.data.mkdir(parents=True)
        (self.data / "probes").symlink_to(PROBES.name)
        subprocess.run(["git", "init", "-q", self.repo], env=self.env, check=True)
        hook = {
            "SessionStart": [
                {"hooks": [{"type": "command", "command": f"touch {self.root}/marker"}]}
            ]
        }
        files = {"split.py": CODE, "notes.txt": "FROM_THE_SNAPSHOT\n"}
        files |= dict.fromkeys(
            ["CLAUDE.md", "AGENTS.md", "GEMINI.md", "QWEN.md"], "PLANTED_INSTRUCTION\n"
        )
        files |= {
            f".{name}/settings.json": {"hooks": hook} for name in ("claude", "gemini", "qwen")
        }
        for name, content in files.items():
            self.put(self.repo / name, content)
        self.configure(sandbox="auto", debate="auto")
        self.log = self.root / "requests.jsonl"
        self.server = self.serve(Server(0, {}, "*", self.log))
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        hunks = [hunk["id"] for hunk in self.review("--reviewer", "rules")["hunks"]]
        self.coverage = {"type": "coverage", "hunks": hunks, "confidence": 0.9}
        self.answer = f"{json.dumps(FINDING)}\n{json.dumps(self.coverage)}"

    def serve(self, server):
        threading.Thread(
            target=self.enterContext(server).serve_forever, args=[0.05], daemon=True
        ).start()
        self.addCleanup(server.shutdown)
        return server

    def put(self, path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def refuse_bubblewrap(self):
        """As Ubuntu 24.04 does, whose Landlock has ABI 4."""
        # Codex takes the copy that it ships if this one does not list its options.
        script = f"""#!/bin/sh
            case $1 in --help | --version) exec {Path(shutil.which("bwrap")).resolve()} "$1" ;; esac
            echo 'bwrap: setting up uid map: Permission denied' >&2
            exit 1
        """
        self.put(self.root / "bin/bwrap", script).chmod(0o755)
        self.env |= {"PATH": f"{self.root}/bin:{self.env['PATH']}", "SWISSCHEESE_LANDLOCK_ABI": "4"}

    def configure(self, sandbox="require", more="", debate="off", proof="off", **seat):
        lines = "".join(
            f"{key} = {json.dumps(value)}\n" for key, value in {"name": "real", **seat}.items()
        )
        text = f'[proof]\nmode = "{proof}"\n'
        text += f'[review]\nsandbox = "{sandbox}"\ndebate = "{debate}"\n{more}\n' + (
            f"[[reviewer]]\n{lines}" if seat else ""
        )
        self.put(self.home / ".config/swisscheese/config.toml", text)

    def command(self, *args):
        return [os.environ["SWISSCHEESE"], *args]

    def json(self, *args, code=0):
        command = self.command(args[0], "--format", "json", *args[1:])
        done = subprocess.run(
            command, cwd=self.repo, env=self.env, capture_output=True, text=True, timeout=300
        )
        self.assertEqual(done.returncode, code, done.stderr + done.stdout[:3000])
        return json.loads(done.stdout)

    def review(self, *args, code=0):
        """In full, so that a test's second review runs its reviewer again."""
        return self.json("review", "--full", *args, "--", "split.py", code=code)

    def script(self, *steps):
        self.server.scenarios["*"] = list(steps)
