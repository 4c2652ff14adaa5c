//! Gemini CLI.

use serde_json::{Value, json};

use super::{ALWAYS, Cli, Feature, Job, escape_at_signs, restore_at_signs};
use crate::config::Agent;
use crate::model::Usage;
use crate::reviewers::Failure;
use crate::reviewers::probe::Model;
use crate::reviewers::process::Launch;
use crate::reviewers::stream::{Native, Parser, text, tokens};

pub static CLI: Cli = Cli {
    agent: Agent::Gemini,
    vendor: Some("google"),
    homes: &[("GEMINI_CLI_HOME", "")],
    token_files: &[],
    settings_files: &[],
    login_status: None,
    login_hint: "run `gemini` and log in, or set GEMINI_API_KEY",
    keys: &["GEMINI_API_KEY"],
    help: &["--help"],
    models: Some(("--list-models", models)),
    guard: "--output-format stream-json --skip-trust --approval-mode default --policy policy.toml --extensions none \
            --allowed-mcp-server-names none",
    features: &[
        (Feature::Streaming, ALWAYS),
        (Feature::TurnCap, ALWAYS),
        (Feature::UsageReport, ALWAYS),
    ],
    reads_outside: false,
    own_sandbox: None,
    names_its_cost: false,
    prepare,
    call_settings: Some(call_settings),
    parser: |_| Box::<Stream>::default(),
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

fn prepare(launch: &mut Launch, job: &Job) -> std::io::Result<()> {
    job.start_outside(launch)?;
    escape_at_signs(launch);
    let withheld = job.withheld(["read_file", "grep_search", "glob list_directory"]);
    let denial = |tool: &&str| {
        format!("\n[[rule]]\ntoolName = \"{tool}\"\ndecision = \"deny\"\npriority = 990\n")
    };
    let policy = POLICY.to_owned() + &withheld.iter().map(denial).collect::<String>();
    std::fs::write(launch.cwd.join("policy.toml"), policy)?;
    launch.option("--model", job.model());
    launch.option(
        "--include-directories",
        Some(job.call.request.checkout.display()),
    );
    Ok(())
}

fn call_settings(job: &Job) -> Value {
    json!({"model": {"maxSessionTurns": job.call.caps.turns}})
}

fn models(list: &str) -> Vec<Model> {
    list.lines()
        .filter_map(|line| line.split_once(" ("))
        .filter(|(name, _)| !name.contains(' '))
        .map(|(name, _)| Model::named(name))
        .collect()
}

#[derive(Default)]
struct Stream {
    /// A failed `result` often gives no reason of its own.
    last_error: String,
    /// It names all the tool calls of a turn before it gives the result of any.
    is_naming_calls: bool,
}

/// Its exit status when it has no login, and when the server answers 401, of which it keeps the
/// lowest byte.
const LOGIN_EXITS: [i32; 2] = [41, 401 % 256];

impl Parser for Stream {
    fn parse(&mut self, event: &Value) -> Vec<Native> {
        match text(event, "/type") {
            "init" => vec![
                Native::Model(text(event, "/model").into()),
                Native::Activity("thinking".into()),
            ],
            "message" if text(event, "/role") == "assistant" => {
                vec![Native::Text(text(event, "/content").into())]
            }
            "message" => Vec::new(),
            "tool_use" => self.tool_use(event),
            "tool_result" => {
                self.is_naming_calls = false;
                vec![Native::tool_result(
                    event["status"] == "error",
                    text(event, "/error/message"),
                )]
            }
            "error" => {
                self.last_error = text(event, "/message").into();
                vec![Native::Activity(self.last_error.clone())]
            }
            "result" => self.result(event),
            kind => Native::unknown(kind, ""),
        }
    }

    fn restore(&self, answer: &mut Value) {
        restore_at_signs(answer);
    }

    /// Google's refusal of a personal account comes before the stream begins.
    fn is_login_exit(&self, code: i32, startup_stderr: &str) -> bool {
        let refusals = ["IneligibleTierError", "This client is no longer supported"];
        LOGIN_EXITS.contains(&code) || refusals.iter().any(|words| startup_stderr.contains(words))
    }
}

impl Stream {
    fn tool_use(&mut self, event: &Value) -> Vec<Native> {
        let mut meanings = vec![Native::ToolCall];
        if !self.is_naming_calls {
            self.is_naming_calls = true;
            meanings.push(Native::Turn(None));
        }
        meanings.push(match text(event, "/tool_name") {
            "read_file" => Native::FileRead(text(event, "/parameters/file_path").into()),
            tool => Native::Activity(format!("{tool} {}", text(event, "/parameters/pattern"))),
        });
        meanings
    }

    fn result(&self, event: &Value) -> Vec<Native> {
        let input_tokens = tokens(event, "/stats/input_tokens");
        // Reasoning shows in the total alone.
        let output_tokens = tokens(event, "/stats/total_tokens").saturating_sub(input_tokens);
        let usage = Usage {
            input_tokens,
            cached_input_tokens: tokens(event, "/stats/cached"),
            output_tokens,
            reasoning_tokens: output_tokens.saturating_sub(tokens(event, "/stats/output_tokens")),
            cost_usd: None,
        };
        let reason = [text(event, "/error/message"), &self.last_error]
            .into_iter()
            .find(|said| !said.is_empty());
        let reason = reason
            .and_then(|said| said.lines().next())
            .unwrap_or("it reported an error");
        let ended = if text(event, "/status") == "success" {
            Ok(())
        } else {
            Err(Failure::from_event(None, reason))
        };
        vec![Native::Usage(usage), Native::Ended(ended)]
    }
}
