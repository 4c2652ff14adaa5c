//! Gemini CLI.

use serde_json::Value;

use super::{Cli, Login};
use crate::config::{Agent, ReviewerSettings};
use crate::contract::Usage;
use crate::reviewers::process::Launch;
use crate::reviewers::stream::{Native, Parser, text, tokens};
use crate::reviewers::{Call, Failure};

pub static CLI: Cli = Cli {
    agent: Agent::Gemini,
    family: "google",
    variables: &["GEMINI_CLI_HOME", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"],
    key_variables: &["GEMINI_API_KEY"],
    url_variable: Some("GOOGLE_GEMINI_BASE_URL"),
    login: Login::Files(stored_login),
    login_hint: "run `gemini` and log in, or set GEMINI_API_KEY",
    prepare,
    parser: || Box::<Stream>::default(),
};

/// Its plan mode is not read-only: the model can leave it by itself.
const POLICY: &str = r#"[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "grep_search", "glob", "list_directory"]
decision = "allow"
priority = 950
"#;

fn prepare(launch: &mut Launch, settings: &ReviewerSettings, call: &Call) -> std::io::Result<()> {
    // It loads `.env` and hooks from the folder that it starts in, whatever its flags say.
    launch.cwd = call.scratch.to_owned();
    std::fs::write(call.scratch.join("policy.toml"), POLICY)?;
    launch.args("--output-format stream-json --skip-trust --approval-mode default --policy policy.toml".split(' '));
    launch.args("-e none --allowed-mcp-server-names none".split(' '));
    launch.args(settings.model.iter().flat_map(|model| ["-m", model]));
    launch.args(["--include-directories".as_ref(), call.request.checkout.as_os_str()]);
    // It takes `@name` for a file to attach, and then rewrites the prompt. A diff passed as a file could be read in
    // part or not at all, so the sign is escaped instead.
    let place = format!("The copy of the code is in {}.", call.request.checkout.display());
    let note = "In this message a backslash has been put before each at sign. It is not in the code.";
    launch.stdin = format!("{place} {note}\n\n{}", launch.stdin).replace('@', "\\@");
    Ok(())
}

/// It has no command that tells.
fn stored_login() -> Option<String> {
    let folder = std::env::var_os("GEMINI_CLI_HOME").map(Into::into).or_else(std::env::home_dir)?.join(".gemini");
    let settings = serde_json::from_slice(&std::fs::read(folder.join("settings.json")).ok()?).unwrap_or_default();
    let has_stored = |name| folder.join(name).exists();
    match text(&settings, "/security/auth/selectedType") {
        "gemini-api-key" if std::env::var_os("GEMINI_API_KEY").is_some() => None,
        "gemini-api-key" => (has_stored("gemini-credentials.json") || has_stored(".env"))
            .then(|| "the API key stored in Gemini CLI".into()),
        "" => has_stored("oauth_creds.json").then(|| "your Google account".into()),
        "oauth-personal" => Some("your Google account".into()),
        other => Some(format!("your Google Cloud login ({other})")),
    }
}

#[derive(Default)]
struct Stream {
    /// A failed `result` often gives no reason of its own.
    last_error: String,
}

impl Parser for Stream {
    fn parse(&mut self, event: &Value) -> Vec<Native> {
        match text(event, "/type") {
            "init" => vec![Native::Model(text(event, "/model").into()), Native::Activity("thinking".into())],
            "message" if text(event, "/role") == "assistant" => vec![Native::Text(text(event, "/content").into())],
            "message" | "tool_result" => Vec::new(),
            "tool_use" => vec![
                Native::MessageEnd,
                match text(event, "/tool_name") {
                    "read_file" => Native::FileRead(text(event, "/parameters/file_path").into()),
                    tool => Native::Activity(format!("{tool} {}", text(event, "/parameters/pattern"))),
                },
            ],
            "error" => {
                self.last_error = text(event, "/message").into();
                vec![Native::Activity(self.last_error.clone())]
            }
            "result" => self.result(event),
            kind => vec![Native::Unknown(kind.into())],
        }
    }

    fn restore(&self, record: &mut Value) {
        for field in record.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
            if let Value::String(text) = field {
                *text = text.replace("\\@", "@");
            }
        }
    }
}

impl Stream {
    fn result(&self, event: &Value) -> Vec<Native> {
        let input_tokens = tokens(event, "/stats/input_tokens");
        let usage = Usage {
            input_tokens,
            cached_input_tokens: tokens(event, "/stats/cached"),
            // Reasoning shows in the total alone.
            output_tokens: tokens(event, "/stats/total_tokens").saturating_sub(input_tokens),
            cost_usd: None,
        };
        let reason = [text(event, "/error/message"), &self.last_error].into_iter().find(|said| !said.is_empty());
        let reason = reason.and_then(|said| said.lines().next()).unwrap_or("it reported an error");
        let ended = if text(event, "/status") == "success" { Ok(()) } else { Err(Failure::new(reason)) };
        vec![Native::Usage(usage), Native::Ended(ended)]
    }
}
