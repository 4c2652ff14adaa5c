//! Claude Code.

use serde_json::Value;

use super::{Cli, Login};
use crate::config::{Agent, ReviewerSettings};
use crate::contract::Usage;
use crate::reviewers::process::Launch;
use crate::reviewers::stream::{Native, Parser, text, tokens};
use crate::reviewers::{Call, Failure};

pub static CLI: Cli = Cli {
    agent: Agent::Claude,
    family: "anthropic",
    variables: &["CLAUDE_CONFIG_DIR"],
    key_variables: &["CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    url_variable: Some("ANTHROPIC_BASE_URL"),
    login: Login::Command(&["auth", "status"], billing),
    login_hint: "run `claude` and log in",
    prepare,
    parser: || Box::<Stream>::default(),
};

/// A rejected login is otherwise retried for three minutes. One or two retries may be a token refresh.
const LAST_LOGIN_RETRY: u64 = 3;

fn prepare(launch: &mut Launch, settings: &ReviewerSettings, _: &Call) -> std::io::Result<()> {
    launch.args("-p --output-format stream-json --verbose --include-partial-messages".split(' '));
    launch.args(
        "--safe-mode --restricted --strict-mcp-config --tools Read,Grep,Glob --permission-mode dontAsk".split(' '),
    );
    launch.args(settings.model.iter().flat_map(|model| ["--model", model]));
    launch.args(settings.effort.iter().flat_map(|effort| ["--effort", effort]));
    launch.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    Ok(())
}

fn billing(status: &str) -> Option<String> {
    let status: Value = serde_json::Deserializer::from_str(&status[status.find('{')?..]).into_iter().next()?.ok()?;
    // A key from a helper in the user's settings is out of reach under `--restricted`.
    let is_usable = status["loggedIn"] == true && text(&status, "/authMethod") != "api_key_helper";
    let is_key = text(&status, "/authMethod").contains("key") || status["apiKeySource"].is_string();
    is_usable.then(|| if is_key { "the API key stored in Claude Code" } else { "your Claude subscription" }.into())
}

#[derive(Default)]
struct Stream {
    /// The text that has come in deltas since the last whole block.
    streamed: String,
}

impl Parser for Stream {
    fn parse(&mut self, event: &Value) -> Vec<Native> {
        match (text(event, "/type"), text(event, "/subtype")) {
            ("system", "init") => vec![Native::Model(text(event, "/model").into())],
            ("system", "api_retry") => self.retry(event),
            ("system", "permission_denied") => {
                vec![Native::Activity(format!("was refused {}", text(event, "/tool_name")))]
            }
            ("system", "status" | "ui_invalidate" | "thinking_tokens" | "compact_boundary") => Vec::new(),
            ("user" | "rate_limit_event", _) => Vec::new(),
            ("stream_event", _) => self.delta(&event["event"]),
            ("assistant", _) => event["message"]["content"]
                .as_array()
                .into_iter()
                .flatten()
                .flat_map(|block| self.block(block))
                .collect(),
            ("result", _) => result(event),
            (kind, subtype) => vec![Native::Unknown(format!("{kind} {subtype}").trim_end().into())],
        }
    }
}

impl Stream {
    fn retry(&mut self, event: &Value) -> Vec<Native> {
        self.streamed.clear();
        let (attempt, why) = (tokens(event, "/attempt"), text(event, "/error").replace('_', " "));
        if event["error_status"] == 401 && attempt >= LAST_LOGIN_RETRY {
            return vec![Native::Hopeless(Failure { reason: "its login was rejected (401)".into(), is_login: true })];
        }
        vec![
            Native::Restart,
            Native::Activity(format!("retry {attempt} in {} s: {why}", tokens(event, "/retry_delay_ms") / 1000)),
        ]
    }

    fn delta(&mut self, event: &Value) -> Vec<Native> {
        match (text(event, "/delta/type"), text(event, "/content_block/type")) {
            ("text_delta", _) => {
                self.streamed.push_str(text(event, "/delta/text"));
                vec![Native::Text(text(event, "/delta/text").into())]
            }
            ("thinking_delta", _) => vec![Native::Aside(text(event, "/delta/thinking").into())],
            ("input_json_delta", _) => vec![Native::Aside(text(event, "/delta/partial_json").into())],
            (_, "thinking") => vec![Native::Activity("thinking".into())],
            (_, "text") => vec![Native::Activity("answering".into())],
            _ => Vec::new(),
        }
    }

    /// Each block comes once more, whole, after its deltas.
    fn block(&mut self, block: &Value) -> Vec<Native> {
        let streamed = std::mem::take(&mut self.streamed);
        let mut meanings = match (text(block, "/type"), text(block, "/name")) {
            ("text", _) if streamed != text(block, "/text") => {
                vec![Native::Restart, Native::Text(text(block, "/text").into())]
            }
            ("tool_use", "Read") => vec![Native::FileRead(text(block, "/input/file_path").into())],
            ("tool_use", "Grep" | "Glob") => {
                vec![Native::Activity(format!("searching {}", text(block, "/input/pattern")))]
            }
            _ => Vec::new(),
        };
        meanings.push(Native::MessageEnd);
        meanings
    }
}

fn result(event: &Value) -> Vec<Native> {
    let cached = tokens(event, "/usage/cache_read_input_tokens");
    let usage = Usage {
        input_tokens: tokens(event, "/usage/input_tokens")
            + tokens(event, "/usage/cache_creation_input_tokens")
            + cached,
        cached_input_tokens: cached,
        output_tokens: tokens(event, "/usage/output_tokens"),
        cost_usd: event["total_cost_usd"].as_f64(),
    };
    // An API failure has the subtype "success" too.
    let is_good = event["is_error"] == false && text(event, "/subtype") == "success";
    let reason =
        ["/errors/0", "/result", "/subtype"].map(|at| text(event, at)).into_iter().find(|said| !said.is_empty());
    let ended = if is_good { Ok(()) } else { Err(Failure::new(reason.unwrap_or("it reported an error"))) };
    vec![Native::Usage(usage), Native::Ended(ended)]
}
