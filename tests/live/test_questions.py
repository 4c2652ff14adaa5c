"""A question from the cockpit to the real agent CLIs, whose scripted model answers in prose.

Only some of the CLIs are asked, since each takes seconds to start.
"""

import contextlib
import json
import sqlite3

import test_agents as agents
from model_server import OUTPUT, PROMPT
from stage import Stage
from terminal import Terminal

QUESTION = "can people be zero?"
PIECES = ["It can: `@cached` che", "cks nothing.\n", "\n```json\n", '{"type": "finding"}\n```']
SIGNS_OF_A_SCHEMA = ("StructuredOutput", "structured_output", "json_schema", "responseJsonSchema")


class Continued(list):
    """An answer that reaches the output limit, and then its rest."""

    def __init__(self):
        super().__init__([{"text": "ends."}])
        self.beginnings = [{"text": "It begins and ", "truncated": True}]

    def __getitem__(self, index):
        return self.beginnings.pop() if self.beginnings else super().__getitem__(index)


class Questions(Stage):
    def events(self, kind):
        with contextlib.closing(sqlite3.connect(self.data / "swisscheese.db")) as store:
            query = "SELECT body FROM event JOIN content ON content = id ORDER BY run, seq"
            events = [json.loads(body) for (body,) in store.execute(query)]
        return [event for event in events if event["type"] == kind]

    def open_cockpit(self):
        self.script({"text": json.dumps(self.coverage)})
        command = self.command("--full", "--", "split.py")
        terminal = Terminal(command, self.repo, self.env)
        self.addCleanup(terminal.close)
        return terminal

    def open_with(self, cli, **more):
        self.env[cli.key] = "dummy-key"
        settings = {
            "agent": cli.agent,
            "model": cli.model,
            "base_url": self.url + cli.suffix,
            "env": [cli.key],
        }
        self.configure(more="summary = false", **settings | more)
        return self.open_cockpit()

    def ask(self, terminal):
        """Returns the stored answer."""
        terminal.press(f":ask {QUESTION}\r")
        terminal.wait_for_text("follow up|did not answer|Not asked")
        self.assertNotRegex(terminal.text(), "did not|Not asked")
        terminal.wait_until(lambda: self.events("answered"))
        [answer] = self.events("answered")
        return answer

    def check_answer(self, terminal, cli):
        """Once the review has ended, asks a question that the model reads a file to answer."""
        terminal.wait_for_text("NO FINDINGS")
        before = self.json("show")
        self.log.write_text("")
        steps = agents.Steps(
            self,
            lambda snapshot: {"text": "Let me look.", "tool": cli().reads(f"{snapshot}/notes.txt")},
        )
        steps[1] = {"thinking": "Checking.", "text": PIECES}
        self.server.scenarios["*"] = steps
        answer = self.ask(terminal)
        self.assertEqual(answer["text"].strip(), "".join(PIECES))
        self.assertEqual(terminal.text().count("checks nothing."), 1, terminal.text())

        requests = self.log.read_text()
        self.assertIn(QUESTION, requests)
        self.assertIn("FROM_THE_SNAPSHOT", requests)
        self.assertEqual([sign for sign in SIGNS_OF_A_SCHEMA if sign in requests], [])

        usages = [event for event in self.events("usage") if event["task"] == answer["task"]]
        self.assertEqual(
            [
                sum(each["usage"][way] for each in usages)
                for way in ("input_tokens", "output_tokens")
            ],
            [2 * PROMPT, 2 * OUTPUT],
        )
        self.assertGreater(sum(each["charged"] for each in usages), 0)

        after = self.json("show")
        self.assertTrue(after["reviewers"][0]["sandboxed"])
        for field in ("run", "decision", "findings", "hunks", "warnings"):
            self.assertEqual(after[field], before[field], field)

    def test_claude_answers_after_the_user_has_consented(self):
        self.env |= {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": "dummy-key"}
        self.configure(more="summary = false")
        terminal = self.open_cockpit()
        terminal.wait_for_text("Start this panel")
        self.assertFalse(self.log.exists())

        def has_consented():
            # The page ignores an Enter that comes before it can have been read.
            if "Start this panel" not in terminal.text():
                return True
            terminal.press("\r")
            return False

        terminal.wait_until(has_consented)
        self.check_answer(terminal, agents.Claude)

    def test_codex_answers(self):
        self.check_answer(self.open_with(agents.Codex), agents.Codex)

    def test_an_answer_that_copilot_continues_after_the_output_limit_is_whole(self):
        terminal = self.open_with(agents.Copilot)
        terminal.wait_for_text("NO FINDINGS")
        self.server.scenarios["*"] = Continued()
        self.assertEqual(self.ask(terminal)["text"].strip(), "It begins and ends.")

    def test_an_acp_agent_answers(self):
        login = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        self.put(self.home / ".gemini/settings.json", login)
        terminal = self.open_with(agents.Gemini, agent="acp", command=["gemini", "--acp"])
        self.check_answer(terminal, agents.Gemini)
