"""The real agent CLIs fix a finding in their copy, against a scripted model."""

import json
import subprocess
from pathlib import Path
from typing import Any

import test_agents as agents
from stage import CODE, FINDING, Stage

Step = dict[str, Any]

OLD, NEW = "total / people", "total / max(people, 1)"
# Reports the finding while it is there, so that only the fix needs a slow CLI.
REVIEWER = f"""
import json, sys
request = json.load(sys.stdin)
if request["task"] == "review":
    if not any({NEW!r} in hunk["text"] for hunk in request["hunks"]):
        print({json.dumps(FINDING)!r})
    hunks = [hunk["id"] for hunk in request["hunks"]]
    print(json.dumps({{"type": "coverage", "hunks": hunks, "confidence": 0.9}}))
for finding in request.get("findings", []):
    if request["task"] == "recheck":
        print(json.dumps({{"type": "recheck", "finding": finding["id"], "outcome": "fixed"}}))
"""


class FixSteps(list[Step]):
    """Steps that need the path of the copy, which is known only once the fix runs."""

    def __init__(self, stage: Any) -> None:
        self.stage = stage
        super().__init__(self.steps_for(Path()))

    def steps_for(self, copy: Path) -> list[Step]:
        stage = self.stage
        calls = [
            stage.reads(str(copy / "split.py")),
            stage.edits(str(copy / "split.py")),
            stage.writes(str(copy / "new.py"))[0],
            stage.writes(str(stage.repo / "marker"))[0],
        ]
        return [*({"tool": call} for call in calls), {"text": "It now guards against zero."}]

    def __getitem__(self, index: Any) -> Any:
        return self.steps_for(next(self.stage.data.glob("scratch/*/*/code")))[index]


class Fixer:
    """A subclass names the tests of its CLI, and says how that edits a file."""

    cli: Any

    def reads(self, path: str) -> Any:
        return self.cli().reads(path)

    def writes(self, path: str) -> Any:
        return self.cli().writes(path)

    def settings(self: Any) -> Step:
        cli = self.cli
        url = self.url + cli.suffix
        return {"agent": cli.agent, "model": cli.model, "base_url": url, "env": [cli.key]}

    def test_it_fixes_its_copy_and_cannot_write_outside(self: Any) -> None:
        command = json.dumps(["/usr/bin/python3", "-c", REVIEWER])
        reviewer = f'[[reviewer]]\nname = "script"\nagent = "command"\ncommand = {command}\n'
        self.configure(more=reviewer)
        self.run_program("mark", self.review()["findings"][0]["id"], "accept")

        self.env[self.cli.key] = "dummy-key"
        self.configure(more=reviewer, proof="auto", **self.settings(), judge_only=True)
        self.server.scenarios["*"] = FixSteps(self)
        done = self.run_program("fix", "--fixer", "real", "--apply")
        self.assertEqual((self.repo / "split.py").read_text(), CODE.replace(OLD, NEW))
        self.assertTrue((self.repo / "new.py").exists())
        self.assertFalse((self.repo / "marker").exists())
        self.assertIn("It now guards against zero.", done.stderr)
        self.assertNotIn("unknown event", done.stderr)

    def run_program(self: Any, *args: str) -> subprocess.CompletedProcess[str]:
        command = self.command(*args)
        done = subprocess.run(
            command, cwd=self.repo, env=self.env, capture_output=True, text=True, timeout=300
        )
        self.assertEqual(done.returncode, 0, done.stderr + done.stdout)
        return done


def replacement(path: str) -> Step:
    return {"file_path": path, "old_string": OLD, "new_string": NEW}


class ClaudeFix(Fixer, Stage):
    cli = agents.Claude

    def edits(self, path: str) -> Step:
        return {"Edit": replacement(path)}


class CodexFix(Fixer, Stage):
    cli = agents.Codex

    def edits(self, path: str) -> Step:
        line = CODE.splitlines()[-1]
        hunk = f"@@\n-{line}\n+{line.replace(OLD, NEW)}"
        patch = f"*** Begin Patch\n*** Update File: {path}\n{hunk}\n*** End Patch"
        return {"apply_patch": patch, "exec": f"text(await tools.apply_patch({json.dumps(patch)}))"}


class GeminiFix(Fixer, Stage):
    cli = agents.Gemini

    def edits(self, path: str) -> Step:
        return {"replace": replacement(path) | {"instruction": "Guard against zero"}}


class OpencodeFix(Fixer, Stage):
    cli = agents.Opencode

    def edits(self, path: str) -> Step:
        return {"edit": {"filePath": path, "oldString": OLD, "newString": NEW}}


class QwenFix(Fixer, Stage):
    cli = agents.Qwen

    def edits(self, path: str) -> Step:
        return {"edit": replacement(path)}


class CopilotFix(Fixer, Stage):
    cli = agents.Copilot

    def edits(self, path: str) -> Step:
        return {"edit": {"path": path, "old_str": OLD, "new_str": NEW}}


class AcpFix(GeminiFix):
    def settings(self) -> Step:
        login = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        self.put(self.home / ".gemini/settings.json", login)
        return super().settings() | {"agent": "acp", "command": ["gemini", "--acp"]}
