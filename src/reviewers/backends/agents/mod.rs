//! The agent CLIs.
//!
//! Each has a folder. Its `mod.rs` has the [`Cli`] entry that says how to run the agent, and the
//! parser of its stream. Its `events.rs` has the shape of that stream. Where the agent sends the
//! code is worked out in `route`.

mod at_signs;
mod claude;
mod codex;
mod copilot;
mod features;
mod gemini;
mod opencode;
mod probe;
mod qwen;
mod reviewer;
#[cfg(test)]
mod tests;
mod versions;

use std::path::{Path, PathBuf};

use serde_json::Value;

pub use features::Feature;
pub use probe::{CACHE_TTL, Capabilities, Prober};
pub use reviewer::{AgentReviewer, InnerSandbox, empty_start_folder};
pub use versions::{tested_package, tested_version};

use self::probe::ModelInfo;
use self::reviewer::AgentCall;
use crate::config::{Agent, ReviewerSettings, family_named, family_of_model};
use crate::model::Family;
use crate::reviewers::stream::Parser;
use crate::sandbox::process::{Launch, Program};
use crate::sandbox::{LoginFile, environment};

/// All agent CLIs, in the order in which they join a panel.
pub static ALL: [&Cli; 6] = [
    &claude::CLI,
    &codex::CLI,
    &gemini::CLI,
    &opencode::CLI,
    &qwen::CLI,
    &copilot::CLI,
];

/// An estimate for an agent's own system prompt and tools, a few files read, and the answer.
pub const OVERHEAD_TOKENS: u64 = 25_000;

/// Describes one agent CLI. Where a string holds several arguments, spaces separate them.
pub struct Cli {
    /// Which agent this is. Its name is also the name of the executable.
    pub agent: Agent,
    /// The vendor whose models the CLI runs by default. None if it is not tied to one vendor.
    pub vendor: Option<&'static str>,

    /// Pairs of an environment variable and the folder, relative to the home, that it relocates.
    home_variables: &'static [(&'static str, &'static str)],
    /// The files that hold the CLI's login tokens. They are copied into the sandbox's home.
    token_files: &'static [&'static str],
    /// The settings files that its login also needs, each with the keys that matter.
    settings_files: &'static [(&'static str, &'static [&'static str])],
    /// A command that succeeds if the CLI's own sandbox for its tools works.
    pub login_status_command: Option<&'static str>,
    pub login_hint: &'static str,
    /// The variables from which the CLI reads its vendor's key, in order of preference.
    pub key_variables: &'static [&'static str],

    /// The commands that list its options.
    help_commands: &'static [&'static str],
    /// The command that lists its models, and the function that reads the list.
    models_command: Option<(&'static str, ModelListParser)>,
    /// The arguments that make it a headless, read-only reviewer. A version that lacks any of them
    /// is refused.
    required_args: &'static str,
    /// The optional features that the CLI may have, each with the help text that indicates it.
    pub features: &'static [(Feature, &'static str)],
    pub can_read_outside_checkout: bool,
    /// A command that succeeds if the CLI's own sandbox for its tools works.
    pub inner_sandbox_check: Option<&'static str>,
    reports_cost: bool,

    /// Adds the arguments and variables that depend on the reviewer or the call.
    prepare: fn(&mut Launch, &AgentCall) -> std::io::Result<()>,
    /// Returns per-call settings to merge into the settings that the route writes.
    call_settings: Option<fn(&AgentCall) -> Value>,
    /// Makes the parser for one call, given the call's scratch folder.
    pub new_parser: fn(&Path) -> Box<dyn Parser>,
}

type ModelListParser = fn(&str) -> Vec<ModelInfo>;

impl Cli {
    pub fn home_variable_names(&self) -> Vec<&'static str> {
        self.home_variables.iter().map(|(name, _)| *name).collect()
    }

    pub fn login_files(&self) -> Vec<LoginFile> {
        let token_files = self.token_files.iter().map(|path| (*path, None));
        let settings_files = self
            .settings_files
            .iter()
            .map(|(path, keys)| (*path, Some(*keys)));
        let mut files = Vec::new();
        for (path, keys) in token_files.chain(settings_files) {
            if let Some(real_path) = self.real_path(path) {
                files.push(LoginFile {
                    real_path,
                    path_in_home: path,
                    settings_keys: keys,
                });
            }
        }
        files
    }

    /// Where a file that belongs at `path_in_home` really is, since a variable may have moved it.
    fn real_path(&self, path_in_home: &str) -> Option<PathBuf> {
        for (variable, folder) in self.home_variables {
            if let Some(moved_folder) = environment::value(variable)
                && let Ok(rest) = Path::new(path_in_home).strip_prefix(folder)
            {
                return Some(Path::new(&moved_folder).join(rest));
            }
        }
        Some(std::env::home_dir()?.join(path_in_home))
    }

    /// Returns a copy of `program` that uses `empty_folder` as the CLI's config folder, and so has
    /// no login. Codex refreshes an expired token even to list its features, and outside the
    /// sandbox that could race with another run's refresh.
    pub fn without_login(&self, program: &Program, empty_folder: &Path) -> Program {
        let mut program = program.clone();
        let agent_prefix = self.agent.to_string().to_uppercase();
        for variable in self.home_variable_names() {
            // A variable such as XDG_DATA_HOME would also move the version manager that starts it.
            if variable.starts_with(&agent_prefix) {
                program.env.retain(|(name, _)| name != variable);
                program.env.push((variable.into(), empty_folder.into()));
            }
        }
        program
    }
}

/// Returns what `Reviewer::overhead_tokens` would return on a host that has this agent.
#[cfg(feature = "workers")]
pub fn overhead_of(settings: &ReviewerSettings) -> u64 {
    if settings.agent.is_cli() || settings.agent == Agent::Acp {
        OVERHEAD_TOKENS
    } else {
        0
    }
}

/// Returns what `Reviewer::reports_cost` would return on a host that has this agent.
#[cfg(feature = "workers")]
pub fn reports_cost(settings: &ReviewerSettings) -> bool {
    cli_of_agent(settings.agent).is_some_and(|cli| cli.reports_cost)
}

pub fn cli_of_agent(agent: Agent) -> Option<&'static Cli> {
    ALL.into_iter().find(|cli| cli.agent == agent)
}

/// The CLI that a reviewer runs, directly or over ACP.
pub fn cli_of_reviewer(settings: &ReviewerSettings) -> Option<&'static Cli> {
    if settings.agent != Agent::Acp {
        return cli_of_agent(settings.agent);
    }
    let agent = match program_name(&settings.command)? {
        "claude-agent-acp" | "claude-code-acp" => Agent::Claude,
        "codex-acp" => Agent::Codex,
        "gemini-cli" => Agent::Gemini,
        "opencode-ai" => Agent::Opencode,
        "qwen-code" => Agent::Qwen,
        name => name.parse().ok()?,
    };
    cli_of_agent(agent)
}

/// The name of the program that `command` runs. For `npx -y @scope/name@2`, that is `name`.
fn program_name(command: &[String]) -> Option<&str> {
    let (program, args) = command.split_first()?;
    let name = Path::new(program).file_name()?.to_str()?;
    if !["npx", "bunx", "pnpx"].contains(&name) {
        return Some(name);
    }
    let package = args.iter().find(|arg| !arg.starts_with('-'))?;
    package.rsplit('/').next()?.split('@').next()
}

/// A reviewer's model family: the one in its settings, or that of its model, or that of its agent.
pub fn family_of(settings: &ReviewerSettings) -> Family {
    if let Some(name) = &settings.family {
        return family_named(name);
    }
    let model = settings.model.as_deref().unwrap_or("");
    if let Some(family) = family_of_model(model) {
        return family;
    }
    // With both a custom server and a custom model, the CLI's vendor does not imply the family.
    let runs_vendors_model = settings.base_url.is_none() || model.is_empty();
    match cli_of_reviewer(settings).and_then(|cli| cli.vendor) {
        Some(vendor) if runs_vendors_model => Family::from(vendor),
        _ => Family::unknown(),
    }
}
