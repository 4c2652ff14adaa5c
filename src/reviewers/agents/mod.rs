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
use super::route::Route;
use super::sandbox::LoginFile;
use super::stream::{self, Parser};
use super::{Call, Cause, Failure, Reviewer, environment};
use crate::config::{Agent, ReviewerSettings, family_named, family_of_model};
use crate::model::Family;

/// In the order in which they are seated.
pub static ALL: [&Cli; 6] = [
    &claude::CLI,
    &codex::CLI,
    &gemini::CLI,
    &opencode::CLI,
    &qwen::CLI,
    &copilot::CLI,
];

/// An agent's own system prompt and tools, a few files read, and the answer.
pub const OVERHEAD_TOKENS: u64 = 25_000;

/// Commands and arguments are separated by spaces.
pub struct Cli {
    /// Also the name of its binary.
    pub agent: Agent,
    /// Whose models it runs, unless it is pointed elsewhere. None if it runs anyone's.
    pub vendor: Option<&'static str>,

    /// Variables that move a folder of its out of the home, each with that folder.
    pub homes: &'static [(&'static str, &'static str)],
    /// Its login, as files that the sandbox puts in its home: those with tokens, and those with
    /// settings, each with the keys that matter.
    token_files: &'static [&'static str],
    settings_files: &'static [(&'static str, &'static [&'static str])],
    /// A command that succeeds if it has a stored login, and says which.
    pub login_status: Option<&'static str>,
    pub login_hint: &'static str,
    /// The variables that it takes its vendor's key from, as it prefers them.
    pub keys: &'static [&'static str],

    /// The commands that list its options, and its models.
    pub help: &'static [&'static str],
    pub models: Option<(&'static str, ModelReader)>,
    /// The arguments that make it a headless, read-only reviewer. It is not seated unless it knows
    /// each of them.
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
    /// What a call adds to the settings that its route writes.
    call_settings: Option<fn(&Job) -> Value>,
    /// Takes the call's scratch folder.
    pub(super) parser: fn(&Path) -> Box<dyn Parser>,
}

/// Stands for the words of a feature that needs no option.
const ALWAYS: &str = "";

type ModelReader = fn(&str) -> Vec<Model>;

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
        self.homes.iter().map(|(name, _)| *name)
    }

    pub fn login_files(&self) -> impl Iterator<Item = LoginFile> {
        let tokens = self.token_files.iter().map(|place| (*place, None));
        let files = tokens.chain(
            self.settings_files
                .iter()
                .map(|(place, keys)| (*place, Some(*keys))),
        );
        files.filter_map(|(place, settings)| {
            Some(LoginFile {
                real: self.locate(place)?,
                place,
                settings,
            })
        })
    }

    /// Where a file that belongs at `place` in the home really is.
    fn locate(&self, place: &str) -> Option<PathBuf> {
        let moved = |(name, folder): &(&str, &str)| {
            Some(
                Path::new(&environment::value(name)?)
                    .join(Path::new(place).strip_prefix(folder).ok()?),
            )
        };
        self.homes
            .iter()
            .find_map(moved)
            .or_else(|| Some(std::env::home_dir()?.join(place)))
    }

    fn words_for(&self, feature: Feature) -> Option<&'static str> {
        self.features
            .iter()
            .find(|(own, _)| *own == feature)
            .map(|(_, words)| *words)
    }
}

/// Agents allow comments and trailing commas in their files.
pub(super) fn read_json(text: &str) -> Option<Value> {
    jsonc_parser::parse_to_serde_value::<Value>(text, &Default::default())
        .ok()
        .filter(Value::is_object)
}

/// What [`Reviewer::overhead_tokens`] would say on a host that has this agent.
#[cfg(feature = "workers")]
pub fn overhead_of(settings: &ReviewerSettings) -> u64 {
    if settings.agent.is_cli() || settings.agent == Agent::Acp {
        OVERHEAD_TOKENS
    } else {
        0
    }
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
    if settings.agent != Agent::Acp {
        return cli(settings.agent);
    }
    let program = Path::new(settings.command.first()?).file_name()?.to_str()?;
    let name = if ["npx", "bunx", "pnpx"].contains(&program) {
        let package = settings
            .command
            .iter()
            .skip(1)
            .find(|word| !word.starts_with('-'))?;
        package.rsplit('/').next()?.split('@').next()?
    } else {
        program
    };
    cli(match name {
        "claude-agent-acp" | "claude-code-acp" => Agent::Claude,
        "codex-acp" => Agent::Codex,
        "gemini-cli" => Agent::Gemini,
        "opencode-ai" => Agent::Opencode,
        "qwen-code" => Agent::Qwen,
        _ => name.parse().ok()?,
    })
}

/// The family follows the model. Only an agent that talks to its own vendor tells it by itself.
pub fn family_of(settings: &ReviewerSettings) -> Family {
    let model = settings.model.as_deref().unwrap_or_default();
    let by_agent = behind(settings)
        .filter(|_| settings.base_url.is_none() || model.is_empty())
        .and_then(|cli| cli.vendor);
    let named = settings.family.as_deref().map(family_named);
    named
        .or(family_of_model(model))
        .or(by_agent.map(Family::from))
        .unwrap_or_else(Family::unknown)
}

/// How one seat runs its CLI.
pub struct Setup {
    pub settings: ReviewerSettings,
    pub capabilities: Capabilities,
    pub route: Route,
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
        self.cli
            .words_for(feature)
            .is_some_and(|words| self.setup.capabilities.offers(words))
    }

    /// Takes its own names for reading, searching and listing files, and returns those that its
    /// pack takes from it.
    fn withheld(&self, names: [&'static str; 3]) -> Vec<&'static str> {
        self.call
            .withheld_tools
            .iter()
            .flat_map(|tool| names[*tool as usize].split(' '))
            .collect()
    }

    fn model(&self) -> Option<&str> {
        self.setup
            .route
            .model
            .as_deref()
            .or(self.setup.settings.model.as_deref())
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

    /// For an agent that loads `.env`, hooks or plugins from the folder that it starts in, whatever
    /// its flags say.
    fn start_outside(&self, launch: &mut Launch) -> std::io::Result<()> {
        launch.cwd = empty_folder(self.call.scratch)?;
        launch.stdin.insert_str(
            0,
            &format!(
                "The copy of the code is in {}.\n\n",
                self.call.request.checkout.display()
            ),
        );
        Ok(())
    }
}

/// A folder to start an agent in. Its tools can read that folder, so the route's files are not in
/// it.
pub(super) fn empty_folder(scratch: &Path) -> std::io::Result<PathBuf> {
    let folder = scratch.join("start");
    std::fs::create_dir_all(&folder)?;
    // An agent would look for one in each folder above.
    std::fs::write(folder.join(".env"), "")?;
    Ok(folder)
}

/// Some agents take `@name` for a file to attach, and rewrite the prompt. A diff passed as a file
/// could be read in part or not at all, so the sign is escaped instead.
fn escape_at_signs(launch: &mut Launch) {
    let note =
        "In this message a backslash has been put before each at sign. It is not in the code.";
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
    /// The launch before its route is applied, and what this call adds to the route's settings.
    fn launch(&self, call: &Call) -> std::io::Result<(Launch, Option<Value>)> {
        let job = Job {
            cli: self.cli,
            setup: &self.setup,
            call,
        };
        let mut launch = self.program.launch(&call.request.checkout);
        launch.args(self.cli.guard.split(' '));
        launch.args(&self.setup.route.args);
        launch.stdin.clone_from(&call.request.prompt);
        if job.schema().is_some() {
            launch.stdin += SCHEMA_NOTE;
        }
        (self.cli.prepare)(&mut launch, &job)?;
        Ok((
            launch,
            self.cli.call_settings.map(|settings_of| settings_of(&job)),
        ))
    }
}

impl Reviewer for AgentReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let (mut launch, settings) = self
                .launch(&call)
                .map_err(|error| Failure::new(format!("cannot prepare its folder: {error}")))?;
            let fresh_secrets = self
                .setup
                .route
                .apply(&mut launch, call.scratch, settings)
                .await?;
            let redactor = call.redactor.also_hiding(fresh_secrets);
            let call = Call {
                redactor: &redactor,
                out: &mut *call.out,
                ..call
            };
            let (process, parser) = (
                self.program.start(launch, &call)?,
                (self.cli.parser)(call.scratch),
            );
            stream::converse(process, Some(parser), call)
                .await
                .map_err(|failure| {
                    let hint = self
                        .setup
                        .route
                        .login_hint
                        .as_deref()
                        .unwrap_or(self.cli.login_hint);
                    match failure.cause {
                        Cause::Login => Failure {
                            reason: format!("{}; {hint}", failure.reason),
                            ..failure
                        },
                        Cause::UsageLimit => Failure {
                            reason: format!(
                                "{}; review again once the limit is lifted",
                                failure.reason
                            ),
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
