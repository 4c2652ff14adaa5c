//! Codex.

use serde_json::Value;

use super::{Cli, Login};
use crate::config::{Agent, ReviewerSettings};
use crate::contract::Usage;
use crate::reviewers::process::Launch;
use crate::reviewers::stream::{Native, Parser, text, tokens};
use crate::reviewers::{Call, Failure};

pub static CLI: Cli = Cli {
    agent: Agent::Codex,
    family: "openai",
    variables: &["CODEX_HOME"],
    key_variables: &["CODEX_API_KEY"],
    url_variable: None,
    login: Login::Command(&["login", "status"], |status| {
        Some(if status.contains("API key") { "the API key stored in Codex" } else { "your ChatGPT plan" }.into())
    }),
    login_hint: "run `codex login`",
    prepare,
    parser: || Box::new(Stream),
};

const SETTINGS: [&str; 6] = [
    "approval_policy=never",
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "web_search=disabled",
    "analytics.enabled=false",
    "agents.enabled=false",
];
const DISABLED: [&str; 5] = ["multi_agent", "hooks", "plugins", "apps", "unbounded_connection_retries"];

fn prepare(launch: &mut Launch, settings: &ReviewerSettings, _: &Call) -> std::io::Result<()> {
    launch.args("exec --json --skip-git-repo-check --sandbox read-only --ignore-user-config --ignore-rules".split(' '));
    launch.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    launch.args(DISABLED.iter().flat_map(|feature| ["--disable", feature]));
    launch.args(settings.model.iter().flat_map(|model| ["-m", model]));
    for (name, value) in [("model_reasoning_effort", &settings.effort), ("openai_base_url", &settings.base_url)] {
        launch
            .args(value.iter().flat_map(|value| ["-c".to_owned(), format!("{name}={}", Value::from(value.as_str()))]));
    }
    Ok(())
}

struct Stream;

impl Parser for Stream {
    fn parse(&mut self, event: &Value) -> Vec<Native> {
        match (text(event, "/type"), text(event, "/item/type")) {
            ("thread.started" | "item.updated", _) => Vec::new(),
            ("turn.started", _) | ("item.completed", "reasoning") => vec![Native::Activity("thinking".into())],
            ("item.completed", "agent_message") => {
                vec![Native::Text(text(event, "/item/text").into()), Native::MessageEnd]
            }
            ("item.started", "command_execution") => {
                let command = text(event, "/item/command");
                let command =
                    command.split_once(" -lc ").map_or(command, |(_, script)| script.trim_matches(['\'', '"']));
                vec![Native::Activity(format!("running {command}"))]
            }
            ("item.started", _) | ("item.completed", "command_execution" | "todo_list") => Vec::new(),
            // Neither form of error ends the turn.
            ("item.completed", "error") => vec![Native::Activity(text(event, "/item/message").into())],
            ("error", _) => vec![Native::Activity(text(event, "/message").into())],
            ("turn.failed", _) => vec![Native::Ended(Err(Failure::new(text(event, "/error/message"))))],
            ("turn.completed", _) => {
                let usage = Usage {
                    input_tokens: tokens(event, "/usage/input_tokens"),
                    cached_input_tokens: tokens(event, "/usage/cached_input_tokens"),
                    output_tokens: tokens(event, "/usage/output_tokens"),
                    cost_usd: None,
                };
                vec![Native::Usage(usage), Native::Ended(Ok(()))]
            }
            (kind, item) => vec![Native::Unknown(format!("{kind} {item}").trim_end().into())],
        }
    }
}
