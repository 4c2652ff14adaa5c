//! How to run Qwen Code, and how to read its stream. That has the shape of Claude Code's, so most
//! events go to Claude Code's parser.

mod events;

use serde_json::Value;

use self::events::{Event, Retry};
use super::claude::ClaudeParser;
use super::claude::events::TokenCounts;
use super::features::{ALWAYS, Feature};
use super::{AgentCall, Cli, at_signs};
use crate::config::Agent;
use crate::model::Usage;
use crate::reviewers::stream::{AgentEvent, Parser, lenient};
use crate::reviewers::{Cause, Failure};
use crate::sandbox::process::Launch;

pub static CLI: Cli = Cli {
    agent: Agent::Qwen,
    vendor: None,
    home_variables: &[("QWEN_HOME", ".qwen")],
    token_files: &[],
    settings_files: &[],
    login_status_command: None,
    login_hint: "run `qwen` and log in",
    key_variables: &[],
    help_commands: &["--help"],
    models_command: None,
    required_args: "\
        --output-format stream-json --safe-mode --approval-mode default --exclude-tools agent,\
        skill,web_fetch,enter_worktree,exit_worktree,cron_create,loop_wakeup,tool_search,\
        tool_call,record_artifact,send_message,report_findings",
    features: &[
        (Feature::Streaming, "--include-partial-messages"),
        (Feature::Schema, "--json-schema"),
        (Feature::TurnCap, "--max-session-turns"),
        (Feature::UsageReport, ALWAYS),
    ],
    can_read_outside_checkout: false,
    inner_sandbox_check: None,
    reports_cost: false,
    prepare,
    call_settings: None,
    new_parser: |_| Box::<QwenParser>::default(),
};

/// How many retries in a row we tolerate. Qwen Code itself would retry forever.
const MAX_RETRIES: u32 = 3;

fn prepare(launch: &mut Launch, call: &AgentCall) -> std::io::Result<()> {
    call.start_outside_checkout(launch)?;
    launch.stdin = at_signs::escape(&launch.stdin);
    if call.can_edit() {
        // The approval mode `auto-edit` would also allow edits outside the checkout. A path that
        // starts with two slashes is absolute.
        for tool in ["edit", "write_file"] {
            let rule = format!("{tool}(/{}/**)", call.checkout().display());
            launch.option("--allowed-tools", rule);
        }
    }
    let withheld = call.withheld_tools(["read_file", "grep_search", "glob list_directory"]);
    if !withheld.is_empty() {
        launch.option("--exclude-tools", withheld.join(","));
    }
    launch.option_if_some("--model", call.model());
    launch.option("--include-directories", call.checkout().display());
    if call.supports(Feature::Streaming) {
        launch.args(["--include-partial-messages"]);
    }
    if call.supports(Feature::TurnCap) {
        launch.option("--max-session-turns", call.max_turns());
    }
    if let Some(path) = call.write_schema()? {
        launch.option("--json-schema", format!("@{path}"));
    }
    launch.set_env("QWEN_USAGE_STATISTICS_ENABLED", "false");
    Ok(())
}

#[derive(Default)]
struct QwenParser {
    claude: ClaudeParser,
    /// The retries since the last turn.
    retries: u32,
}

impl Parser for QwenParser {
    fn parse(&mut self, json: &Value) -> Vec<AgentEvent> {
        match lenient::read(json) {
            Event::System { subtype, data } if subtype == "retry" => self.on_retry(&data),
            Event::Assistant { message } if message.stop_reason == "tool_use" => {
                self.retries = 0;
                let mut events = self.claude.parse(json);
                events.push(AgentEvent::Turn(Some(to_usage(&message.usage))));
                events
            }
            Event::Result(result) => self.claude.on_result(&result, to_usage(&result.usage)),
            _ => {
                // Turns are counted above, from whole messages.
                let mut events = self.claude.parse(json);
                events.retain(|event| !matches!(event, AgentEvent::Turn(_)));
                events
            }
        }
    }

    fn unescape(&self, answer: &mut Value) {
        at_signs::unescape(answer);
    }
}

impl QwenParser {
    fn on_retry(&mut self, retry: &Retry) -> Vec<AgentEvent> {
        if retry.preserve_text {
            return Vec::new();
        }
        self.retries += 1;
        if self.retries > MAX_RETRIES {
            let reason = "its server keeps refusing it, or sending broken answers";
            return vec![AgentEvent::Abort(Failure::with_cause(
                Cause::Transient(None),
                reason,
            ))];
        }
        let seconds = retry.delay_ms / 1000;
        self.claude.restart_message(format!("retry in {seconds} s"))
    }
}

fn to_usage(counts: &TokenCounts) -> Usage {
    Usage {
        input_tokens: counts.input_tokens,
        cached_input_tokens: counts.cache_read_input_tokens,
        output_tokens: counts.output_tokens,
        ..Usage::default()
    }
}
