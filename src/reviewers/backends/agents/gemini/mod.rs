//! How to run Gemini CLI, and how to read its stream.

mod events;

use serde_json::{Value, json};

use self::events::{CallResult, Event, TokenCounts, ToolInput};
use super::features::{ALWAYS, Feature};
use super::{AgentCall, Cli, ModelInfo, at_signs};
use crate::config::Agent;
use crate::model::Usage;
use crate::reviewers::Failure;
use crate::reviewers::stream::json::text_at;
use crate::reviewers::stream::{AgentEvent, Parser, lenient};
use crate::sandbox::process::Launch;

pub static CLI: Cli = Cli {
    agent: Agent::Gemini,
    vendor: Some("google"),
    home_variables: &[("GEMINI_CLI_HOME", "")],
    token_files: &[],
    settings_files: &[],
    login_status_command: None,
    login_hint: "run `gemini` and log in, or set GEMINI_API_KEY",
    key_variables: &["GEMINI_API_KEY"],
    help_commands: &["--help"],
    models_command: Some(("--list-models", parse_models)),
    required_args: "\
        --output-format stream-json --skip-trust --approval-mode default --policy policy.toml \
        --extensions none --allowed-mcp-server-names none",
    features: &[
        (Feature::Streaming, ALWAYS),
        (Feature::TurnCap, ALWAYS),
        (Feature::UsageReport, ALWAYS),
    ],
    can_read_outside_checkout: false,
    inner_sandbox_check: None,
    reports_cost: false,
    prepare,
    call_settings: Some(call_settings),
    new_parser: |_| Box::<GeminiParser>::default(),
};

/// A Gemini CLI policy that allows only read-only tools. Plan mode is not enough, because the model
/// can leave that mode by itself.
const POLICY: &str = r#"[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "grep_search", "glob", "list_directory"]
decision = "allow"
priority = 950
"#;

/// What a fix adds to the policy. These tools refuse a path outside the agent's folders.
const EDIT_POLICY: &str = r#"
[[rule]]
toolName = ["replace", "write_file"]
decision = "allow"
priority = 950
"#;

/// Gemini CLI's exit codes for a missing login (41) and for HTTP 401, truncated to one byte.
const LOGIN_EXIT_CODES: [i32; 2] = [41, 401 % 256];

fn prepare(launch: &mut Launch, call: &AgentCall) -> std::io::Result<()> {
    call.start_outside_checkout(launch)?;
    launch.stdin = at_signs::escape(&launch.stdin);
    let mut policy = POLICY.to_owned();
    if call.can_edit() {
        policy += EDIT_POLICY;
    }
    for tool in call.withheld_tools(["read_file", "grep_search", "glob list_directory"]) {
        policy +=
            &format!("\n[[rule]]\ntoolName = \"{tool}\"\ndecision = \"deny\"\npriority = 990\n");
    }
    std::fs::write(launch.cwd.join("policy.toml"), policy)?;
    launch.option_if_some("--model", call.model());
    launch.option("--include-directories", call.checkout().display());
    Ok(())
}

fn call_settings(call: &AgentCall) -> Value {
    json!({"model": {"maxSessionTurns": call.max_turns()}})
}

fn parse_models(output: &str) -> Vec<ModelInfo> {
    output
        .lines()
        .filter_map(|line| line.split_once(" ("))
        .filter(|(name, _)| !name.contains(' '))
        .map(|(name, _)| ModelInfo::named(name))
        .collect()
}

#[derive(Default)]
struct GeminiParser {
    /// The last error message, kept because a failed `result` often gives no reason of its own.
    last_error: String,
    /// Whether a tool call has arrived since the last tool result. Gemini CLI lists all of a turn's
    /// calls before any result, so the first call marks a new turn.
    is_listing_calls: bool,
}

impl Parser for GeminiParser {
    fn parse(&mut self, json: &Value) -> Vec<AgentEvent> {
        match lenient::read(json) {
            Event::Init { model } => vec![
                AgentEvent::Model(model),
                AgentEvent::Activity("thinking".into()),
            ],
            Event::Message { role, content } if role == "assistant" => {
                vec![AgentEvent::Text(content)]
            }
            Event::Message { .. } => Vec::new(),
            Event::ToolUse {
                tool_name,
                parameters,
            } => self.on_tool_use(&tool_name, parameters),
            Event::ToolResult { status, error } => {
                self.is_listing_calls = false;
                vec![AgentEvent::tool_result(status == "error", &error.message)]
            }
            Event::Error(error) => {
                self.last_error.clone_from(&error.message);
                vec![AgentEvent::Activity(error.message)]
            }
            Event::Result(result) => vec![
                AgentEvent::Usage(to_usage(&result.stats)),
                AgentEvent::Ended(self.outcome(&result)),
            ],
            Event::Unknown => vec![AgentEvent::unknown(text_at(json, "/type"), "")],
        }
    }

    fn unescape(&self, answer: &mut Value) {
        at_signs::unescape(answer);
    }

    fn is_login_exit(&self, code: i32, startup_stderr: &str) -> bool {
        // Google's refusal of a personal account comes before the stream begins.
        LOGIN_EXIT_CODES.contains(&code)
            || startup_stderr.contains("IneligibleTierError")
            || startup_stderr.contains("This client is no longer supported")
    }
}

impl GeminiParser {
    fn on_tool_use(&mut self, tool: &str, input: ToolInput) -> Vec<AgentEvent> {
        let mut events = vec![AgentEvent::ToolCall];
        if !self.is_listing_calls {
            self.is_listing_calls = true;
            events.push(AgentEvent::Turn(None));
        }
        if tool == "read_file" {
            events.push(AgentEvent::FileRead(input.file_path));
        } else {
            events.push(AgentEvent::Activity(format!("{tool} {}", input.pattern)));
        }
        events
    }

    fn outcome(&self, result: &CallResult) -> Result<(), Failure> {
        if result.status == "success" {
            return Ok(());
        }
        let error = if result.error.message.is_empty() {
            &self.last_error
        } else {
            &result.error.message
        };
        let reason = error.lines().next().unwrap_or("it reported an error");
        Err(Failure::from_event(None, reason))
    }
}

fn to_usage(counts: &TokenCounts) -> Usage {
    // Reasoning is counted only in the total.
    let output_tokens = counts.total_tokens.saturating_sub(counts.input_tokens);
    Usage {
        input_tokens: counts.input_tokens,
        cached_input_tokens: counts.cached,
        output_tokens,
        reasoning_tokens: output_tokens.saturating_sub(counts.output_tokens),
        cost_usd: None,
    }
}
