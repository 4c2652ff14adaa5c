//! How to run opencode, and how to read its stream.

mod events;

use serde_json::{Value, json};

use self::events::{ErrorDetails, Event, Step, ToolPart};
use super::features::{ALWAYS, Feature};
use super::{AgentCall, Cli, ModelInfo};
use crate::config::Agent;
use crate::model::Usage;
use crate::reviewers::stream::json::text_at;
use crate::reviewers::stream::{AgentEvent, Parser, lenient};
use crate::reviewers::{Cause, Failure};
use crate::sandbox::process::Launch;

pub static CLI: Cli = Cli {
    agent: Agent::Opencode,
    vendor: None,
    home_variables: &[
        ("XDG_DATA_HOME", ".local/share"),
        ("XDG_CONFIG_HOME", ".config"),
    ],
    token_files: &[".local/share/opencode/auth.json"],
    settings_files: &[],
    login_status_command: None,
    login_hint: "run `opencode providers login`",
    key_variables: &[],
    help_commands: &["run --help"],
    models_command: Some(("models --pure", parse_models)),
    // Passing `--title` stops opencode from calling a second model to generate one.
    required_args: "run --format json --pure --title review",
    features: &[
        (Feature::Effort, "--variant"),
        (Feature::UsageReport, ALWAYS),
    ],
    // opencode follows symlinks that lead out of the checkout.
    can_read_outside_checkout: true,
    inner_sandbox_check: None,
    reports_cost: true,
    prepare,
    call_settings: Some(call_settings),
    new_parser: |_| Box::<OpencodeParser>::default(),
};

/// How many truncated steps in a row we tolerate. opencode itself retries them immediately and
/// forever, about a dozen times a second.
const MAX_BROKEN_STEPS: u32 = 2;

fn prepare(launch: &mut Launch, call: &AgentCall) -> std::io::Result<()> {
    call.start_outside_checkout(launch)?;
    for switch in [
        "EXTERNAL_SKILLS",
        "CLAUDE_CODE",
        "AUTOUPDATE",
        "MODELS_FETCH",
        "LSP_DOWNLOAD",
    ] {
        launch.set_env(&format!("OPENCODE_DISABLE_{switch}"), "1");
    }
    launch.set_env("OPENCODE_PERMISSION", permissions(call));
    launch.option("--agent", "swisscheese");
    launch.option_if_some("--model", call.model());
    launch.option_if_some("--variant", call.effort());
    Ok(())
}

/// Builds the permission rules as JSON. The last matching rule wins, so the object is formatted by
/// hand to preserve its order.
fn permissions(call: &AgentCall) -> String {
    let mut rules = vec![r#""*":"deny""#.to_owned()];
    if call.reviewer.has_tools {
        for tool in call.allowed_tools(["read", "grep", "glob"]) {
            rules.push(format!(r#""{tool}":"allow""#));
        }
        if call.can_edit() {
            // This covers each tool that writes. Outside its own folder, they also need the next.
            rules.push(r#""edit":"allow""#.to_owned());
        }
        let checkout = Value::from(format!("{}/*", call.checkout().display()));
        rules.push(format!(r#""external_directory":{{{checkout}:"allow"}}"#));
    }
    format!("{{{}}}", rules.join(","))
}

/// Defines our own opencode agent, since one defined by the user could have more permissions.
fn call_settings(_: &AgentCall) -> Value {
    json!({"share": "disabled", "snapshot": false, "agent": {"swisscheese": {"mode": "primary"}}})
}

fn parse_models(output: &str) -> Vec<ModelInfo> {
    output
        .lines()
        .filter(|line| line.contains('/') && !line.contains(' '))
        .map(ModelInfo::named)
        .collect()
}

#[derive(Default)]
struct OpencodeParser {
    total_usage: Usage,
    /// Why the last step ended. This decides how the call ended, since there is no final event.
    stop_reason: String,
    /// How many steps in a row were cut short.
    broken_steps: u32,
    /// Whether the current step has called a tool. Some servers give "stop" as its reason even
    /// then.
    has_called_tools: bool,
}

impl Parser for OpencodeParser {
    fn parse(&mut self, json: &Value) -> Vec<AgentEvent> {
        match lenient::read(json) {
            Event::StepStart => {
                self.stop_reason.clear();
                self.has_called_tools = false;
                vec![AgentEvent::Activity("thinking".into())]
            }
            Event::Reasoning => Vec::new(),
            Event::Text { part } => vec![AgentEvent::Text(part.text), AgentEvent::MessageEnd],
            Event::ToolUse { part } => self.on_tool_use(part),
            Event::StepFinish { part } => self.on_step_finish(part),
            Event::Error { error } => vec![AgentEvent::Ended(Err(to_failure(&error)))],
            Event::Unknown => vec![AgentEvent::unknown(text_at(json, "/type"), "")],
        }
    }

    fn finish(&mut self) -> Vec<AgentEvent> {
        let outcome = match self.stop_reason.as_str() {
            "stop" => Ok(()),
            "length" => Err(Failure::new(
                "its answer was cut off at the model's output limit",
            )),
            "content-filter" => Err(Failure::new("its answer was stopped by a content filter")),
            _ => return Vec::new(),
        };
        vec![
            AgentEvent::Usage(self.total_usage),
            AgentEvent::Ended(outcome),
        ]
    }

    /// Always true, since opencode prints nothing until the model responds.
    fn may_be_thinking(&self, _has_started: bool) -> bool {
        true
    }

    fn is_answer_complete(&self) -> bool {
        self.stop_reason == "stop" && !self.has_called_tools
    }
}

impl OpencodeParser {
    fn on_tool_use(&mut self, part: ToolPart) -> Vec<AgentEvent> {
        self.has_called_tools = true;
        let ToolPart { tool, state } = part;
        let activity = if tool == "read" {
            AgentEvent::FileRead(state.input.file_path)
        } else {
            AgentEvent::Activity(format!("{tool} {}", state.input.pattern))
        };
        let result = AgentEvent::tool_result(state.status == "error", &state.error);
        vec![AgentEvent::ToolCall, activity, result]
    }

    fn on_step_finish(&mut self, step: Step) -> Vec<AgentEvent> {
        let usage = to_usage(&step);
        self.total_usage += usage;
        self.stop_reason = step.reason;
        if self.stop_reason == "unknown" {
            self.broken_steps += 1;
        } else {
            self.broken_steps = 0;
        }
        if self.broken_steps > MAX_BROKEN_STEPS {
            let reason = "its server keeps cutting the answer short";
            return vec![AgentEvent::Abort(Failure::with_cause(
                Cause::Transient(None),
                reason,
            ))];
        }
        match self.stop_reason.as_str() {
            "stop" | "length" => Vec::new(),
            "tool-calls" => vec![AgentEvent::ToolCall, AgentEvent::Turn(Some(usage))],
            _ => vec![AgentEvent::Turn(Some(usage))],
        }
    }
}

fn to_usage(step: &Step) -> Usage {
    let counts = &step.tokens;
    Usage {
        input_tokens: counts.input + counts.cache.read + counts.cache.write,
        cached_input_tokens: counts.cache.read,
        output_tokens: counts.output + counts.reasoning,
        reasoning_tokens: counts.reasoning,
        cost_usd: if step.cost > 0.0 {
            Some(step.cost)
        } else {
            None
        },
    }
}

fn to_failure(error: &ErrorDetails) -> Failure {
    let mut message = if error.data.message.is_empty() {
        error.name.clone()
    } else {
        error.data.message.clone()
    };
    if let Some(status) = error.data.status_code {
        message += &format!(" ({status})");
    }
    if error.name == "ProviderAuthError" {
        Failure::with_cause(Cause::Login, message)
    } else {
        Failure::from_event(error.data.status_code, &message)
    }
}
