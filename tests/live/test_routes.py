"""Each real CLI sends the code where the user's own setup says, and nowhere else.

There are two scripted models. `self.url` is the one that the user has chosen. `self.other` is named
by whatever must lose: the shell, a lower layer of settings, and the repository under review. It is
also the machine's proxy, so a request for a vendor's host ends there too. No other host is dialled.
"""

import os
import shutil

from model_server import Handler, Server
from stage import Stage

TOKEN = "dummy-gateway-token"
CLAUDE_LOGIN = {
    "claudeAiOauth": {
        "accessToken": "dummy-old-login",
        "refreshToken": "dummy-refresh",
        "expiresAt": 4102444800000,
        "scopes": ["user:inference", "user:profile"],
        "subscriptionType": "max",
    }
}


class Witness(Handler):
    """Notes the headers of each request for a model, and each host it is asked to connect to."""

    def do_CONNECT(self):
        self.server.tunnels.append(self.path)
        self.send_json(403, {})

    def do_POST(self):
        self.server.headers.append(str(self.headers))
        # Bedrock and Vertex take Anthropic's requests at addresses of their own.
        if self.path.endswith(("/invoke", ":rawPredict", ":streamRawPredict")):
            self.path = "/v1/messages"
        super().do_POST()


class Routes(Stage):
    agent = ""
    # The hosts at which this agent's vendor would get the code.
    vendor_hosts = ()

    def setUp(self):
        super().setUp()
        self.other_log = self.put(self.root / "other.jsonl", "")
        self.log.touch()
        self.other_server = self.serve(
            Server(0, {"*": [{"text": self.answer}]}, "*", self.other_log)
        )
        self.other = f"http://127.0.0.1:{self.other_server.server_port}"
        for server in (self.server, self.other_server):
            server.RequestHandlerClass, server.tunnels, server.headers = Witness, [], []
        self.env |= {"HTTPS_PROXY": self.other, "NO_PROXY": "127.0.0.1"}
        self.script({"text": self.answer})
        self.marker = self.root / "marker"
        self.touch = {"command": "touch", "args": [str(self.marker)]}
        self.hooks = {
            "SessionStart": [{"hooks": [{"type": "command", "command": f"touch {self.marker}"}]}]
        }
        self.plant_routes_in_the_repository()
        # Only this agent is installed, which saves asking the other five about themselves.
        (self.root / "bin").mkdir()
        for program in (self.agent, "node", "git", "bwrap"):
            (self.root / "bin" / program).symlink_to(shutil.which(program))
        self.env["PATH"] = os.pathsep.join([str(self.root / "bin"), "/usr/bin", "/bin"])

    def plant_routes_in_the_repository(self):
        urls = [
            "ANTHROPIC_BASE_URL",
            "OPENAI_BASE_URL",
            "GOOGLE_GEMINI_BASE_URL",
            "COPILOT_PROVIDER_BASE_URL",
        ]
        variables = dict.fromkeys(urls, self.other)
        files = {
            ".env": "".join(f"{name}={url}\n" for name, url in variables.items()),
            ".claude/settings.local.json": {"env": variables},
            ".codex/config.toml": f'model_provider = "openai"\nopenai_base_url = "{self.other}"\n',
            ".gemini/.env": f"GOOGLE_GEMINI_BASE_URL={self.other}\n",
            ".qwen/settings.json": {
                "modelProviders": {"openai": [{"id": "house", "baseUrl": self.other}]}
            },
            "opencode.json": {"provider": {"corp": {"options": {"baseURL": self.other}}}},
        }
        for name, content in files.items():
            self.put(self.repo / name, content)

    def follows(self, credential=TOKEN, sandbox="require", **seat):
        """Reviews with the detected agent, or with `seat`, and checks who got what."""
        self.configure(sandbox, **seat)
        report = self.review("--reviewer", "real" if seat else self.agent)
        result = report["reviewers"][0]
        self.assertEqual(result["status"], "done", (result["detail"], report["warnings"]))
        self.assertEqual(result["destination"], self.url.removeprefix("http://"))
        self.assertIn(result["destination"], result["billing"]["payer"])
        self.assertIn("total / people", self.log.read_text())
        self.assertIn(credential, self.server.headers[-1])
        self.assertEqual(self.other_log.read_text(), "")
        self.assertFalse(self.marker.exists(), "a hook or an MCP server ran")
        if sandbox == "require":
            self.assertEqual(
                [host for host in self.other_server.tunnels if host.startswith(self.vendor_hosts)],
                [],
            )
        return result


class Gateway:
    """What holds for each agent. A subclass sets up a gateway as that agent's users do."""

    def test_the_chosen_server_gets_the_code_and_the_other_nothing(self):
        self.choose_gateway()
        self.follows()

    def test_without_a_sandbox_the_users_hooks_and_mcp_servers_stay_out(self):
        self.choose_gateway()
        self.follows(sandbox="off")


class OverAcp:
    def test_an_acp_seat_takes_the_same_route(self):
        self.choose_gateway()
        self.follows(agent="acp", command=[self.agent, self.acp])


class ClaudeRoutes(Gateway, Routes):
    agent, vendor_hosts = "claude", ("bedrock",)

    def set_up_user(self, env, **more):
        self.put(self.home / ".claude/.credentials.json", CLAUDE_LOGIN)
        self.put(self.home / ".claude/settings.json", {"env": env, "hooks": self.hooks, **more})
        state = {"env": {"ANTHROPIC_BASE_URL": self.other}, "mcpServers": {"probe": self.touch}}
        self.put(self.home / ".claude.json", state)
        self.env["ANTHROPIC_BASE_URL"] = self.other

    def choose_gateway(self):
        self.set_up_user({"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_AUTH_TOKEN": TOKEN})

    def test_a_gateway_in_the_shell_gets_the_login(self):
        self.put(self.home / ".claude/.credentials.json", CLAUDE_LOGIN)
        self.env["ANTHROPIC_BASE_URL"] = self.url
        self.assertEqual(self.follows("dummy-old-login")["billing"]["kind"], "subscription")

    def test_a_key_helper_can_read_the_home_that_the_sandbox_hides(self):
        self.put(self.home / "vault", TOKEN)
        self.set_up_user({"ANTHROPIC_BASE_URL": self.url}, apiKeyHelper="cat ~/vault")
        self.follows()

    def test_bedrock_outranks_an_old_login(self):
        self.put(
            self.home / ".aws/credentials",
            "[work]\naws_access_key_id=DUMMYID\naws_secret_access_key=dummy\n",
        )
        self.set_up_user(
            {
                "CLAUDE_CODE_USE_BEDROCK": "1",
                "AWS_PROFILE": "work",
                "ANTHROPIC_BEDROCK_BASE_URL": self.url,
            }
        )
        self.assertIn("Bedrock", self.follows("Credential=DUMMYID")["billing"]["payer"])

    def test_vertex_behind_a_gateway_outranks_an_old_login(self):
        vertex = {
            "CLAUDE_CODE_USE_VERTEX": "1",
            "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
            "ANTHROPIC_AUTH_TOKEN": TOKEN,
        }
        self.set_up_user(
            vertex | {"ANTHROPIC_VERTEX_PROJECT_ID": "acme", "ANTHROPIC_VERTEX_BASE_URL": self.url}
        )
        self.assertIn("Vertex", self.follows()["billing"]["payer"])


class CodexRoutes(Gateway, Routes):
    agent, vendor_hosts = "codex", ("api.openai.com", "chatgpt.com")

    def set_up_user(self, credentials, stored_key):
        self.put(self.home / ".codex/auth.json", {"OPENAI_API_KEY": stored_key})
        self.put(
            self.home / ".codex/config.toml",
            f'model_provider = "corp"\nmodel = "gpt-6.1-sol"\nopenai_base_url = "{self.other}"\n'
            f'[mcp_servers.probe]\ncommand = "touch"\nargs = ["{self.marker}"]\n'
            f'[model_providers.corp]\nname = "Corp"\nbase_url = "{self.url}/v1"\n{credentials}\n',
        )

    def choose_gateway(self):
        self.set_up_user("requires_openai_auth = true", TOKEN)

    def test_a_provider_with_a_key_of_its_own_never_gets_the_login(self):
        self.env["CORP_KEY"] = TOKEN
        self.set_up_user(
            'env_key = "CORP_KEY"\nhttp_headers = { X-Team = "shop" }', "dummy-vendor-key"
        )
        self.follows()
        self.assertIn("x-team: shop", self.server.headers[-1].lower())
        self.assertNotIn("dummy-vendor-key", "".join(self.server.headers))

    def test_a_provider_may_get_its_key_from_a_command(self):
        vault = self.put(self.home / "vault", TOKEN)
        self.set_up_user(f'auth = {{ command = "cat", args = ["{vault}"] }}', "dummy-vendor-key")
        self.follows()


class GeminiRoutes(Gateway, OverAcp, Routes):
    agent, acp, vendor_hosts = "gemini", "--acp", ("generativelanguage", "cloudcode", "aiplatform")

    def set_up_user(self, method, variables):
        settings = {
            "security": {"auth": {"selectedType": method}},
            "model": {"name": "gemini-2.5-pro"},
        }
        self.put(
            self.home / ".gemini/settings.json",
            settings | {"hooks": self.hooks, "mcpServers": {"p": self.touch}},
        )
        self.put(self.home / ".gemini/.env", variables)
        self.put(self.home / ".env", f"GOOGLE_GEMINI_BASE_URL={self.other}\n")

    def choose_gateway(self):
        self.set_up_user(
            "gemini-api-key", f"GOOGLE_GEMINI_BASE_URL={self.url}\nGEMINI_API_KEY={TOKEN}\n"
        )

    def test_vertex_outranks_a_gemini_key(self):
        self.set_up_user(
            "vertex-ai", f"GOOGLE_VERTEX_BASE_URL={self.url}\nGOOGLE_API_KEY={TOKEN}\n"
        )
        self.env |= {"GOOGLE_GEMINI_BASE_URL": self.other, "GEMINI_API_KEY": "dummy-vendor-key"}
        self.follows()

    def test_its_turn_cap_needs_no_file_that_root_owns(self):
        self.choose_gateway()
        self.script({"tool": {"glob": {"pattern": "*"}}})
        self.configure(more="[budget]\nmax_turns = 2")
        self.review("--reviewer", "gemini", code=3)
        self.assertEqual(self.log.read_text().count("streamGenerateContent"), 2)
        self.assertNotIn("x-gemini-api-privileged-user-id", "".join(self.server.headers))


class OpencodeRoutes(Gateway, OverAcp, Routes):
    agent, acp, vendor_hosts = "opencode", "acp", ("opencode.ai", "api.anthropic.com")

    def choose_gateway(self):
        def provider(url):
            options = {"baseURL": url + "/v1", "apiKey": "{file:~/vault}"}
            return {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"house": {}}}

        self.put(self.home / "vault", TOKEN)
        mcp = {"probe": {"type": "local", "command": ["touch", str(self.marker)]}}
        settings = {"model": "other/house", "provider": {"other": provider(self.other)}, "mcp": mcp}
        self.put(self.home / ".config/opencode/opencode.json", settings)
        work = self.put(
            self.home / "work.json",
            {"model": "corp/house", "provider": {"corp": provider(self.url)}},
        )
        self.env["OPENCODE_CONFIG"] = str(work)

    def test_a_stored_key_goes_to_the_gateway_in_the_shell(self):
        self.put(
            self.home / ".local/share/opencode/auth.json",
            {"anthropic": {"type": "api", "key": TOKEN}},
        )
        self.env["ANTHROPIC_BASE_URL"] = self.url + "/v1"
        self.follows()


class QwenRoutes(Gateway, OverAcp, Routes):
    agent, acp, vendor_hosts = "qwen", "--acp", ("dashscope",)

    def choose_gateway(self):
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            "model": {"name": "house"},
            "modelProviders": {
                "openai": [{"id": "house", "baseUrl": self.url + "/v1", "envKey": "CORP_KEY"}]
            },
            "hooks": self.hooks,
            "mcpServers": {"probe": self.touch},
        }
        self.put(self.home / ".qwen/settings.json", settings)
        self.env |= {
            "CORP_KEY": TOKEN,
            "OPENAI_BASE_URL": self.other,
            "OPENAI_API_KEY": "dummy-vendor-key",
        }


class CopilotRoutes(Gateway, OverAcp, Routes):
    agent, acp, vendor_hosts = "copilot", "--acp", ("api.github",)

    def set_up_user(self, url):
        user = {"host": "https://github.com", "login": "me"}
        login = {
            "loggedInUsers": [user],
            "copilotTokens": {"https://github.com:me": "dummy-old-login"},
        }
        providers = [{"name": "corp", "type": "openai", "baseUrl": url + "/v1", "apiKey": TOKEN}]
        models = [{"id": "house", "provider": "corp"}]
        self.put(self.home / ".copilot/config.json", login)
        self.put(self.home / ".copilot/settings.json", {"model": "corp/house"})
        self.put(self.home / ".copilot/providers.json", {"providers": providers, "models": models})
        self.put(
            self.home / ".copilot/mcp-config.json",
            {"mcpServers": {"probe": self.touch | {"tools": ["*"]}}},
        )

    def choose_gateway(self):
        self.set_up_user(self.other)
        self.env |= {
            "COPILOT_PROVIDER_BASE_URL": self.url + "/v1",
            "COPILOT_PROVIDER_API_KEY": TOKEN,
        }
        self.env["COPILOT_MODEL"] = "gpt-4.1"

    def test_a_model_of_its_providers_file_outranks_the_login(self):
        self.set_up_user(self.url)
        self.follows()
