//! The agent CLIs. Each is one [`Cli`] entry and a parser for its stream.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod opencode;
mod qwen;
#[cfg(test)]
mod tests;
mod vetting;

use std::path::{Path, PathBuf};

use futures_util::future::BoxFuture;
use serde_json::Value;

pub use vetting::package_of;

use super::confinement::OwnSandbox;
use super::probe::{Capabilities, Model};
use super::process::Launch;
use super::program::Program;
use super::records::SCHEMA_NOTE;
use super::sandbox::LoginFile;
use super::stream::{self, Parser};
use super::{Call, Cause, Failure, Reviewer, environment};
use crate::config::{Agent, ReviewerSettings, family_named, family_of_model};
use crate::contract::{Billing, BillingKind, Family};

/// In the order in which they are seated.
pub static ALL: [&Cli; 6] = [&claude::CLI, &codex::CLI, &gemini::CLI, &opencode::CLI, &qwen::CLI, &copilot::CLI];

/// An agent's own system prompt and tools, a few files read, and the answer.
pub const OVERHEAD_TOKENS: u64 = 25_000;

/// Commands, arguments and hosts are separated by spaces.
pub struct Cli {
    /// Also the name of its binary.
    pub agent: Agent,
    /// Whose models it runs, unless it is pointed elsewhere. None if it runs anyone's.
    pub vendor: Option<&'static str>,
    pub hosts: &'static str,

    /// Variables that move a folder of its out of the home, each with that folder.
    pub homes: &'static [(&'static str, &'static str)],
    /// What else it needs of the environment for its login.
    account_variables: &'static [&'static str],
    /// Its login, as files in the home: those with tokens, and those with settings, each with the keys that matter.
    token_files: &'static [&'static str],
    settings_files: &'static [(&'static str, &'static [&'static str])],
    pub login: Login,
    pub login_hint: &'static str,
    /// The variables that it takes a key from, as it prefers them, and the one with the address that the key is for.
    pub keys: &'static [(&'static str, BillingKind)],
    pub url_variable: Option<&'static str>,

    /// The commands that list its options, and its models.
    pub help: &'static [&'static str],
    pub models: Option<(&'static str, ModelReader)>,
    /// The arguments that make it a headless, read-only reviewer. It is not seated unless it knows each of them.
    guard: &'static str,
    /// What it can do without, each with the words by which its help offers it.
    features: &'static [(Feature, &'static str)],
    /// Whether its tools can read outside the checkout.
    pub reads_outside: bool,
    /// A command that succeeds if its own sandbox works.
    pub own_sandbox: Option<&'static str>,
    names_its_cost: bool,

    /// Adds all that depends on the seat or the call.
    prepare: fn(&mut Launch, &Job) -> std::io::Result<()>,
    /// Takes the call's scratch folder.
    pub(super) parser: fn(&Path) -> Box<dyn Parser>,
}

/// Stands for the words of a feature that needs no option.
const ALWAYS: &str = "";

type ModelReader = fn(&str) -> Vec<Model>;

/// How to learn whether there is a stored login, and who is billed through it.
#[derive(Clone, Copy)]
pub enum Login {
    Command(&'static str, fn(&str) -> Option<Billing>),
    Files(fn(&ReviewerSettings) -> Option<Billing>),
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
enum Feature {
    Streaming,
    Schema,
    Effort,
    TurnCap,
    SpendCap,
    UsageReport,
    BoundedRetries,
}

impl Cli {
    pub fn variables(&self) -> impl Iterator<Item = &'static str> {
        self.homes.iter().map(|(name, _)| *name).chain(self.account_variables.iter().copied())
    }

    pub fn login_files(&self) -> impl Iterator<Item = LoginFile> {
        let tokens = self.token_files.iter().map(|place| (*place, None));
        let files = tokens.chain(self.settings_files.iter().map(|(place, keys)| (*place, Some(*keys))));
        files.filter_map(|(place, settings)| Some(LoginFile { real: self.locate(place)?, place, settings }))
    }

    /// Where a file that belongs at `place` in the home really is.
    fn locate(&self, place: &str) -> Option<PathBuf> {
        let moved = |(name, folder): &(&str, &str)| {
            Some(Path::new(&environment::value(name)?).join(Path::new(place).strip_prefix(folder).ok()?))
        };
        self.homes.iter().find_map(moved).or_else(|| Some(std::env::home_dir()?.join(place)))
    }

    /// A JSON file of its own, or null.
    fn stored(&self, place: &str) -> Value {
        let text = self.locate(place).and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
        read_json(&text).unwrap_or_default()
    }

    fn has_stored(&self, place: &str) -> bool {
        self.locate(place).is_some_and(|path| path.exists())
    }

    fn words_for(&self, feature: Feature) -> Option<&'static str> {
        self.features.iter().find(|(own, _)| *own == feature).map(|(_, words)| *words)
    }
}

/// Agents allow comments and trailing commas in their files.
pub(super) fn read_json(text: &str) -> Option<Value> {
    jsonc_parser::parse_to_serde_value::<Value>(text, &Default::default()).ok().filter(Value::is_object)
}

/// What [`Reviewer::overhead_tokens`] would say on a host that has this agent.
#[cfg(feature = "workers")]
pub fn overhead_of(settings: &ReviewerSettings) -> u64 {
    if settings.agent.is_cli() || settings.agent == Agent::Acp { OVERHEAD_TOKENS } else { 0 }
}

#[cfg(feature = "workers")]
pub fn names_its_cost(settings: &ReviewerSettings) -> bool {
    cli(settings.agent).is_some_and(|cli| cli.names_its_cost)
}

pub fn cli(agent: Agent) -> Option<&'static Cli> {
    ALL.into_iter().find(|cli| cli.agent == agent)
}

/// The CLI that a seat runs, be it over ACP.
pub fn behind(settings: &ReviewerSettings) -> Option<&'static Cli> {
    let program = || Path::new(settings.command.first()?).file_name()?.to_str()?.parse().ok();
    cli(if settings.agent == Agent::Acp { program()? } else { settings.agent })
}

/// The family follows the model. Only an agent that talks to its own vendor tells it by itself.
pub fn family_of(settings: &ReviewerSettings) -> Family {
    let model = settings.model.as_deref().unwrap_or_default();
    let by_agent =
        behind(settings).filter(|_| settings.base_url.is_none() || model.is_empty()).and_then(|cli| cli.vendor);
    let named = settings.family.as_deref().map(family_named);
    named.or(family_of_model(model)).or(by_agent.map(Family::from)).unwrap_or_else(Family::unknown)
}

/// How one seat runs its CLI.
pub struct Setup {
    pub settings: ReviewerSettings,
    pub capabilities: Capabilities,
    /// The variable with the API key that is to be billed. No stored login may take its place.
    pub key: Option<String>,
    pub has_tools: bool,
    pub own_sandbox: OwnSandbox,
}

/// One call of one seat.
struct Job<'a, 'b> {
    cli: &'static Cli,
    setup: &'a Setup,
    call: &'a Call<'b>,
}

impl Job<'_, '_> {
    fn can(&self, feature: Feature) -> bool {
        self.cli.words_for(feature).is_some_and(|words| self.setup.capabilities.offers(words))
    }

    /// Takes its own names for reading, searching and listing files, and returns those that its pack takes from it.
    fn withheld(&self, names: [&'static str; 3]) -> Vec<&'static str> {
        self.call.withheld_tools.iter().flat_map(|tool| names[*tool as usize].split(' ')).collect()
    }

    fn model(&self) -> Option<&str> {
        self.setup.settings.model.as_deref()
    }

    fn base_url(&self) -> Option<&str> {
        self.setup.settings.base_url.as_ref().map(|url| url.text.as_str())
    }

    /// For an agent that wants a key even where its server needs none.
    fn key_value(&self) -> String {
        self.setup.key.as_deref().and_then(environment::value).unwrap_or_else(|| "none".into())
    }

    fn turn_cap(&self) -> Option<u64> {
        self.can(Feature::TurnCap).then_some(self.call.caps.turns)
    }

    fn spend_cap(&self) -> Option<f64> {
        self.call.caps.usd.filter(|_| self.can(Feature::SpendCap))
    }

    fn schema(&self) -> Option<&Value> {
        self.call.schema.filter(|_| self.can(Feature::Schema))
    }

    /// Puts a file into the call's folder, and returns its path.
    fn write(&self, name: &str, text: impl ToString) -> std::io::Result<String> {
        let path = self.call.scratch.join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
        std::fs::write(&path, text.to_string()).map(|()| path.display().to_string())
    }

    /// For an agent that loads `.env`, hooks or plugins from the folder that it starts in, whatever its flags say.
    fn start_outside(&self, launch: &mut Launch) {
        launch.cwd = self.call.scratch.to_owned();
        launch
            .stdin
            .insert_str(0, &format!("The copy of the code is in {}.\n\n", self.call.request.checkout.display()));
    }
}

/// Some agents take `@name` for a file to attach, and rewrite the prompt. A diff passed as a file could be read in part
/// or not at all, so the sign is escaped instead.
fn escape_at_signs(launch: &mut Launch) {
    let note = "In this message a backslash has been put before each at sign. It is not in the code.";
    launch.stdin = format!("{note}\n\n{}", launch.stdin.replace('@', "\\@"));
}

fn restore_at_signs(answer: &mut Value) {
    match answer {
        Value::String(text) => *text = text.replace("\\@", "@"),
        Value::Object(fields) => {
            for field in fields.values_mut() {
                restore_at_signs(field);
            }
        }
        _ => {}
    }
}

pub struct AgentReviewer {
    pub cli: &'static Cli,
    pub program: Program,
    pub setup: Setup,
}

impl AgentReviewer {
    fn launch(&self, call: &Call) -> std::io::Result<Launch> {
        let job = Job { cli: self.cli, setup: &self.setup, call };
        let mut launch = self.program.launch(&call.request.checkout);
        launch.args(self.cli.guard.split(' '));
        if let Some((name, url)) = self.cli.url_variable.zip(job.base_url()) {
            launch.set(name, url);
        }
        launch.stdin.clone_from(&call.request.prompt);
        if job.schema().is_some() {
            launch.stdin += SCHEMA_NOTE;
        }
        (self.cli.prepare)(&mut launch, &job)?;
        Ok(launch)
    }
}

impl Reviewer for AgentReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let launch =
                self.launch(&call).map_err(|error| Failure::new(format!("cannot prepare its folder: {error}")))?;
            let (process, parser) = (self.program.start(launch, &call)?, (self.cli.parser)(call.scratch));
            stream::converse(process, Some(parser), call).await.map_err(|failure| {
                let hint = self.setup.key.as_ref().map_or(self.cli.login_hint.into(), |name| format!("check {name}"));
                match failure.cause {
                    Cause::Login => Failure { reason: format!("{}; {hint}", failure.reason), ..failure },
                    Cause::UsageLimit => Failure {
                        reason: format!("{}; review again once the limit is lifted", failure.reason),
                        ..failure
                    },
                    _ => failure,
                }
            })
        })
    }

    fn overhead_tokens(&self) -> u64 {
        OVERHEAD_TOKENS
    }

    /// Codex has a shell, or nothing.
    fn can_narrow_tools(&self) -> bool {
        self.cli.agent != Agent::Codex
    }

    fn names_its_cost(&self) -> bool {
        self.cli.names_its_cost
    }
}
