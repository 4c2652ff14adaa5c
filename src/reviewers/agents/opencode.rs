//! opencode.

use serde_json::{Value, json};

use super::{ALWAYS, Cli, Feature, Job};
use crate::config::Agent;
use crate::model::Usage;
use crate::reviewers::probe::Model;
use crate::reviewers::process::Launch;
use crate::reviewers::stream::{Native, Parser, text, tokens};
use crate::reviewers::{Cause, Failure};

pub static CLI: Cli = Cli {
    agent: Agent::Opencode,
    vendor: None,
    homes: &[
        ("XDG_DATA_HOME", ".local/share"),
        ("XDG_CONFIG_HOME", ".config"),
    ],
    token_files: &[".local/share/opencode/auth.json"],
    settings_files: &[],
    login_status: None,
    login_hint: "run `opencode providers login`",
    keys: &[],
    help: &["run --help"],
    models: Some(("models --pure", |list| {
        list.lines()
            .filter(|line| line.contains('/') && !line.contains(' '))
            .map(Model::named)
            .collect()
    })),
    // A title keeps it from asking a second model for one.
    guard: "run --format json --pure --title review",
    features: &[
        (Feature::Effort, "--variant"),
        (Feature::UsageReport, ALWAYS),
    ],
    // Through a symlink.
    reads_outside: true,
    own_sandbox: None,
    names_its_cost: true,
    prepare,
    call_settings: Some(call_settings),
    parser: |_| Box::<Stream>::default(),
};

/// After a stream that is cut short it asks again at once, a dozen times a second and without end.
const MOST_BROKEN_STEPS: u32 = 2;

fn prepare(launch: &mut Launch, job: &Job) -> std::io::Result<()> {
    job.start_outside(launch)?;
    for switch in [
        "EXTERNAL_SKILLS",
        "CLAUDE_CODE",
        "AUTOUPDATE",
        "MODELS_FETCH",
        "LSP_DOWNLOAD",
    ] {
        launch.set(&format!("OPENCODE_DISABLE_{switch}"), "1");
    }
    // The last rule that matches wins, so the order matters.
    let checkout = Value::from(format!("{}/*", job.call.request.checkout.display()));
    let withheld = job.withheld(["read", "grep", "glob"]);
    let tools = ["read", "grep", "glob"]
        .into_iter()
        .filter(|tool| !withheld.contains(tool));
    let allowed: String = tools.map(|tool| format!(r#","{tool}":"allow""#)).collect();
    let reading = format!(r#"{allowed},"external_directory":{{{checkout}:"allow"}}"#);
    launch.set(
        "OPENCODE_PERMISSION",
        format!(
            r#"{{"*":"deny"{}}}"#,
            if job.setup.has_tools { &reading } else { "" }
        ),
    );
    launch.args(["--agent", "swisscheese"]);
    launch.option("--model", job.model());
    launch.option("--variant", job.setup.settings.effort);
    Ok(())
}

/// An agent of the user's could allow itself more, so one of our own is run.
fn call_settings(_: &Job) -> Value {
    json!({"share": "disabled", "snapshot": false, "agent": {"swisscheese": {"mode": "primary"}}})
}

#[derive(Default)]
struct Stream {
    usage: Usage,
    /// Why the last step ended. There is no terminal event.
    stop: String,
    broken_steps: u32,
    /// Whether the present step has called a tool. Some servers give "stop" as its reason even
    /// then.
    has_called_tools: bool,
}

impl Parser for Stream {
    fn parse(&mut self, event: &Value) -> Vec<Native> {
        match text(event, "/type") {
            "step_start" => {
                self.stop.clear();
                self.has_called_tools = false;
                vec![Native::Activity("thinking".into())]
            }
            "reasoning" => Vec::new(),
            "text" => vec![
                Native::Text(text(event, "/part/text").into()),
                Native::MessageEnd,
            ],
            "tool_use" => {
                self.has_called_tools = true;
                let state = &event["part"]["state"];
                let doing = match text(event, "/part/tool") {
                    "read" => Native::FileRead(text(state, "/input/filePath").into()),
                    tool => Native::Activity(format!("{tool} {}", text(state, "/input/pattern"))),
                };
                vec![
                    Native::ToolCall,
                    doing,
                    Native::tool_result(state["status"] == "error", text(state, "/error")),
                ]
            }
            "step_finish" => self.step(&event["part"]),
            "error" => vec![Native::Ended(Err(failure(&event["error"])))],
            kind => Native::unknown(kind, ""),
        }
    }

    fn finish(&mut self) -> Vec<Native> {
        let ended = match self.stop.as_str() {
            "stop" => Ok(()),
            "length" => Err(Failure::new(
                "its answer was cut off at the model's output limit",
            )),
            "content-filter" => Err(Failure::new("its answer was stopped by a content filter")),
            _ => return Vec::new(),
        };
        vec![Native::Usage(self.usage), Native::Ended(ended)]
    }

    /// Even its first event waits for the model.
    fn may_be_thinking(&self, _has_begun: bool) -> bool {
        true
    }

    fn has_delivered(&self) -> bool {
        self.stop == "stop" && !self.has_called_tools
    }
}

fn failure(error: &Value) -> Failure {
    let status = error["data"]["statusCode"].as_u64();
    let mut message = error["data"]["message"]
        .as_str()
        .filter(|it| !it.is_empty())
        .unwrap_or(text(error, "/name"))
        .to_owned();
    if let Some(status) = status {
        message += &format!(" ({status})");
    }
    if error["name"] == "ProviderAuthError" {
        Failure::of(Cause::Login, message)
    } else {
        Failure::from_event(status, &message)
    }
}

impl Stream {
    fn step(&mut self, step: &Value) -> Vec<Native> {
        let count = |name| tokens(&step["tokens"], name);
        let usage = Usage {
            input_tokens: count("/input") + count("/cache/read") + count("/cache/write"),
            cached_input_tokens: count("/cache/read"),
            output_tokens: count("/output") + count("/reasoning"),
            reasoning_tokens: count("/reasoning"),
            // It says 0 for a model whose price it does not know.
            cost_usd: step["cost"].as_f64().filter(|cost| *cost > 0.0),
        };
        self.usage += usage;
        self.stop = text(step, "/reason").into();
        self.broken_steps = if self.stop == "unknown" {
            self.broken_steps + 1
        } else {
            0
        };
        match self.stop.as_str() {
            _ if self.broken_steps > MOST_BROKEN_STEPS => {
                vec![Native::Hopeless(Failure::of(
                    Cause::Passing(None),
                    "its server keeps cutting the answer short",
                ))]
            }
            "stop" | "length" => Vec::new(),
            "tool-calls" => vec![Native::ToolCall, Native::Turn(Some(usage))],
            _ => vec![Native::Turn(Some(usage))],
        }
    }
}
