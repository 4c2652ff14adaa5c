//! How to run Codex, and how to read its stream.

mod events;

use std::time::Instant;

use serde_json::Value;

use self::events::{Catalogue, CatalogueModel, Command, Event, Item, TokenCounts};
use super::features::{ALWAYS, Feature};
use super::{AgentCall, Cli, InnerSandbox, ModelInfo};
use crate::config::Agent;
use crate::model::Usage;
use crate::reviewers::Failure;
use crate::reviewers::stream::json::text_at;
use crate::reviewers::stream::{AgentEvent, Parser, ToolTurns, lenient};
use crate::sandbox::process::Launch;

pub static CLI: Cli = Cli {
    agent: Agent::Codex,
    vendor: Some("openai"),
    home_variables: &[("CODEX_HOME", ".codex")],
    token_files: &[".codex/auth.json"],
    settings_files: &[],
    login_status_command: Some("login status"),
    login_hint: "run `codex login`",
    key_variables: &["CODEX_API_KEY"],
    help_commands: &["exec --help", "features list", "sandbox --help"],
    models_command: Some(("debug models --bundled", parse_models)),
    required_args: "\
        exec --json --skip-git-repo-check --sandbox read-only --ignore-user-config \
        --ignore-rules -c approval_policy=never -c project_doc_max_bytes=0 \
        -c skills.include_instructions=false -c web_search=disabled -c analytics.enabled=false \
        -c agents.enabled=false --disable multi_agent --disable hooks --disable plugins \
        --disable apps --disable view_image",
    features: &[
        (Feature::Schema, "--output-schema"),
        (Feature::Effort, "-c"),
        (Feature::UsageReport, ALWAYS),
        (Feature::BoundedRetries, "unbounded_connection_retries"),
    ],
    can_read_outside_checkout: true,
    inner_sandbox_check: Some("sandbox -- /bin/sh -c :"),
    reports_cost: false,
    prepare,
    call_settings: None,
    new_parser: |_| Box::<CodexParser>::default(),
};

fn prepare(launch: &mut Launch, call: &AgentCall) -> std::io::Result<()> {
    if call.reviewer.inner_sandbox == InnerSandbox::Replaced {
        launch.replace_arg("read-only", "danger-full-access");
    } else if call.can_edit() {
        // Codex reads files only through its shell, which its sandbox keeps off the network.
        launch.replace_arg("read-only", "workspace-write");
        for setting in [
            "network_access=false",
            "exclude_slash_tmp=true",
            "exclude_tmpdir_env_var=true",
        ] {
            launch.option("-c", format!("sandbox_workspace_write.{setting}"));
        }
    }
    launch.option_if_some("--model", call.model());
    if call.supports(Feature::BoundedRetries) {
        launch.option("--disable", "unbounded_connection_retries");
    }
    if !call.reviewer.has_tools || call.has_withheld_tools() {
        launch.option("--disable", "shell_tool");
    }
    if let Some(effort) = call.effort() {
        launch.option("-c", format!("model_reasoning_effort={effort}"));
    }
    launch.option_if_some("--output-schema", call.write_schema()?);
    Ok(())
}

fn parse_models(output: &str) -> Vec<ModelInfo> {
    // The output is JSON followed by stderr, so parse only the first value.
    let mut values = serde_json::Deserializer::from_str(output).into_iter::<Catalogue>();
    match values.next() {
        Some(Ok(catalogue)) => catalogue.models.into_iter().map(to_model_info).collect(),
        _ => Vec::new(),
    }
}

fn to_model_info(model: CatalogueModel) -> ModelInfo {
    let levels = model.supported_reasoning_levels.iter();
    ModelInfo {
        name: model.slug,
        efforts: levels
            .filter_map(|level| level.effort.parse().ok())
            .collect(),
    }
}

#[derive(Default)]
struct CodexParser {
    turns: ToolTurns,
}

impl Parser for CodexParser {
    fn parse(&mut self, json: &Value) -> Vec<AgentEvent> {
        match lenient::read(json) {
            Event::ThreadStarted | Event::ItemUpdated => Vec::new(),
            Event::TurnStarted => self.on_thinking(),
            Event::ItemStarted { item } => match item {
                Item::CommandExecution(command) => self.on_command_started(&command),
                _ => Vec::new(),
            },
            Event::ItemCompleted { item } => self.on_item_completed(item, json),
            // Neither this error nor an error item ends the call.
            Event::Error(error) => vec![AgentEvent::Activity(error.message)],
            Event::TurnFailed { error } => {
                vec![AgentEvent::Ended(Err(Failure::from_event(
                    None,
                    &error.message,
                )))]
            }
            Event::TurnCompleted { usage } => {
                vec![
                    AgentEvent::Usage(to_usage(&usage)),
                    AgentEvent::Ended(Ok(())),
                ]
            }
            Event::Unknown => vec![unknown_event(json)],
        }
    }
}

impl CodexParser {
    fn on_thinking(&mut self) -> Vec<AgentEvent> {
        self.turns.end_turn();
        vec![AgentEvent::Activity("thinking".into())]
    }

    fn on_command_started(&mut self, command: &Command) -> Vec<AgentEvent> {
        // Show `rg foo` for a command such as `/bin/bash -lc 'rg foo'`.
        let script = match command.command.split_once(" -lc ") {
            Some((_shell, quoted)) => quoted.trim_matches(['\'', '"']),
            None => &command.command,
        };
        let mut events = vec![
            AgentEvent::ToolCall,
            AgentEvent::Activity(format!("running {script}")),
        ];
        if self.turns.begin_call(Instant::now()) {
            events.push(AgentEvent::Turn(None));
        }
        events
    }

    fn on_file_change(&mut self, status: &str) -> Vec<AgentEvent> {
        let mut events = vec![
            AgentEvent::ToolCall,
            AgentEvent::Activity("editing".into()),
            AgentEvent::tool_result(status == "failed", "its edit could not be applied"),
        ];
        if self.turns.begin_call(Instant::now()) {
            events.push(AgentEvent::Turn(None));
        }
        self.turns.end_call(Instant::now());
        events
    }

    fn on_item_completed(&mut self, item: Item, json: &Value) -> Vec<AgentEvent> {
        match item {
            Item::Reasoning => self.on_thinking(),
            Item::AgentMessage { text } => {
                self.turns.end_turn();
                vec![AgentEvent::Text(text), AgentEvent::MessageEnd]
            }
            Item::CommandExecution(command) => {
                self.turns.end_call(Instant::now());
                vec![command_result(&command)]
            }
            Item::FileChange { status } => self.on_file_change(&status),
            Item::TodoList => Vec::new(),
            // After this error, Codex's tool calls fail without emitting any event.
            Item::Error(error) if error.message.starts_with("Code Mode is unavailable") => {
                vec![AgentEvent::ToolResult(Err(error.message))]
            }
            Item::Error(error) => vec![AgentEvent::Activity(error.message)],
            Item::Unknown => vec![unknown_event(json)],
        }
    }
}

fn unknown_event(json: &Value) -> AgentEvent {
    AgentEvent::unknown(text_at(json, "/type"), text_at(json, "/item/type"))
}

fn command_result(command: &Command) -> AgentEvent {
    let output = command.aggregated_output.trim();
    // `grep` and `rg` exit with 1 and print nothing when there is no match.
    let has_found_nothing = command.exit_code == 1 && output.is_empty();
    let has_succeeded =
        command.exit_code == 0 || (command.exit_code.is_null() && command.status == "completed");
    let last_line = output.lines().last().unwrap_or("");
    AgentEvent::tool_result(!has_succeeded && !has_found_nothing, last_line)
}

fn to_usage(counts: &TokenCounts) -> Usage {
    Usage {
        input_tokens: counts.input_tokens,
        cached_input_tokens: counts.cached_input_tokens,
        output_tokens: counts.output_tokens,
        reasoning_tokens: counts.reasoning_output_tokens,
        cost_usd: None,
    }
}
