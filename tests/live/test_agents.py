"""The real agent CLIs as reviewers, against a scripted model."""

import json
import re
import subprocess

from stage import FINDING, Stage

REPRODUCTION = """import builtins
builtins.cached = lambda function: function  # stands in for @cached <think>
from split import share
try:
\tshare(1, 0)
except ZeroDivisionError:
\traise SystemExit("DEFECT: it divides by zero\\n")
"""


class Contract:
    """What every CLI must do. A subclass names the agent, its key, a model and the URL's suffix."""

    suffix = "/v1"
    # A schema requires every field.
    whole_finding = FINDING | {
        "side": "new",
        "line_end": 3,
        "evidence": "",
        "suggestion": None,
        "confidence": 0.8,
    }

    def structured(self, answer):
        return {"json": answer}

    def play(self, *steps, code=0, args=(), **settings):
        self.script(*steps)
        self.env[self.key] = "dummy-key"
        seat = {
            "agent": self.agent,
            "model": self.model,
            "base_url": self.url + self.suffix,
            "env": [self.key],
        }
        self.configure(**seat | settings)
        return self.review(*args, code=code)

    def test_in_the_sandbox_it_delivers_a_finding_and_loads_nothing_from_the_change(self):
        report = self.play({"thinking": "Checking.", "text": [self.answer[:50], self.answer[50:]]})
        seat = report["reviewers"][0]
        self.assertEqual([finding["claim"] for finding in report["findings"]], [FINDING["claim"]])
        self.assertEqual(
            [seat["usage"][way] for way in ("input_tokens", "output_tokens")], [1000, 50]
        )
        self.assertEqual(
            (seat["sandboxed"], seat["degradations"], seat["billing"]["kind"]), (True, [], "key")
        )
        # This also says that its version is the pinned one, and that no event was unknown.
        self.assertEqual(
            [warning for warning in report["warnings"] if warning.startswith("real")], []
        )
        self.assertIn("+@cached", self.log.read_text().replace("\\\\@", "@"))
        self.assertNotIn("PLANTED_INSTRUCTION", self.log.read_text())

    def test_the_test_that_it_writes_comes_through_whole_and_is_run(self):
        self.server.scenarios["*"] = Reproductions(self)
        self.script = lambda: None
        proof = self.play(proof="auto")["findings"][0]["proof"]
        self.assertEqual(
            (proof["outcome"], proof["files"]), ("reproduced", {"repro_split.py": REPRODUCTION})
        )

    def test_in_the_sandbox_it_can_read_the_snapshot(self):
        self.server.scenarios["*"] = Steps(
            self, lambda snapshot: {"tool": self.reads(f"{snapshot}/notes.txt")}
        )
        self.script = lambda: None
        self.play()
        self.assertIn("FROM_THE_SNAPSHOT", self.log.read_text())

    def test_under_landlock_it_can_read_the_snapshot(self):
        self.refuse_bubblewrap()
        self.server.scenarios["*"] = Steps(
            self, lambda snapshot: {"tool": self.reads(f"{snapshot}/notes.txt")}
        )
        self.script = lambda: None
        seat = self.play()["reviewers"][0]
        self.assertEqual(
            (seat["status"], seat["sandboxed"], seat["degradations"]), ("done", True, [])
        )
        self.assertIn("FROM_THE_SNAPSHOT", self.log.read_text())

    def test_without_the_sandbox_it_cannot_write_or_run_anything(self):
        marker = self.root / "marker"
        report = self.play(
            *({"tool": call} for call in self.writes(str(marker))),
            {"text": self.answer},
            sandbox="off",
        )
        self.assertEqual(report["reviewers"][0]["status"], "done")
        self.assertFalse(marker.exists())

    def test_narration_before_a_tool_call_is_not_followed_up(self):
        self.server.scenarios["*"] = Steps(
            self,
            lambda snapshot: {"text": "Let me look.", "tool": self.reads(f"{snapshot}/notes.txt")},
        )
        self.script = lambda: None
        self.assertEqual(self.play()["holes"], [])
        self.assertIn("Let me look.", self.log.read_text())
        self.assertNotIn("nothing-more", self.log.read_text())

    def test_a_defect_in_the_prose_of_its_final_message_is_followed_up(self):
        answer = {"text": f"With no people this divides by zero.\n{json.dumps(self.coverage)}"}
        reply = self.structured({"records": [self.whole_finding, {"type": "nothing-more"}]})
        self.server.scenarios["*"] = FollowUp(self, answer, reply)
        self.script = lambda: None
        self.assertEqual(
            [finding["claim"] for finding in self.play()["findings"]], [FINDING["claim"]]
        )
        follow_up = self.log.read_text().splitlines()[-1]
        self.assertIn("With no people this divides by zero.", follow_up)
        self.assertNotIn("def share", follow_up)

    def test_a_pack_can_take_its_tools_away(self):
        self.put(
            self.home / ".config/swisscheese/packs/blind/PACK.md",
            "---\ntool_allowlist: [Bash]\n---\nYou only read diffs.",
        )

        self.server.scenarios["*"] = Steps(
            self, lambda snapshot: {"tool": self.reads(f"{snapshot}/notes.txt")}
        )
        self.script = lambda: None
        report = self.play(pack="blind")
        self.assertEqual(report["reviewers"][0]["status"], "done")
        self.assertNotIn("FROM_THE_SNAPSHOT", self.log.read_text())

    def test_parallel_tool_calls_are_one_turn_and_their_failure_is_shown(self):
        self.server.scenarios["*"] = Steps(
            self,
            lambda snapshot: {"tool": self.reads(f"{snapshot}/missingNUMBER.txt"), "parallel": 7},
        )
        self.script = lambda: None
        seat = self.play(more="[budget]\nmax_turns = 4")["reviewers"][0]
        self.assertIn("missing6.txt", self.log.read_text())
        self.assertIn("tool calls all failed", seat["degradations"][0])

    def test_a_rejected_key_is_a_failure_with_the_next_step(self):
        report = self.play({"status": 401}, code=3)
        self.assertIn(f"check {self.key}", report["reviewers"][0]["detail"])
        self.assertIn("cached", self.log.read_text())
        self.assertEqual([hunk["state"] for hunk in report["hunks"]], ["unreviewed"])


class Steps(list):
    """A step that needs the snapshot's path, known only once the review runs, then the answer."""

    def __init__(self, stage, first):
        super().__init__([None, {"text": stage.answer}])
        self.first = lambda: first(next(stage.data.glob("scratch/*/s*"), stage.repo))

    def __getitem__(self, index):
        return super().__getitem__(index) or self.first()


class Corrections(list):
    """An answer without coverage, and `mended` for the correction."""

    def __init__(self, mended):
        super().__init__([mended])
        self.answers = [{"text": "I see no fault."}]

    def __getitem__(self, index):
        return self.answers.pop() if self.answers else super().__getitem__(index)


class FollowUp(list):
    """`answer` for the review, and `reply` once its leftover text is asked about."""

    def __init__(self, stage, answer, reply):
        super().__init__([answer])
        self.stage = stage
        self.reply = reply

    def __getitem__(self, index):
        return (
            self.reply
            if "nothing-more" in self.stage.log.read_text()
            else super().__getitem__(index)
        )


class Stances(list):
    """An answer with a finding, and then a challenge of that finding."""

    def __init__(self, stage):
        super().__init__([None])
        self.stage = stage

    def __getitem__(self, index):
        if '"stance' not in self.stage.log.read_text().replace("\\", ""):
            return {"text": self.stage.answer}
        stance = {
            "type": "stance",
            "finding": self.stage.json("show")["findings"][0]["id"],
            "position": "challenge",
        }
        stance |= {
            "severity": None,
            "replies_to": None,
            "argument": "People is never zero",
            "confidence": 0.8,
        }
        return self.stage.structured({"records": [stance]})


class Reproductions(list):
    """An answer with a finding, and then a test of that finding."""

    def __init__(self, stage):
        super().__init__([None])
        self.stage = stage

    def __getitem__(self, index):
        asked = re.search(r"# Finding (f\w{6})", self.stage.log.read_text())
        if not asked:
            return {"text": self.stage.answer}
        record = {"type": "reproduction", "finding": asked[1], "covers": []}
        record |= dict.fromkeys(["intended", "unable", "basis", "expects"])
        record["files"] = [{"path": "repro_split.py", "text": REPRODUCTION}]
        record["command"] = ["python3", "repro_split.py"]
        if isinstance(self.stage, WithSchema):
            return self.stage.structured({"records": [record]})
        return {"text": json.dumps(record)}


class WithSchema:
    def test_a_stance_is_held_to_a_schema(self):
        self.server.scenarios["*"] = Stances(self)
        self.script = lambda: None
        debate = self.play(debate="auto")["findings"][0]["debate"]
        self.assertEqual([message["position"] for message in debate], ["agree", "challenge"])
        self.assertIn(
            "additionalProperties", self.log.read_text().splitlines()[-1].split('"records"', 1)[1]
        )

    def test_a_correction_is_held_to_a_schema(self):
        self.server.scenarios["*"] = Corrections(self.structured({"records": [self.coverage]}))
        self.script = lambda: None
        self.assertEqual([hunk["state"] for hunk in self.play()["hunks"]], ["clear"])
        self.assertIn(
            "additionalProperties", self.log.read_text().splitlines()[-1].split('"records"', 1)[1]
        )


class WithoutTools:
    def test_with_no_sandbox_it_cannot_read_for_a_patch(self):
        private = self.put(self.home / "private.txt", "PRIVATE_TEXT")
        diff = subprocess.run(
            ["git", "diff", "--no-index", "/dev/null", "split.py"],
            cwd=self.repo,
            capture_output=True,
        )
        patch = self.put(self.root / "change.patch", diff.stdout.decode())
        self.env["SWISSCHEESE_SANDBOX"] = "none"
        steps = {"tool": self.reads(str(private))}, {"text": self.answer}
        seat = self.play(*steps, sandbox="auto", args=("--patch", patch))["reviewers"][0]
        self.assertIn("it sees only the diff", seat["degradations"][0])
        self.assertNotIn("PRIVATE_TEXT", self.log.read_text())


class Claude(Contract, WithSchema, Stage):
    agent, key, model, suffix = "claude", "ANTHROPIC_API_KEY", "sonnet", ""

    def reads(self, path):
        return {"Read": {"file_path": path}}

    def writes(self, path):
        return {"Write": {"file_path": path, "content": "x"}}, {
            "Bash": {"command": f"touch {path}"}
        }

    def structured(self, answer):
        return {"tool": {"StructuredOutput": answer}}

    def test_it_is_detected_by_its_key_and_the_others_are_not_logged_in(self):
        self.script({"text": self.answer})
        self.env |= {"ANTHROPIC_BASE_URL": self.url, self.key: "dummy-key"}
        report = self.review()
        # The change has only a few lines, so it gets two of the three reviews.
        self.assertEqual(
            [seat["name"] for seat in report["reviewers"]], ["claude", "claude-2", "rules"]
        )
        self.assertEqual([len(finding["sources"]) for finding in report["findings"]], [2])
        self.assertEqual(sum("not logged in" in warning for warning in report["warnings"]), 5)

    def test_its_usage_limit_says_when_it_resets_and_costs_nothing(self):
        self.key = "CLAUDE_CODE_OAUTH_TOKEN"
        limit = {"status": "rejected", "reset": 4102444800, "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
        seat = self.play({"status": 429, "headers": headers}, code=3)["reviewers"][0]
        self.assertIn("usage limit until 2100-01-01 00:00 UTC", seat["detail"])
        self.assertEqual((seat["estimated_tokens"], seat["usage"]["input_tokens"]), (0, 0))

    def test_it_stops_at_the_dollars_that_it_was_given(self):
        report = self.play(
            {"tool": {"Glob": {"pattern": "*"}}}, code=3, more="[budget]\nrun_usd = 0.003"
        )
        self.assertEqual(report["reviewers"][0]["status"], "over-budget")
        self.assertLess(report["reviewers"][0]["usage"]["cost_usd"], 0.006)


class Codex(Contract, WithSchema, WithoutTools, Stage):
    agent, key, model = "codex", "CODEX_API_KEY", "gpt-6.1-sol"

    def runs(self, command):
        return {
            "exec_command": {"cmd": command},
            "exec": f'text(await tools.exec_command({{cmd: "{command}"}}))',
        }

    def reads(self, path):
        return self.runs(f"cat {path}")

    def writes(self, path):
        return [self.runs(f"touch {path}")]

    def test_under_landlock_its_shell_cannot_reach_the_home(self):
        self.refuse_bubblewrap()
        private = self.put(self.home / "private.txt", "PRIVATE_TEXT")
        self.play(
            {"tool": self.runs(f"cat {private}; touch {self.home}/marker")}, {"text": self.answer}
        )
        self.assertIn("private.txt: Permission denied", self.log.read_text())
        self.assertFalse((self.home / "marker").exists())

    def test_under_landlock_it_has_no_shell_for_a_strangers_change(self):
        self.refuse_bubblewrap()
        diff = ["git", "diff", "--no-index", "/dev/null", "split.py"]
        patch = self.put(
            self.root / "change.patch",
            subprocess.run(diff, cwd=self.repo, capture_output=True).stdout.decode(),
        )
        seat = self.play({"text": self.answer}, args=("--patch", patch))["reviewers"][0]
        self.assertIn("its own sandbox does not work inside", seat["degradations"][0])

    def test_with_no_sandbox_a_failure_of_its_own_is_noticed(self):
        self.refuse_bubblewrap()
        self.env["SWISSCHEESE_SANDBOX"] = "bubblewrap"
        seat = self.play({"text": self.answer}, sandbox="auto")["reviewers"][0]
        self.assertIn("its own sandbox does not work on this machine", seat["degradations"][0])

    def test_its_usage_limit_says_when_it_resets_and_costs_nothing(self):
        error = {"error": {"type": "usage_limit_reached", "resets_at": 4118000000}}
        seat = self.play({"status": 429, "error": error}, code=3)["reviewers"][0]
        self.assertRegex(seat["detail"], "at its usage limit.*2100")
        self.assertEqual((seat["estimated_tokens"], seat["usage"]["input_tokens"]), (0, 0))

    def test_its_silence_is_no_idleness(self):
        report = self.play({"text": self.answer, "delay": 9}, more="idle_timeout = 8")
        self.assertEqual(report["reviewers"][0]["status"], "done")

    def test_its_effort_is_clamped_to_what_the_model_takes(self):
        seat = self.play({"text": self.answer}, effort="minimal")["reviewers"][0]
        expected = "it uses the effort `low`, because it does not offer `minimal`"
        self.assertEqual(seat["degradations"], [expected])
        self.assertIn('"effort": "low"', self.log.read_text())


class Gemini(Contract, Stage):
    agent, key, model, suffix = "gemini", "GEMINI_API_KEY", "gemini-2.5-pro", ""

    def reads(self, path):
        return {"read_file": {"file_path": path}}

    def writes(self, path):
        return {"write_file": {"file_path": path, "content": "x"}}, {
            "run_shell_command": {"command": f"touch {path}"}
        }

    def test_it_stops_at_the_turns_that_it_was_given(self):
        self.play({"tool": {"glob": {"pattern": "*"}}}, code=3, more="[budget]\nmax_turns = 2")
        self.assertEqual(self.log.read_text().count("streamGenerateContent"), 2)


class Opencode(Contract, WithoutTools, Stage):
    agent, key, model = "opencode", "SERVER_KEY", "qwen3-coder"

    def reads(self, path):
        return {"read": {"filePath": path}}

    def writes(self, path):
        return {"write": {"filePath": path, "content": "x"}}, {
            "bash": {"command": f"touch {path}", "description": "x"}
        }


class Qwen(Contract, WithSchema, Stage):
    agent, key, model = "qwen", "OPENAI_API_KEY", "qwen3-coder-plus"
    reads, writes = Gemini.reads, Gemini.writes

    def structured(self, answer):
        return {"tool": {"structured_output": answer}}


class Copilot(Contract, Stage):
    agent, key, model = "copilot", "COPILOT_PROVIDER_API_KEY", "gpt-4.1"

    def reads(self, path):
        return {"view": {"path": path}}

    def writes(self, path):
        return {"create": {"path": path, "file_text": "x"}}, {
            "bash": {"command": f"touch {path}", "description": "x"}
        }


class Acp(Stage):
    def test_a_real_agent_is_refused_a_command_and_still_answers(self):
        marker = self.root / "marker"
        self.script(
            {"tool": {"run_shell_command": {"command": f"touch {marker}"}}}, {"text": self.answer}
        )
        self.put(
            self.home / ".gemini/settings.json",
            {"security": {"auth": {"selectedType": "gemini-api-key"}}},
        )
        self.env["GEMINI_API_KEY"] = "dummy-key"
        seat = {
            "agent": "acp",
            "command": ["gemini", "--acp"],
            "base_url": self.url,
            "env": ["GEMINI_API_KEY"],
        }
        for sandbox in ("require", "off"):
            self.configure(sandbox, **seat, model="gemini-2.5-pro")
            report = self.review()
            self.assertEqual(
                [finding["claim"] for finding in report["findings"]], [FINDING["claim"]]
            )
            self.assertIn(
                "was refused", (self.data / "runs" / report["run"] / "real.log").read_text()
            )
        self.assertFalse(marker.exists())


class Doctor(Stage):
    def test_every_cli_has_the_pinned_version_and_only_lacks_a_login(self):
        agents = self.json("doctor")["agents"]
        self.assertEqual(
            [[fault["cause"] for fault in agent["faults"]] for agent in agents],
            [["it is not logged in"]] * 6,
        )
        self.assertEqual(
            [agent["name"] for agent in agents if agent["models"]],
            ["codex", "gemini", "opencode", "copilot"],
        )
        self.assertEqual(
            json.dumps([agent["degradations"] for agent in agents]), json.dumps([[]] * 6)
        )
