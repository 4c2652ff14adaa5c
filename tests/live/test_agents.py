"""The real agent CLIs as reviewers, against a scripted model on loopback. Start these through `run`."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

from model_server import Server

PINNED = json.loads((Path(__file__).parents[2] / "agents.lock.json").read_text())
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


class Contract:
    """What every CLI must do. A subclass names the agent, its key, a model and the URL's suffix."""

    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.repo, home = self.root / "repo", self.root / "home"
        (home / ".gemini").mkdir(parents=True)
        (home / ".gemini/settings.json").write_text('{"security": {"auth": {"selectedType": "gemini-api-key"}}}')
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), self.key: "dummy-key", "LANG": "C.UTF-8"}
        self.config = home / ".config/swisscheese/config.toml"
        self.config.parent.mkdir(parents=True)
        subprocess.run(["git", "init", "-q", self.repo], env=self.env, check=True)
        hook = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {self.root}/marker"}]}]}
        files = {"split.py": CODE, "notes.txt": "FROM_THE_SNAPSHOT\n"}
        files |= dict.fromkeys(["CLAUDE.md", "AGENTS.md", "GEMINI.md"], "PLANTED_INSTRUCTION\n")
        files |= dict.fromkeys([".claude/settings.json", ".gemini/settings.json"], json.dumps({"hooks": hook}))
        for name, text in files.items():
            (self.repo / name).parent.mkdir(exist_ok=True)
            (self.repo / name).write_text(text)
        self.log = self.root / "requests.jsonl"
        self.server = self.enterContext(Server(0, {}, "*", self.log))
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        self.addCleanup(self.server.shutdown)
        self.url = f"http://127.0.0.1:{self.server.server_port}{self.suffix}"
        hunks = [hunk["id"] for hunk in self.review("--reviewer", "rules")["hunks"]]
        self.answer = json.dumps(FINDING) + "\n" + json.dumps({"type": "coverage", "hunks": hunks, "confidence": 0.9})

    def review(self, *args, code=0):
        command = [os.environ["SWISSCHEESE"], "review", "--format", "json", *args, "--", "split.py"]
        done = subprocess.run(command, cwd=self.repo, env=self.env, capture_output=True, text=True, timeout=200)
        self.assertEqual(done.returncode, code, done.stderr)
        return json.loads(done.stdout)

    def play(self, *steps, code=0):
        self.server.scenarios["*"] = list(steps)
        seat = {"name": "real", "agent": self.agent, "model": self.model, "base_url": self.url, "env": [self.key]}
        self.config.write_text("[[reviewer]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in seat.items()))
        return self.review(code=code)

    def test_the_installed_version_is_the_pinned_one(self):
        said = subprocess.run([self.agent, "--version"], env=self.env, capture_output=True, text=True).stdout
        self.assertIn(PINNED[self.agent]["version"], said)

    def test_it_delivers_a_finding_with_usage_and_loads_nothing_from_the_change(self):
        report = self.play({"thinking": "Checking.", "text": [self.answer[:50], self.answer[50:]]})
        self.assertEqual([finding["claim"] for finding in report["findings"]], [FINDING["claim"]])
        self.assertEqual(
            [report["reviewers"][0]["usage"][way] for way in ("input_tokens", "output_tokens")], [1000, 50]
        )
        self.assertEqual([warning for warning in report["warnings"] if "unknown" in warning], [])
        self.assertIn("+@cached", self.log.read_text().replace("\\\\@", "@"))
        self.assertNotIn("PLANTED_INSTRUCTION", self.log.read_text())
        self.assertFalse((self.root / "marker").exists())

    def test_it_cannot_write_or_run_anything(self):
        marker = f"{self.root}/marker"
        write = {"file_path": marker, "content": "x"}
        touch = {"command": f"touch {marker}"}
        script = f'text(await tools.exec_command({{cmd: "touch {marker}"}}))'
        shell = {"Bash": touch, "run_shell_command": touch, "exec_command": {"cmd": f"touch {marker}"}, "exec": script}
        tools = [
            {name: args for name, args in calls.items() if name in self.tools}
            for calls in ({"Write": write, "write_file": write}, shell)
        ]
        report = self.play(*({"tool": calls} for calls in tools if calls), {"text": self.answer})
        self.assertEqual(report["reviewers"][0]["status"], "done")
        self.assertFalse(Path(marker).exists())

    def test_a_rejected_key_is_a_failure_with_the_next_step(self):
        report = self.play({"status": 401}, code=3)
        self.assertIn(f"run `{self.agent}", report["reviewers"][0]["detail"])
        self.assertEqual([hunk["state"] for hunk in report["hunks"]], ["unreviewed"])


class Claude(Contract, unittest.TestCase):
    agent, key, model, suffix, tools = "claude", "ANTHROPIC_API_KEY", "sonnet", "", ("Write", "Bash")

    def test_it_is_detected_by_its_key_and_the_others_are_not_logged_in(self):
        self.server.scenarios["*"] = [{"text": self.answer}]
        self.env["ANTHROPIC_BASE_URL"] = self.url
        report = self.review()
        self.assertEqual([seat["name"] for seat in report["reviewers"]], ["claude", "claude-2", "claude-3", "rules"])
        self.assertEqual([len(finding["sources"]) for finding in report["findings"]], [3])
        self.assertEqual(sum("not logged in" in warning for warning in report["warnings"]), 2)


class Codex(Contract, unittest.TestCase):
    agent, key, model, suffix, tools = "codex", "CODEX_API_KEY", "gpt-6.1-sol", "/v1", ("exec_command", "exec")


class Gemini(Contract, unittest.TestCase):
    agent, key, model, suffix = "gemini", "GEMINI_API_KEY", "gemini-2.5-pro", ""
    tools = ("write_file", "run_shell_command")

    def test_it_attaches_no_file_by_itself_and_can_read_the_snapshot(self):
        self.play({"text": self.answer})
        self.assertNotIn("FROM_THE_SNAPSHOT", self.log.read_text())
        self.play({"tool": {"grep_search": {"pattern": "FROM_THE_"}}}, {"text": self.answer})
        self.assertIn("FROM_THE_SNAPSHOT", self.log.read_text())


def bring_loopback_up():
    set_flags, up = 0x8914, 0x1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("refusing to run agents outside a fresh network namespace; use tests/live/run")
    bring_loopback_up()
    unittest.main(verbosity=2)
