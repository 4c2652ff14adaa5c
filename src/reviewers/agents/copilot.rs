//! GitHub Copilot CLI.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{ALWAYS, Cli, Feature, Job};
use crate::config::Agent;
use crate::model::Usage;
use crate::reviewers::probe::Model;
use crate::reviewers::process::Launch;
use crate::reviewers::stream::{Native, Parser, items, text, tokens};
use crate::reviewers::{Cause, Failure};

pub static CLI: Cli = Cli {
    agent: Agent::Copilot,
    vendor: None,
    homes: &[("COPILOT_HOME", ".copilot")],
    token_files: &[],
    settings_files: &[],
    login_status: None,
    login_hint: "run `copilot login`, or set COPILOT_GITHUB_TOKEN",
    keys: &["COPILOT_GITHUB_TOKEN"],
    help: &["--help"],
    models: Some(("help config", models)),
    guard: "--output-format json --no-auto-update --available-tools=view,grep,glob --deny-tool=write --deny-tool=shell \
            --no-ask-user --no-custom-instructions --disable-builtin-mcps --disallow-temp-dir",
    features: &[
        (Feature::Streaming, ALWAYS),
        (Feature::Effort, "--reasoning-effort"),
        (Feature::SpendCap, "--max-ai-credits"),
        (Feature::UsageReport, "--usage-output-file"),
    ],
    reads_outside: false,
    own_sandbox: None,
    names_its_cost: false,
    prepare,
    call_settings: None,
    parser: |scratch| {
        Box::new(Stream {
            usage_file: scratch.join(USAGE_FILE),
            streamed: String::new(),
            error: None,
        })
    },
};

const USAGE_FILE: &str = "usage.json";
const CREDITS_IN_A_DOLLAR: f64 = 100.0;
/// It refuses a lower cap.
const FEWEST_CREDITS: u64 = 30;

fn prepare(launch: &mut Launch, job: &Job) -> std::io::Result<()> {
    // Its list of available tools outranks that of excluded ones, and an empty one would mean all.
    let withheld = job.withheld(["view", "grep", "glob"]);
    let tools: Vec<&str> = ["view", "grep", "glob"]
        .into_iter()
        .filter(|tool| !withheld.contains(tool))
        .collect();
    for guard in launch
        .args
        .iter_mut()
        .filter(|arg| arg.to_string_lossy().starts_with("--available-tools="))
    {
        *guard = format!(
            "--available-tools={}",
            if tools.is_empty() {
                "none".into()
            } else {
                tools.join(",")
            }
        )
        .into();
    }
    launch.option("--model", job.model());
    launch.option("--reasoning-effort", job.setup.settings.effort);
    let usage_file = job.call.scratch.join(USAGE_FILE);
    launch.option(
        "--usage-output-file",
        job.can(Feature::UsageReport).then(|| usage_file.display()),
    );
    // With this it would run the hooks of the code under review.
    launch.env.retain(|(name, _)| name != "COPILOT_ALLOW_ALL");
    // Only GitHub counts credits.
    if job.setup.route.base_url.is_none() {
        launch.option(
            "--max-ai-credits",
            job.spend_cap()
                .map(|usd| ((usd * CREDITS_IN_A_DOLLAR) as u64).max(FEWEST_CREDITS)),
        );
    }
    Ok(())
}

fn models(help: &str) -> Vec<Model> {
    let lines = help
        .lines()
        .skip_while(|line| !line.trim_start().starts_with("`model`:"))
        .skip(1);
    lines
        .map_while(|line| line.trim().strip_prefix("- \"")?.strip_suffix('"'))
        .map(Model::named)
        .collect()
}

struct Stream {
    usage_file: PathBuf,
    /// The deltas of the message under way.
    streamed: String,
    error: Option<Failure>,
}

impl Parser for Stream {
    fn parse(&mut self, event: &Value) -> Vec<Native> {
        let data = &event["data"];
        match text(event, "/type") {
            "assistant.message_delta" => {
                self.streamed.push_str(text(data, "/deltaContent"));
                vec![Native::Text(text(data, "/deltaContent").into())]
            }
            "assistant.reasoning_delta" => vec![Native::Aside(text(data, "/deltaContent").into())],
            "assistant.tool_call_delta" => vec![Native::Aside(text(data, "/inputDelta").into())],
            "assistant.message" => self.message(data),
            "assistant.turn_start" => vec![Native::Activity("thinking".into())],
            "assistant.turn_retry" => {
                self.streamed.clear();
                vec![
                    Native::Restart,
                    Native::Activity(format!(
                        "retry: {}",
                        text(data, "/reason").replace('_', " ")
                    )),
                ]
            }
            "tool.execution_start" => vec![match text(data, "/toolName") {
                "view" => Native::FileRead(text(data, "/arguments/path").into()),
                tool => Native::Activity(format!("{tool} {}", text(data, "/arguments/pattern"))),
            }],
            "tool.execution_complete" => {
                vec![Native::tool_result(
                    data["success"] == false,
                    text(data, "/error/message"),
                )]
            }
            "session.error" => {
                self.error = Some(failure(data));
                Vec::new()
            }
            "result" => vec![Native::Ended(match self.error.take() {
                Some(failure) => Err(failure),
                None if event["exitCode"] == 0 => Ok(()),
                None => Err(Failure::new("it reported an error")),
            })],
            "user.message"
            | "session.info"
            | "session.skills_loaded"
            | "session.mcp_servers_loaded"
            | "session.tools_updated"
            | "model.call_start"
            | "model.call_finished"
            | "model.call_failure"
            | "model.call_final_result"
            | "assistant.turn_end"
            | "assistant.idle"
            | "assistant.message_start"
            | "assistant.reasoning" => Vec::new(),
            kind => Native::unknown(kind, ""),
        }
    }

    fn finish(&mut self) -> Vec<Native> {
        usage(&self.usage_file)
            .map(Native::Usage)
            .into_iter()
            .collect()
    }

    /// Without a token it does not begin its stream.
    fn is_login_exit(&self, _code: i32, startup_stderr: &str) -> bool {
        startup_stderr
            .lines()
            .any(|line| line.starts_with("Error: No authentication information found"))
    }
}

fn failure(error: &Value) -> Failure {
    let message = text(error, "/message");
    match text(error, "/errorType") {
        "authentication" => Failure::of(Cause::Login, message),
        "quota" => Failure::usage_limit(message, None),
        _ => Failure::from_event(error["statusCode"].as_u64(), message),
    }
}

impl Stream {
    /// Each message comes once more, whole, after its deltas.
    fn message(&mut self, data: &Value) -> Vec<Native> {
        let mut meanings = vec![Native::Model(text(data, "/model").into())];
        if std::mem::take(&mut self.streamed) != text(data, "/content") {
            meanings.extend([Native::Restart, Native::Text(text(data, "/content").into())]);
        }
        meanings.push(Native::MessageEnd);
        if items(data, "/toolRequests").len() > 0 {
            meanings.extend([Native::ToolCall, Native::Turn(None)]);
        }
        meanings
    }
}

fn usage(file: &Path) -> Option<Usage> {
    file.symlink_metadata()
        .ok()
        .filter(|file| file.is_file() && file.len() < 1 << 20)?;
    let (report, mut sum): (Value, _) = (
        serde_json::from_slice(&std::fs::read(file).ok()?).ok()?,
        Usage::default(),
    );
    for model in report["modelMetrics"].as_object()?.values() {
        sum += Usage {
            input_tokens: tokens(model, "/usage/inputTokens"),
            cached_input_tokens: tokens(model, "/usage/cacheReadTokens"),
            output_tokens: tokens(model, "/usage/outputTokens"),
            reasoning_tokens: tokens(model, "/usage/reasoningTokens"),
            cost_usd: None,
        };
    }
    Some(sum)
}
