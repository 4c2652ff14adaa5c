//! Codex.

use std::time::Instant;

use serde_json::Value;

use super::{ALWAYS, Cli, Feature, Job};
use crate::config::Agent;
use crate::model::Usage;
use crate::reviewers::Failure;
use crate::reviewers::confinement::OwnSandbox;
use crate::reviewers::probe::Model;
use crate::reviewers::process::Launch;
use crate::reviewers::stream::{Native, Parser, items, text, tokens};
use crate::reviewers::tool_turns::ToolTurns;

pub static CLI: Cli = Cli {
    agent: Agent::Codex,
    vendor: Some("openai"),
    homes: &[("CODEX_HOME", ".codex")],
    token_files: &[".codex/auth.json"],
    settings_files: &[],
    login_status: Some("login status"),
    login_hint: "run `codex login`",
    keys: &["CODEX_API_KEY"],
    help: &["exec --help", "features list", "sandbox --help"],
    models: Some(("debug models --bundled", models)),
    guard: "exec --json --skip-git-repo-check --sandbox read-only --ignore-user-config --ignore-rules \
            -c approval_policy=never -c project_doc_max_bytes=0 -c skills.include_instructions=false \
            -c web_search=disabled -c analytics.enabled=false -c agents.enabled=false \
            --disable multi_agent --disable hooks --disable plugins --disable apps --disable view_image",
    features: &[
        (Feature::Schema, "--output-schema"),
        (Feature::Effort, "-c"),
        (Feature::UsageReport, ALWAYS),
        (Feature::BoundedRetries, "unbounded_connection_retries"),
    ],
    reads_outside: true,
    own_sandbox: Some("sandbox -- /bin/sh -c :"),
    names_its_cost: false,
    prepare,
    call_settings: None,
    parser: |_| Box::<Stream>::default(),
};

fn prepare(launch: &mut Launch, job: &Job) -> std::io::Result<()> {
    if job.setup.own_sandbox == OwnSandbox::Replaced {
        for mode in launch.args.iter_mut().filter(|arg| *arg == "read-only") {
            *mode = "danger-full-access".into();
        }
    }
    launch.option("--model", job.model());
    launch.option(
        "--disable",
        job.can(Feature::BoundedRetries)
            .then_some("unbounded_connection_retries"),
    );
    launch.option(
        "--disable",
        (!job.setup.has_tools || !job.call.withheld_tools.is_empty()).then_some("shell_tool"),
    );
    launch.option(
        "-c",
        job.setup
            .settings
            .effort
            .map(|effort| format!("model_reasoning_effort={effort}")),
    );
    launch.option(
        "--output-schema",
        job.schema()
            .map(|schema| job.write("schema.json", schema))
            .transpose()?,
    );
    Ok(())
}

fn models(catalogue: &str) -> Vec<Model> {
    let catalogue = serde_json::Deserializer::from_str(catalogue)
        .into_iter()
        .next()
        .and_then(Result::ok)
        .unwrap_or_default();
    let efforts = |model| {
        items(model, "/supported_reasoning_levels")
            .filter_map(|level| text(level, "/effort").parse().ok())
    };
    items(&catalogue, "/models")
        .map(|model| Model {
            name: text(model, "/slug").into(),
            efforts: efforts(model).collect(),
        })
        .collect()
}

#[derive(Default)]
struct Stream {
    turns: ToolTurns,
}

impl Parser for Stream {
    fn parse(&mut self, event: &Value) -> Vec<Native> {
        match (text(event, "/type"), text(event, "/item/type")) {
            ("thread.started" | "item.updated", _) => Vec::new(),
            ("turn.started", _) | ("item.completed", "reasoning") => {
                self.turns.end_turn();
                vec![Native::Activity("thinking".into())]
            }
            ("item.completed", "agent_message") => {
                self.turns.end_turn();
                vec![
                    Native::Text(text(event, "/item/text").into()),
                    Native::MessageEnd,
                ]
            }
            ("item.started", "command_execution") => {
                let command = text(event, "/item/command");
                let command = command
                    .split_once(" -lc ")
                    .map_or(command, |(_, script)| script.trim_matches(['\'', '"']));
                let mut meanings = vec![
                    Native::ToolCall,
                    Native::Activity(format!("running {command}")),
                ];
                if self.turns.begin_call(Instant::now()) {
                    meanings.push(Native::Turn(None));
                }
                meanings
            }
            ("item.completed", "command_execution") => {
                self.turns.end_call(Instant::now());
                vec![command_result(&event["item"])]
            }
            ("item.started", _) | ("item.completed", "todo_list") => Vec::new(),
            // Its tool calls then fail without any event.
            ("item.completed", "error")
                if text(event, "/item/message").starts_with("Code Mode is unavailable") =>
            {
                vec![Native::tool_result(true, text(event, "/item/message"))]
            }
            // Neither form of error ends the turn.
            ("item.completed", "error") => {
                vec![Native::Activity(text(event, "/item/message").into())]
            }
            ("error", _) => vec![Native::Activity(text(event, "/message").into())],
            ("turn.failed", _) => vec![Native::Ended(Err(Failure::from_event(
                None,
                text(event, "/error/message"),
            )))],
            ("turn.completed", _) => {
                let usage = Usage {
                    input_tokens: tokens(event, "/usage/input_tokens"),
                    cached_input_tokens: tokens(event, "/usage/cached_input_tokens"),
                    output_tokens: tokens(event, "/usage/output_tokens"),
                    reasoning_tokens: tokens(event, "/usage/reasoning_output_tokens"),
                    cost_usd: None,
                };
                vec![Native::Usage(usage), Native::Ended(Ok(()))]
            }
            (kind, item) => Native::unknown(kind, item),
        }
    }
}

fn command_result(item: &Value) -> Native {
    let output = text(item, "/aggregated_output").trim();
    // This is how a search says that nothing matches.
    let has_found_nothing = item["exit_code"] == 1 && output.is_empty();
    let has_worked =
        item["exit_code"] == 0 || item["status"] == "completed" && item["exit_code"].is_null();
    Native::tool_result(
        !has_worked && !has_found_nothing,
        output.lines().last().unwrap_or_default(),
    )
}
