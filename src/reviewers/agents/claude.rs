//! Claude Code.

use serde_json::Value;

use super::{ALWAYS, Cli, Feature, Job};
use crate::config::Agent;
use crate::model::Usage;
use crate::reviewers::process::Launch;
use crate::reviewers::stream::{Native, Parser, items, text, tokens};
use crate::reviewers::{Cause, Failure};

pub static CLI: Cli = Cli {
    agent: Agent::Claude,
    vendor: Some("anthropic"),
    homes: &[("CLAUDE_CONFIG_DIR", ".claude"), ("CLAUDE_CONFIG_DIR", "")],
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
    login_status: Some("auth status"),
    login_hint: "run `claude` and log in",
    keys: &[
        "CLAUDE_CODE_OAUTH_TOKEN",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
    ],
    // `--max-turns` is not in its help. Without a value, it says what it wants.
    help: &["--help", "-p --max-turns"],
    models: None,
    guard: "-p --output-format stream-json --verbose --safe-mode --restricted --strict-mcp-config --tools Read,Grep,Glob \
            --permission-mode dontAsk",
    features: &[
        (Feature::Streaming, "--include-partial-messages"),
        (Feature::Schema, "--json-schema"),
        (Feature::Effort, "--effort"),
        (Feature::TurnCap, "--max-turns <turns>"),
        (Feature::SpendCap, "--max-budget-usd"),
        (Feature::UsageReport, ALWAYS),
    ],
    reads_outside: false,
    own_sandbox: None,
    names_its_cost: true,
    prepare,
    call_settings: None,
    parser: |_| Box::<Stream>::default(),
};

/// A rejected login is otherwise retried for three minutes. One or two retries may be a token
/// refresh.
const LAST_LOGIN_RETRY: u64 = 3;

fn prepare(launch: &mut Launch, job: &Job) -> std::io::Result<()> {
    launch.args(
        job.can(Feature::Streaming)
            .then_some("--include-partial-messages"),
    );
    let withheld = job.withheld(["Read", "Grep", "Glob"]);
    launch.option(
        "--disallowedTools",
        withheld.first().map(|_| withheld.join(",")),
    );
    launch.option("--model", job.model());
    launch.option("--effort", job.setup.settings.effort);
    launch.option("--max-turns", job.turn_cap());
    launch.option(
        "--max-budget-usd",
        job.spend_cap().map(|usd| format!("{:.4}", usd.max(0.0001))),
    );
    launch.option("--json-schema", job.schema());
    launch.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    // It would read each `@path` in the prompt, with or without tools.
    launch.set("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
    Ok(())
}

struct UsageLimit {
    resets_at: Option<i64>,
}

impl UsageLimit {
    /// For a stream that does not get to its own words for it.
    fn failure(&self) -> Failure {
        Failure::usage_limit("its server refuses further calls", self.resets_at)
    }
}

#[derive(Default)]
pub struct Stream {
    /// The text that has come in deltas since the last whole block.
    streamed: String,
    /// Of the message under way.
    usage: Usage,
    /// Whether its model has been asked, and has yet to write anything but thoughts.
    is_thinking: bool,
    /// The usage limit that the server last said was reached. A call can succeed all the same, on
    /// paid extra usage.
    limit: Option<UsageLimit>,
    /// The kind of the error that it last told in a message, such as `billing_error`.
    error_kind: String,
    has_result: bool,
    /// The ids of the tool calls that are its structured answer, and read nothing.
    answer_calls: Vec<String>,
}

impl Parser for Stream {
    fn parse(&mut self, event: &Value) -> Vec<Native> {
        match (text(event, "/type"), text(event, "/subtype")) {
            ("system", "init") => vec![Native::Model(text(event, "/model").into())],
            ("system", "api_retry") => self.retry(event),
            ("system", "permission_denied") => {
                vec![Native::Activity(format!(
                    "was refused {}",
                    text(event, "/tool_name")
                ))]
            }
            ("system", "status") => {
                self.is_thinking = true;
                Vec::new()
            }
            ("system", "ui_invalidate" | "thinking_tokens" | "compact_boundary") => Vec::new(),
            ("rate_limit_event", _) => {
                self.limit = reached_limit(&event["rate_limit_info"]);
                Vec::new()
            }
            ("user", _) => items(event, "/message/content")
                .filter_map(|block| self.tool_result(block))
                .collect(),
            ("stream_event", _) => self.delta(&event["event"]),
            // Its own error, dressed as a message. The result repeats it.
            ("assistant", _) if event["is_api_error_message"] == true => {
                self.error_kind = text(event, "/error").into();
                Vec::new()
            }
            ("assistant", _) => items(event, "/message/content")
                .flat_map(|block| self.block(block))
                .collect(),
            ("result", _) => self.result(event, total(event)),
            (kind, subtype) => Native::unknown(kind, subtype),
        }
    }

    fn finish(&mut self) -> Vec<Native> {
        match self.limit.take() {
            Some(limit) if !self.has_result => vec![Native::Ended(Err(limit.failure()))],
            _ => Vec::new(),
        }
    }

    /// Its pings are the server's, and a gateway need not pass them on.
    fn may_be_thinking(&self, _has_begun: bool) -> bool {
        self.is_thinking
    }
}

fn reached_limit(info: &Value) -> Option<UsageLimit> {
    let is_reached = info["status"] == "rejected" && info["isUsingOverage"] != true;
    is_reached.then(|| UsageLimit {
        resets_at: info["resetsAt"].as_i64(),
    })
}

impl Stream {
    fn retry(&mut self, event: &Value) -> Vec<Native> {
        let (attempt, why) = (
            tokens(event, "/attempt"),
            text(event, "/error").replace('_', " "),
        );
        if event["error_status"] == 401 && attempt >= LAST_LOGIN_RETRY {
            return vec![Native::Hopeless(Failure::of(
                Cause::Login,
                "its login was rejected (401)",
            ))];
        }
        if event["error_status"] == 429
            && let Some(limit) = self.limit.take()
        {
            return vec![Native::Hopeless(limit.failure())];
        }
        self.restart(format!(
            "retry {attempt} in {} s: {why}",
            tokens(event, "/retry_delay_ms") / 1000
        ))
    }

    pub fn restart(&mut self, activity: String) -> Vec<Native> {
        self.streamed.clear();
        vec![Native::Restart, Native::Activity(activity)]
    }

    fn delta(&mut self, event: &Value) -> Vec<Native> {
        if event["type"] == "message_start" {
            self.usage = usage(&event["message"]);
        } else if event["delta"]["stop_reason"] == "tool_use" {
            return vec![Native::Turn(Some(Usage {
                output_tokens: tokens(event, "/usage/output_tokens"),
                ..self.usage
            }))];
        }
        match (
            text(event, "/delta/type"),
            text(event, "/content_block/type"),
        ) {
            ("text_delta", _) => {
                self.is_thinking = false;
                self.streamed.push_str(text(event, "/delta/text"));
                vec![Native::Text(text(event, "/delta/text").into())]
            }
            ("thinking_delta", _) => vec![Native::Aside(text(event, "/delta/thinking").into())],
            ("input_json_delta", _) => {
                vec![Native::Aside(text(event, "/delta/partial_json").into())]
            }
            (_, "thinking" | "redacted_thinking") => {
                self.is_thinking = true;
                vec![Native::Activity("thinking".into())]
            }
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
            ("tool_use", "Read" | "read_file") => {
                vec![Native::FileRead(text(block, "/input/file_path").into())]
            }
            ("tool_use", "Grep" | "Glob" | "grep_search" | "glob") => {
                vec![Native::Activity(format!(
                    "searching {}",
                    text(block, "/input/pattern")
                ))]
            }
            _ => Vec::new(),
        };
        // Structured output comes as a call of a tool, but it is the answer, and so is the text
        // beside it.
        let is_answer = matches!(
            text(block, "/name"),
            "StructuredOutput" | "structured_output"
        );
        if is_answer {
            self.answer_calls.push(text(block, "/id").into());
        }
        meanings.push(if block["type"] == "tool_use" && !is_answer {
            Native::ToolCall
        } else {
            Native::MessageEnd
        });
        meanings
    }

    fn tool_result(&self, block: &Value) -> Option<Native> {
        let is_answer = self
            .answer_calls
            .iter()
            .any(|id| block["tool_use_id"] == **id);
        if block["type"] != "tool_result" || is_answer {
            return None;
        }
        let error = block["content"]
            .as_str()
            .unwrap_or(text(block, "/content/0/text"));
        let error = error
            .trim_start_matches("<tool_use_error>")
            .trim_end_matches("</tool_use_error>");
        Some(Native::tool_result(block["is_error"] == true, error))
    }

    pub fn result(&mut self, event: &Value, usage: Usage) -> Vec<Native> {
        self.has_result = true;
        // An API failure has the subtype "success" too.
        let is_good = event["is_error"] == false && text(event, "/subtype") == "success";
        let ended = if is_good {
            Ok(())
        } else {
            Err(self.failure(event))
        };
        let structured = ["structured_output", "structured_result"]
            .iter()
            .filter_map(|name| event.get(name));
        let answer =
            structured.flat_map(|answer| [Native::Text(answer.to_string()), Native::MessageEnd]);
        answer
            .chain([Native::Usage(usage), Native::Ended(ended)])
            .collect()
    }

    fn failure(&mut self, result: &Value) -> Failure {
        let reasons =
            ["/errors/0", "/error/message", "/result", "/subtype"].map(|at| text(result, at));
        let reason = reasons
            .into_iter()
            .find(|said| !said.is_empty())
            .unwrap_or("it reported an error");
        if result["subtype"] == "error_max_budget_usd" {
            Failure::of(Cause::SpendCap, reason)
        } else if let Some(limit) = self.limit.take() {
            Failure::usage_limit(reason, limit.resets_at)
        } else if result["api_error"] == "usage_limit_reached" || self.error_kind == "billing_error"
        {
            Failure::usage_limit(reason, None)
        } else if self.error_kind == "authentication_failed" {
            Failure::of(Cause::Login, reason)
        } else {
            Failure::from_event(result["api_error_status"].as_u64(), reason)
        }
    }
}

fn usage(holder: &Value) -> Usage {
    let count = |name| tokens(&holder["usage"], name);
    Usage {
        input_tokens: count("/input_tokens")
            + count("/cache_creation_input_tokens")
            + count("/cache_read_input_tokens"),
        cached_input_tokens: count("/cache_read_input_tokens"),
        output_tokens: count("/output_tokens"),
        reasoning_tokens: count("/output_tokens_details/thinking_tokens"),
        cost_usd: None,
    }
}

/// `usage` leaves out helper models, and the last call before a cap stopped it.
fn total(result: &Value) -> Usage {
    let sum = |name| {
        result["modelUsage"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(_, model)| tokens(model, name))
            .sum::<u64>()
    };
    let by_model = Usage {
        input_tokens: sum("/inputTokens")
            + sum("/cacheCreationInputTokens")
            + sum("/cacheReadInputTokens"),
        cached_input_tokens: sum("/cacheReadInputTokens"),
        output_tokens: sum("/outputTokens"),
        reasoning_tokens: sum("/thinkingTokens"),
        cost_usd: None,
    };
    Usage {
        cost_usd: result["total_cost_usd"].as_f64(),
        ..std::cmp::max_by_key(usage(result), by_model, Usage::weighted)
    }
}
