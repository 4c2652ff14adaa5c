//! How to run Claude Code, and how to read its stream.

pub mod events;

use serde_json::Value;

use self::events::{
    ApiEvent, Block, CallResult, Event, RateLimitInfo, Retry, SystemEvent, TokenCounts, ToolInput,
    ToolOutput,
};
use super::features::{ALWAYS, Feature};
use super::{AgentCall, Cli};
use crate::config::Agent;
use crate::model::Usage;
use crate::reviewers::stream::json::text_at;
use crate::reviewers::stream::{AgentEvent, Parser, lenient};
use crate::reviewers::{Cause, Failure};
use crate::sandbox::process::Launch;

pub static CLI: Cli = Cli {
    agent: Agent::Claude,
    vendor: Some("anthropic"),
    home_variables: &[("CLAUDE_CONFIG_DIR", ".claude"), ("CLAUDE_CONFIG_DIR", "")],
    token_files: &[".claude/.credentials.json"],
    settings_files: &[(
        ".claude.json",
        &[
            "oauthAccount",
            "primaryApiKey",
            "userID",
            "hasCompletedOnboarding",
        ],
    )],
    login_status_command: Some("auth status"),
    login_hint: "run `claude` and log in",
    key_variables: &[
        "CLAUDE_CODE_OAUTH_TOKEN",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
    ],
    // `--max-turns` is not listed in `--help`. Passing it without a value prints an error that
    // shows whether the option exists.
    help_commands: &["--help", "-p --max-turns"],
    models_command: None,
    required_args: "\
        -p --output-format stream-json --verbose --safe-mode --restricted --strict-mcp-config \
        --tools Read,Grep,Glob --permission-mode dontAsk",
    features: &[
        (Feature::Streaming, "--include-partial-messages"),
        (Feature::Schema, "--json-schema"),
        (Feature::Effort, "--effort"),
        (Feature::TurnCap, "--max-turns <turns>"),
        (Feature::SpendCap, "--max-budget-usd"),
        (Feature::UsageReport, ALWAYS),
    ],
    can_read_outside_checkout: false,
    inner_sandbox_check: None,
    reports_cost: true,
    prepare,
    call_settings: None,
    new_parser: |_| Box::<ClaudeParser>::default(),
};

/// We give up at this retry of a rejected login, which would otherwise be retried for three
/// minutes. One or two retries may be a token refresh.
const LAST_LOGIN_RETRY: u64 = 3;

fn prepare(launch: &mut Launch, call: &AgentCall) -> std::io::Result<()> {
    if call.supports(Feature::Streaming) {
        launch.args(["--include-partial-messages"]);
    }
    if call.can_edit() {
        launch.replace_arg("Read,Grep,Glob", "Read,Grep,Glob,Edit,Write,NotebookEdit");
        // This one rule covers all three tools, and Claude Code starts in the checkout.
        launch.option("--allowedTools", "Edit(./**)");
    }
    let withheld = call.withheld_tools(["Read", "Grep", "Glob"]);
    if !withheld.is_empty() {
        launch.option("--disallowedTools", withheld.join(","));
    }
    launch.option_if_some("--model", call.model());
    launch.option_if_some("--effort", call.effort());
    if call.supports(Feature::TurnCap) {
        launch.option("--max-turns", call.max_turns());
    }
    if let Some(usd) = call.spend_cap() {
        launch.option("--max-budget-usd", format!("{:.4}", usd.max(0.0001)));
    }
    launch.option_if_some("--json-schema", call.schema());
    launch.set_env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    // Otherwise Claude Code attaches each `@path` in the prompt, even with tools disabled.
    launch.set_env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
    Ok(())
}

struct UsageLimit {
    resets_at: Option<i64>,
}

impl UsageLimit {
    fn if_reached(info: &RateLimitInfo) -> Option<Self> {
        if info.status == "rejected" && !info.is_using_overage {
            Some(Self {
                resets_at: info.resets_at,
            })
        } else {
            None
        }
    }

    /// Returns the failure to report when the stream ends before giving its own limit message.
    fn failure(&self) -> Failure {
        Failure::usage_limit("its server refuses further calls", self.resets_at)
    }
}

#[derive(Default)]
pub struct ClaudeParser {
    /// The text that has come in deltas since the last whole block.
    streamed_text: String,
    /// The usage of the current message.
    message_usage: Usage,
    /// Whether a request is in progress and the model has produced only reasoning so far.
    is_thinking: bool,
    /// The most recent usage limit that the server reported as reached. The call can still succeed
    /// on paid extra usage.
    usage_limit: Option<UsageLimit>,
    /// The kind of the last error that came as a message, such as `billing_error`.
    error_kind: String,
    has_result: bool,
    /// The ids of the tool calls that deliver the structured answer, rather than reading code.
    answer_call_ids: Vec<String>,
}

impl Parser for ClaudeParser {
    fn parse(&mut self, json: &Value) -> Vec<AgentEvent> {
        match lenient::read(json) {
            Event::System(event) => self.on_system_event(event),
            Event::RateLimit { rate_limit_info } => {
                self.usage_limit = UsageLimit::if_reached(&rate_limit_info);
                Vec::new()
            }
            Event::User { message } => {
                let blocks = message.content.iter();
                blocks.filter_map(|block| self.tool_result(block)).collect()
            }
            Event::Partial { event } => self.on_api_event(*event),
            Event::Assistant {
                message,
                is_api_error_message,
                error,
            } => {
                // This is the agent's own error in the form of a message. The result repeats it.
                if is_api_error_message {
                    self.error_kind = error;
                    return Vec::new();
                }
                let mut events = Vec::new();
                for block in message.content {
                    events.extend(self.on_whole_block(block));
                }
                events
            }
            Event::Result(result) => self.on_result(&result, total_usage(&result)),
            Event::Unknown => {
                vec![AgentEvent::unknown(
                    text_at(json, "/type"),
                    text_at(json, "/subtype"),
                )]
            }
        }
    }

    fn finish(&mut self) -> Vec<AgentEvent> {
        match self.usage_limit.take() {
            Some(limit) if !self.has_result => vec![AgentEvent::Ended(Err(limit.failure()))],
            _ => Vec::new(),
        }
    }

    /// Silence is normal while the model thinks, since a gateway may drop the server's pings.
    fn may_be_thinking(&self, _has_started: bool) -> bool {
        self.is_thinking
    }
}

impl ClaudeParser {
    fn on_system_event(&mut self, event: SystemEvent) -> Vec<AgentEvent> {
        match event {
            SystemEvent::Init { model } => vec![AgentEvent::Model(model)],
            SystemEvent::ApiRetry(retry) => self.on_retry(&retry),
            SystemEvent::PermissionDenied { tool_name } => {
                vec![AgentEvent::Activity(format!("was refused {tool_name}"))]
            }
            SystemEvent::Status => {
                self.is_thinking = true;
                Vec::new()
            }
            SystemEvent::UiInvalidate
            | SystemEvent::ThinkingTokens
            | SystemEvent::CompactBoundary => Vec::new(),
        }
    }

    fn on_retry(&mut self, retry: &Retry) -> Vec<AgentEvent> {
        let attempt = retry.attempt;
        if retry.error_status == Some(401) && attempt >= LAST_LOGIN_RETRY {
            let failure = Failure::with_cause(Cause::Login, "its login was rejected (401)");
            return vec![AgentEvent::Abort(failure)];
        }
        if retry.error_status == Some(429)
            && let Some(limit) = self.usage_limit.take()
        {
            return vec![AgentEvent::Abort(limit.failure())];
        }
        let seconds = retry.retry_delay_ms / 1000;
        let error = retry.error.replace('_', " ");
        self.restart_message(format!("retry {attempt} in {seconds} s: {error}"))
    }

    pub fn restart_message(&mut self, activity: String) -> Vec<AgentEvent> {
        self.streamed_text.clear();
        vec![AgentEvent::Restart, AgentEvent::Activity(activity)]
    }

    fn on_api_event(&mut self, event: ApiEvent) -> Vec<AgentEvent> {
        let delta = event.delta;
        if event.kind == "message_start" {
            self.message_usage = to_usage(&event.message.usage);
        } else if delta.stop_reason == "tool_use" {
            let usage = Usage {
                output_tokens: event.usage.output_tokens,
                ..self.message_usage
            };
            return vec![AgentEvent::Turn(Some(usage))];
        }

        match delta.kind.as_str() {
            "text_delta" => {
                self.is_thinking = false;
                self.streamed_text.push_str(&delta.text);
                vec![AgentEvent::Text(delta.text)]
            }
            "thinking_delta" => vec![AgentEvent::OtherText(delta.thinking)],
            "input_json_delta" => vec![AgentEvent::OtherText(delta.partial_json)],
            _ => self.on_block_start(&event.content_block),
        }
    }

    fn on_block_start(&mut self, block: &Block) -> Vec<AgentEvent> {
        match block {
            Block::Thinking | Block::RedactedThinking => {
                self.is_thinking = true;
                vec![AgentEvent::Activity("thinking".into())]
            }
            Block::Text { .. } => vec![AgentEvent::Activity("answering".into())],
            _ => Vec::new(),
        }
    }

    /// Handles a complete block, which Claude Code repeats after streaming its deltas.
    fn on_whole_block(&mut self, block: Block) -> Vec<AgentEvent> {
        let streamed_text = std::mem::take(&mut self.streamed_text);
        match block {
            Block::Text { text } if text != streamed_text => {
                vec![
                    AgentEvent::Restart,
                    AgentEvent::Text(text),
                    AgentEvent::MessageEnd,
                ]
            }
            Block::ToolUse { id, name, input } => self.on_tool_use(id, &name, input),
            _ => vec![AgentEvent::MessageEnd],
        }
    }

    fn on_tool_use(&mut self, id: String, name: &str, input: ToolInput) -> Vec<AgentEvent> {
        match name {
            // Structured output arrives as a tool call. Do not count it as one, since both it and
            // the text next to it belong to the answer.
            "StructuredOutput" | "structured_output" => {
                self.answer_call_ids.push(id);
                vec![AgentEvent::MessageEnd]
            }
            "Read" | "read_file" => {
                vec![AgentEvent::FileRead(input.file_path), AgentEvent::ToolCall]
            }
            "Grep" | "Glob" | "grep_search" | "glob" => {
                let activity = format!("searching {}", input.pattern);
                vec![AgentEvent::Activity(activity), AgentEvent::ToolCall]
            }
            _ => vec![AgentEvent::ToolCall],
        }
    }

    fn tool_result(&self, block: &Block) -> Option<AgentEvent> {
        let Block::ToolResult {
            tool_use_id,
            content,
            is_error,
        } = block
        else {
            return None;
        };
        if let Some(id) = tool_use_id
            && self.answer_call_ids.contains(id)
        {
            return None;
        }
        let text = content.as_ref().map_or("", ToolOutput::text);
        let error = text
            .trim_start_matches("<tool_use_error>")
            .trim_end_matches("</tool_use_error>");
        Some(AgentEvent::tool_result(*is_error, error))
    }

    pub fn on_result(&mut self, result: &CallResult, usage: Usage) -> Vec<AgentEvent> {
        self.has_result = true;
        // A failure of the API has the subtype "success" too.
        let outcome = if result.is_error == Some(false) && result.subtype == "success" {
            Ok(())
        } else {
            Err(self.failure(result))
        };
        let mut events = Vec::new();
        let answers = [&result.structured_output, &result.structured_result];
        for answer in answers.into_iter().flatten() {
            events.push(AgentEvent::Text(answer.to_string()));
            events.push(AgentEvent::MessageEnd);
        }
        events.push(AgentEvent::Usage(usage));
        events.push(AgentEvent::Ended(outcome));
        events
    }

    fn failure(&mut self, result: &CallResult) -> Failure {
        let first_error = result.errors.first().map_or("", String::as_str);
        let reason = [
            first_error,
            &result.error.message,
            &result.result,
            &result.subtype,
        ]
        .into_iter()
        .find(|text| !text.is_empty())
        .unwrap_or("it reported an error");
        if result.subtype == "error_max_budget_usd" {
            Failure::with_cause(Cause::SpendCap, reason)
        } else if let Some(limit) = self.usage_limit.take() {
            Failure::usage_limit(reason, limit.resets_at)
        } else if result.api_error == "usage_limit_reached" || self.error_kind == "billing_error" {
            Failure::usage_limit(reason, None)
        } else if self.error_kind == "authentication_failed" {
            Failure::with_cause(Cause::Login, reason)
        } else {
            Failure::from_event(result.api_error_status, reason)
        }
    }
}

fn to_usage(counts: &TokenCounts) -> Usage {
    Usage {
        input_tokens: counts.input_tokens
            + counts.cache_creation_input_tokens
            + counts.cache_read_input_tokens,
        cached_input_tokens: counts.cache_read_input_tokens,
        output_tokens: counts.output_tokens,
        reasoning_tokens: counts.output_tokens_details.thinking_tokens,
        cost_usd: None,
    }
}

/// Returns the larger of `usage` and the sum of `usage_by_model`. `usage` alone omits helper
/// models, and the last request before a cap stopped the call.
fn total_usage(result: &CallResult) -> Usage {
    let mut of_all_models = Usage::default();
    for counts in &result.usage_by_model {
        of_all_models += Usage {
            input_tokens: counts.input_tokens
                + counts.cache_creation_input_tokens
                + counts.cache_read_input_tokens,
            cached_input_tokens: counts.cache_read_input_tokens,
            output_tokens: counts.output_tokens,
            reasoning_tokens: counts.thinking_tokens,
            cost_usd: None,
        };
    }
    Usage {
        cost_usd: result.total_cost_usd,
        ..std::cmp::max_by_key(
            to_usage(&result.usage),
            of_all_models,
            Usage::weighted_tokens,
        )
    }
}
