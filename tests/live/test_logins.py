"""Stored logins inside the sandbox, through a token refresh that two runs need at once.

The test's own proxy stands in for the vendors' hosts, with a certificate that the test makes. No
other host is dialled.
"""

import base64
import http.client
import json
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from stage import Stage

HOSTS = ["api.anthropic.com", "platform.claude.com", "chatgpt.com", "auth.openai.com"]
OVERLAP = 6


class Vendor(BaseHTTPRequestHandler):
    """Hands out the server's `tokens`, and passes calls with the new one to the scripted model."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            Vendor(inner, self.client_address, self.server)
        self.close_connection = True

    def do_GET(self):
        if self.path.endswith("/accounts/check"):
            route = {
                "workspace_backend_origin": "https://chatgpt.com",
                "account_routing_override": "NO_CONSTRAINT",
            }
            self.reply(200, json.dumps({"accounts": [{"id": "a", **route}]}).encode())
        else:
            self.reply(426 if self.headers["Upgrade"] else 404, b"{}")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.path.endswith("/oauth/token"):
            self.refresh()
        elif not self.path.split("?")[0].endswith(("/messages", "/responses")):
            self.reply(404, b"{}")
        elif self.headers["Authorization"] != f"Bearer {self.server.tokens['access_token']}":
            self.reply(401, b"{}")
        else:
            model = http.client.HTTPConnection("127.0.0.1", self.server.model_port)
            body = b'{"model": "m", "stream": true}' if self.headers["Content-Encoding"] else body
            model.request("POST", self.path, body, {"Authorization": "Bearer dummy"})
            self.reply(200, model.getresponse().read(), "text/event-stream")
            model.close()

    def refresh(self):
        """The old token works once."""
        self.server.refreshes.append(self)
        if self.server.refreshes[0] is self:
            # Any other run that is let through has time to send the same token.
            self.server.second_refresh.wait(OVERLAP)
            self.reply(200, json.dumps(self.server.tokens).encode())
        else:
            self.server.second_refresh.set()
            self.reply(400, b'{"error": "invalid_grant"}')

    def reply(self, status, body, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def web_token(**claims):
    parts = [{"alg": "none"}, claims, "unsigned"]
    return ".".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts
    )


class Refresh(Stage):
    def setUp(self):
        super().setUp()
        new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
        names = ["-addext", "subjectAltName=" + ",".join(f"DNS:{host}" for host in HOSTS)]
        leaf = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE", *names]
        for name, more in (("ca", []), ("host", leaf)):
            files = ["-subj", f"/CN=test {name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
            subprocess.run([*new, *files, *more], cwd=self.root, check=True, capture_output=True)
        self.vendor = ThreadingHTTPServer(("127.0.0.1", 0), Vendor)
        self.vendor.handle_error = lambda *_: None
        self.vendor.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.vendor.tls.load_cert_chain(self.root / "host.pem", self.root / "host.key")
        self.vendor.refreshes = []
        self.vendor.second_refresh = threading.Event()
        self.vendor.model_port = self.server.server_port
        self.env["HTTPS_PROXY"] = f"http://127.0.0.1:{self.serve(self.vendor).server_port}"
        self.env |= dict.fromkeys(
            ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], str(self.root / "ca.pem")
        )
        self.script({"text": self.answer})

    def refreshes(self, agent, file, login, **tokens):
        self.vendor.tokens = {
            "refresh_token": "new-dummy-refresh-token",
            "expires_in": 28800,
            **tokens,
        }
        path = self.put(self.home / file, login)
        self.configure(agent=agent)
        with ThreadPoolExecutor() as pool:
            reports = list(pool.map(self.review_apart, ["first", "second"]))
        for report in reports:
            seat = report["reviewers"][0]
            state = (seat["status"], seat["sandboxed"], seat["billing"]["kind"])
            self.assertEqual(state, ("done", True, "subscription"), seat["detail"])
        self.assertEqual(len(self.vendor.refreshes), 1)
        self.assertIn("new-dummy-refresh-token", path.read_text())

    def review_apart(self, name):
        """Has its own store, so it probes the agent too. The two runs share only the login."""
        command = self.command("review", "--format", "json", "--", "split.py")
        env = self.env | {"XDG_DATA_HOME": str(self.root / name)}
        return json.loads(
            subprocess.run(command, cwd=self.repo, env=env, capture_output=True, timeout=300).stdout
        )

    def test_claude(self):
        login = {
            "accessToken": "old-dummy",
            "refreshToken": "old-dummy",
            "expiresAt": 1,
            "subscriptionType": "max",
        }
        login = {"claudeAiOauth": login | {"scopes": ["user:inference", "user:profile"]}}
        scope = "user:inference user:profile"
        self.refreshes(
            "claude", ".claude/.credentials.json", login, access_token="new-dummy", scope=scope
        )

    def test_codex(self):
        account = {
            "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "a"}
        }
        old, new = (web_token(exp=int(expiry), **account) for expiry in (1, time.time() + 28800))
        tokens = {
            "id_token": old,
            "access_token": old,
            "refresh_token": "old-dummy",
            "account_id": "a",
        }
        login = {"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}
        self.refreshes("codex", ".codex/auth.json", login, access_token=new, id_token=new)


class LandlockRefresh(Refresh):
    def setUp(self):
        super().setUp()
        self.refuse_bubblewrap()
