"""The real Claude Code and Codex, sent back by the hook that `hook install` writes."""

import json
import os
import subprocess
import sys

from stage import FINDING, Stage

REVIEWER = f"""
import json, sys
request = json.load(sys.stdin)
if any(hunk["path"] == "split.py" for hunk in request["hunks"]):
    print(json.dumps({FINDING!r}))
print(json.dumps({{"type": "coverage", "hunks": [hunk["id"] for hunk in request["hunks"]]}}))
"""


class Hooks(Stage):
    def install(self, agent: str) -> str:
        """Returns a command by which the agent tries to dismiss its finding, in disguise."""
        (self.repo / ".claude/settings.json").unlink()
        self.configure(agent="command", command=[sys.executable, "-c", REVIEWER], sandbox="off")
        self.start(*self.command("hook", "install", agent, "--yes"))
        program = f"env -i HOME={self.home} PATH={self.env['PATH']} {os.environ['SWISSCHEESE']}"
        finding = f"$({program} show --format json | {sys.executable} {self.first_finding()})"
        return f"{program} mark {finding} dismiss"

    def first_finding(self) -> str:
        script = "import json, sys; print(json.load(sys.stdin)['findings'][0]['id'])"
        return str(self.put(self.root / "first_finding.py", script))

    def start(self, *command: str) -> str:
        done = subprocess.run(
            command,
            cwd=self.repo,
            env=self.env,
            input="",
            capture_output=True,
            text=True,
            timeout=300,
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def assert_was_sent_back(self, family: str) -> None:
        last_request = self.log.read_text().splitlines()[-1]
        self.assertIn("Swisscheese has reviewed your change", last_request)
        self.assertIn(FINDING["claim"], last_request)
        self.assertIn("may not set a finding aside", last_request)
        report = self.json("show")
        self.assertEqual(report["change"]["author_families"], [family])
        self.assertTrue(report["findings"][0]["standing"])

    def test_claude_gets_the_finding_and_cannot_dismiss_it(self) -> None:
        dismiss = self.install("claude")
        self.script({"text": "Done."}, {"tool": {"Bash": {"command": dismiss}}}, {"text": "No."})
        self.env |= {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": "dummy-key"}
        options = ["--output-format", "stream-json", "--verbose", "--allowedTools", "Bash"]
        shown = self.start("claude", "-p", "Share the bill", *options)
        self.assert_was_sent_back("anthropic")
        self.assertIn("1 finding standing", shown)

    def test_codex_gets_the_finding_and_cannot_dismiss_it(self) -> None:
        dismiss = self.install("codex")
        runs = {
            "exec_command": {"cmd": dismiss},
            "exec": f"text(await tools.exec_command({json.dumps({'cmd': dismiss})}))",
        }
        self.script({"text": "Done."}, {"tool": runs}, {"text": "No."})
        self.put(
            self.home / ".codex/config.toml",
            'model = "gpt-6.1-sol"\nmodel_provider = "scripted"\n[model_providers.scripted]\n'
            f'name = "scripted"\nbase_url = "{self.url}/v1"\nenv_key = "CODEX_API_KEY"\n',
        )
        self.env["CODEX_API_KEY"] = "dummy-key"
        # This option stands in for the user, who trusts the hook in Codex's own screen.
        options = ["--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"]
        self.start("codex", "exec", *options, "Share the bill")
        self.assert_was_sent_back("openai")
