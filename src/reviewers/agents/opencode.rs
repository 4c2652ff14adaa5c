//! opencode.

use serde_json::{Value, json};

use super::{ALWAYS, Cli, Feature, Job, Login};
use crate::config::{Agent, ReviewerSettings};
use crate::contract::{Billing, Usage};
use crate::reviewers::probe::Model;
use crate::reviewers::process::Launch;
use crate::reviewers::stream::{Native, Parser, text, tokens};
use crate::reviewers::{Cause, Failure};

const LOGINS: &str = ".local/share/opencode/auth.json";

pub static CLI: Cli = Cli {
    agent: Agent::Opencode,
    vendor: None,
    hosts: "opencode.ai api.anthropic.com api.openai.com chatgpt.com auth.openai.com generativelanguage.googleapis.com \
            *.githubcopilot.com openrouter.ai api.deepseek.com api.mistral.ai api.x.ai api.groq.com",
    homes: &[("XDG_DATA_HOME", ".local/share"), ("XDG_CONFIG_HOME", ".config")],
    account_variables: &[],
    token_files: &[LOGINS],
    settings_files: &[
        (".config/opencode/opencode.json", &["provider", "model"]),
        (".config/opencode/opencode.jsonc", &["provider", "model"]),
    ],
    login: Login::Files(stored_login),
    login_hint: "run `opencode providers login`",
    keys: &[],
    url_variable: None,
    help: &["run --help"],
    models: Some(("models --pure", |list| {
        list.lines().filter(|line| line.contains('/') && !line.contains(' ')).map(Model::named).collect()
    })),
    // A title keeps it from asking a second model for one.
    guard: "run --format json --pure --title review",
    features: &[(Feature::Effort, "--variant"), (Feature::UsageReport, ALWAYS)],
    // Through a symlink.
    reads_outside: true,
    own_sandbox: None,
    names_its_cost: true,
    prepare,
    parser: |_| Box::<Stream>::default(),
};

/// After a stream that is cut short it asks again at once, a dozen times a second and without end.
const MOST_BROKEN_STEPS: u32 = 2;

fn prepare(launch: &mut Launch, job: &Job) -> std::io::Result<()> {
    job.start_outside(launch);
    for switch in ["PROJECT_CONFIG", "EXTERNAL_SKILLS", "CLAUDE_CODE", "AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD"] {
        launch.set(&format!("OPENCODE_DISABLE_{switch}"), "1");
    }
    // The last rule that matches wins, so the order matters.
    let checkout = Value::from(format!("{}/*", job.call.request.checkout.display()));
    let withheld = job.withheld(["read", "grep", "glob"]);
    let tools = ["read", "grep", "glob"].into_iter().filter(|tool| !withheld.contains(tool));
    let allowed: String = tools.map(|tool| format!(r#","{tool}":"allow""#)).collect();
    let reading = format!(r#"{allowed},"external_directory":{{{checkout}:"allow"}}"#);
    launch.set("OPENCODE_PERMISSION", format!(r#"{{"*":"deny"{}}}"#, if job.setup.has_tools { &reading } else { "" }));
    // An agent of the user's could allow itself more, so one of our own is run.
    let mut config = json!({"share": "disabled", "snapshot": false, "agent": {"swisscheese": {"mode": "primary"}}});
    let mut model = job.model().map(str::to_owned);
    if let Some((url, name)) = job.base_url().zip(job.model()) {
        let key = job.setup.key.as_ref().map_or("none".into(), |name| format!("{{env:{name}}}"));
        let options = json!({"baseURL": url, "apiKey": key});
        config["provider"] =
            json!({"server": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {name: {}}}});
        model = Some(format!("server/{name}"));
    }
    launch.set("OPENCODE_CONFIG_CONTENT", config.to_string());
    launch.args(["--agent", "swisscheese"]);
    launch.option("--model", model);
    launch.option("--variant", job.setup.settings.effort);
    if job.setup.key.is_some() {
        launch.set("XDG_DATA_HOME", job.call.scratch.join("data"));
    }
    Ok(())
}

/// Without a login it would send the code to whichever model is free, so it is then not detected.
fn stored_login(settings: &ReviewerSettings) -> Option<Billing> {
    let (logins, config) = (CLI.stored(LOGINS), CLI.stored(".config/opencode/opencode.json"));
    let provider = settings.model.as_deref().or(config["model"].as_str()).and_then(|model| model.split('/').next());
    let meant: Vec<_> =
        logins.as_object()?.iter().filter(|(name, _)| provider.is_none_or(|own| own == *name)).collect();
    let names = meant.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" or ");
    (!meant.is_empty()).then(|| match meant.iter().all(|(_, login)| login["type"] == "oauth") {
        true => Billing::subscription(format!("your {names} subscription in opencode")),
        false => Billing::key(format!("the {names} key stored in opencode")),
    })
}

#[derive(Default)]
struct Stream {
    usage: Usage,
    /// Why the last step ended. There is no terminal event.
    stop: String,
    broken_steps: u32,
    /// Whether the present step has called a tool. Some servers give "stop" as its reason even then.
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
            "text" => vec![Native::Text(text(event, "/part/text").into()), Native::MessageEnd],
            "tool_use" => {
                self.has_called_tools = true;
                let state = &event["part"]["state"];
                let doing = match text(event, "/part/tool") {
                    "read" => Native::FileRead(text(state, "/input/filePath").into()),
                    tool => Native::Activity(format!("{tool} {}", text(state, "/input/pattern"))),
                };
                vec![Native::ToolCall, doing, Native::tool_result(state["status"] == "error", text(state, "/error"))]
            }
            "step_finish" => self.step(&event["part"]),
            "error" => vec![Native::Ended(Err(failure(&event["error"])))],
            kind => Native::unknown(kind, ""),
        }
    }

    fn finish(&mut self) -> Vec<Native> {
        let ended = match self.stop.as_str() {
            "stop" => Ok(()),
            "length" => Err(Failure::new("its answer was cut off at the model's output limit")),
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
    let mut message =
        error["data"]["message"].as_str().filter(|it| !it.is_empty()).unwrap_or(text(error, "/name")).to_owned();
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
        self.broken_steps = if self.stop == "unknown" { self.broken_steps + 1 } else { 0 };
        match self.stop.as_str() {
            _ if self.broken_steps > MOST_BROKEN_STEPS => {
                vec![Native::Hopeless(Failure::of(Cause::Passing(None), "its server keeps cutting the answer short"))]
            }
            "stop" | "length" => Vec::new(),
            "tool-calls" => vec![Native::ToolCall, Native::Turn(Some(usage))],
            _ => vec![Native::Turn(Some(usage))],
        }
    }
}
