//! How to run GitHub Copilot CLI, and how to read its stream.

mod events;

use std::path::{Path, PathBuf};

use serde_json::Value;

use self::events::{ErrorDetails, Event, Message, ToolCall, UsageReport};
use super::features::{ALWAYS, Feature};
use super::{AgentCall, Cli, ModelInfo};
use crate::config::Agent;
use crate::model::Usage;
use crate::reviewers::stream::json::text_at;
use crate::reviewers::stream::{AgentEvent, Parser, lenient};
use crate::reviewers::{Cause, Failure};
use crate::sandbox::process::Launch;

pub static CLI: Cli = Cli {
    agent: Agent::Copilot,
    vendor: None,
    home_variables: &[("COPILOT_HOME", ".copilot")],
    token_files: &[],
    settings_files: &[],
    login_status_command: None,
    login_hint: "run `copilot login`, or set COPILOT_GITHUB_TOKEN",
    key_variables: &["COPILOT_GITHUB_TOKEN"],
    help_commands: &["--help"],
    models_command: Some(("help config", parse_models)),
    required_args: "\
        --output-format json --no-auto-update --available-tools=view,grep,glob \
        --deny-tool=write --deny-tool=shell --no-ask-user --no-custom-instructions \
        --disable-builtin-mcps --disallow-temp-dir",
    features: &[
        (Feature::Streaming, ALWAYS),
        (Feature::Effort, "--reasoning-effort"),
        (Feature::SpendCap, "--max-ai-credits"),
        (Feature::UsageReport, "--usage-output-file"),
    ],
    can_read_outside_checkout: false,
    inner_sandbox_check: None,
    reports_cost: false,
    prepare,
    call_settings: None,
    new_parser: |scratch| {
        Box::new(CopilotParser {
            usage_file: scratch.join(USAGE_FILE),
            streamed_text: String::new(),
            failure: None,
        })
    },
};

/// The file in the scratch folder to which Copilot writes its usage. The stream does not have it.
const USAGE_FILE: &str = "usage.json";
const MAX_USAGE_FILE_BYTES: u64 = 1 << 20;
const CREDITS_PER_DOLLAR: f64 = 100.0;
/// The lowest spending cap that Copilot accepts.
const MIN_CREDITS: u64 = 30;

fn prepare(launch: &mut Launch, call: &AgentCall) -> std::io::Result<()> {
    // `--available-tools` overrides the excluded tools, and an empty list would allow every tool.
    let mut tools = call.allowed_tools(["view", "grep", "glob"]);
    if call.can_edit() {
        // Which of these a model gets depends on the model. They stay inside the checkout.
        tools.extend(["edit", "create", "apply_patch"]);
        launch.replace_arg("--deny-tool=write", "--allow-tool=write");
    }
    if tools.is_empty() {
        tools.push("none");
    }
    for arg in &mut launch.args {
        if arg.to_string_lossy().starts_with("--available-tools=") {
            *arg = format!("--available-tools={}", tools.join(",")).into();
        }
    }
    launch.option_if_some("--model", call.model());
    launch.option_if_some("--reasoning-effort", call.effort());
    if call.supports(Feature::UsageReport) {
        launch.option(
            "--usage-output-file",
            call.scratch().join(USAGE_FILE).display(),
        );
    }
    // With this variable set, Copilot would run the hooks of the code under review.
    launch.env.retain(|(name, _)| name != "COPILOT_ALLOW_ALL");
    // Only GitHub counts credits.
    if call.reviewer.route.base_url.is_none()
        && let Some(usd) = call.spend_cap()
    {
        let credits = (usd * CREDITS_PER_DOLLAR) as u64;
        launch.option("--max-ai-credits", credits.max(MIN_CREDITS));
    }
    Ok(())
}

/// Parses the model list. The help lists the models as `- "name"`, on the lines after its entry for
/// `model`.
fn parse_models(help: &str) -> Vec<ModelInfo> {
    help.lines()
        .skip_while(|line| !line.trim_start().starts_with("`model`:"))
        .skip(1)
        .map_while(|line| line.trim().strip_prefix("- \"")?.strip_suffix('"'))
        .map(ModelInfo::named)
        .collect()
}

struct CopilotParser {
    usage_file: PathBuf,
    /// The deltas of the current message, in this turn.
    streamed_text: String,
    /// The last error, which the final event does not repeat.
    failure: Option<Failure>,
}

impl Parser for CopilotParser {
    fn parse(&mut self, json: &Value) -> Vec<AgentEvent> {
        match lenient::read(json) {
            Event::MessageDelta { data } => {
                self.streamed_text.push_str(&data.delta_content);
                vec![AgentEvent::Text(data.delta_content)]
            }
            Event::ReasoningDelta { data } => vec![AgentEvent::OtherText(data.delta_content)],
            Event::ToolCallDelta { data } => vec![AgentEvent::OtherText(data.input_delta)],
            Event::Message { data } => self.on_whole_message(data),
            Event::TurnStart => {
                // At the output limit Copilot has the model go on in a new turn, and its whole
                // message then repeats only the last turn's part.
                self.streamed_text.clear();
                vec![AgentEvent::Activity("thinking".into())]
            }
            Event::TurnRetry { data } => {
                self.streamed_text.clear();
                let activity = format!("retry: {}", data.reason.replace('_', " "));
                vec![AgentEvent::Restart, AgentEvent::Activity(activity)]
            }
            Event::ToolStart { data } => vec![tool_activity(data)],
            Event::ToolComplete { data } => {
                let has_failed = data.success == Some(false);
                vec![AgentEvent::tool_result(has_failed, &data.error.message)]
            }
            Event::Error { data } => {
                self.failure = Some(to_failure(&data));
                Vec::new()
            }
            Event::Result { exit_code } => {
                let outcome = match self.failure.take() {
                    Some(failure) => Err(failure),
                    None if exit_code == Some(0) => Ok(()),
                    None => Err(Failure::new("it reported an error")),
                };
                vec![AgentEvent::Ended(outcome)]
            }
            Event::Ignored => Vec::new(),
            Event::Unknown => vec![AgentEvent::unknown(text_at(json, "/type"), "")],
        }
    }

    fn finish(&mut self) -> Vec<AgentEvent> {
        match read_usage_file(&self.usage_file) {
            Ok(usage) => vec![AgentEvent::Usage(usage)],
            Err(error) => {
                tracing::debug!(%error, "cannot read Copilot's usage file");
                Vec::new()
            }
        }
    }

    /// Detects a missing token from stderr, since Copilot then exits before its stream starts.
    fn is_login_exit(&self, _code: i32, startup_stderr: &str) -> bool {
        startup_stderr
            .lines()
            .any(|line| line.starts_with("Error: No authentication information found"))
    }
}

impl CopilotParser {
    /// Handles a complete message, which Copilot repeats after streaming its deltas.
    fn on_whole_message(&mut self, message: Message) -> Vec<AgentEvent> {
        let streamed_text = std::mem::take(&mut self.streamed_text);
        let mut events = vec![AgentEvent::Model(message.model)];
        if message.content != streamed_text {
            events.extend([AgentEvent::Restart, AgentEvent::Text(message.content)]);
        }
        events.push(AgentEvent::MessageEnd);
        if !message.tool_requests.is_empty() {
            events.extend([AgentEvent::ToolCall, AgentEvent::Turn(None)]);
        }
        events
    }
}

fn tool_activity(call: ToolCall) -> AgentEvent {
    if call.tool_name == "view" {
        AgentEvent::FileRead(call.arguments.path)
    } else {
        AgentEvent::Activity(format!("{} {}", call.tool_name, call.arguments.pattern))
    }
}

fn to_failure(error: &ErrorDetails) -> Failure {
    match error.error_type.as_str() {
        "authentication" => Failure::with_cause(Cause::Login, &error.message),
        "quota" => Failure::usage_limit(&error.message, None),
        _ => Failure::from_event(error.status_code, &error.message),
    }
}

fn read_usage_file(path: &Path) -> std::io::Result<Usage> {
    // The agent could have left anything here, such as a link or a pipe.
    let metadata = path.symlink_metadata()?;
    if !metadata.is_file() || metadata.len() >= MAX_USAGE_FILE_BYTES {
        return Err(std::io::Error::other("it is too large, or no regular file"));
    }
    let report: UsageReport = serde_json::from_slice(&std::fs::read(path)?)?;
    let mut total = Usage::default();
    for model in report.model_metrics.values().flatten() {
        total += Usage {
            input_tokens: model.usage.input_tokens,
            cached_input_tokens: model.usage.cache_read_tokens,
            output_tokens: model.usage.output_tokens,
            reasoning_tokens: model.usage.reasoning_tokens,
            cost_usd: None,
        };
    }
    Ok(total)
}
