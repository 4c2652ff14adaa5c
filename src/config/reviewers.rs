//! The `[[reviewer]]` and `[agent]` settings. A key that would have no effect is an error, so that
//! nobody relies on it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::families::misspelt_family;
use super::{BaseUrl, ForgeSettings, HostPattern, Price, TOKEN_VARIABLES};
use crate::model::{Panelist, UserError, words};

const MAX_NAME_LENGTH: usize = 40;

words!(Agent {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Qwen,
    Copilot,
    Acp,
    Openai,
    Command,
    Sarif
});
words!(
    /// How long a model may think, from least to most.
    Effort { None, Minimal, Low, Medium, High, Xhigh, Max, Ultra }
);
words!(
    /// A task that a `command` reviewer gets only if its `tasks` names it.
    FurtherTask { Ask, Summarise, Prove, Fix }
);

impl Agent {
    /// Whether this is a specific CLI that can be detected, rather than a generic kind of reviewer.
    pub fn is_cli(self) -> bool {
        !matches!(self, Self::Acp | Self::Openai | Self::Command | Self::Sarif)
    }

    /// Whether this agent runs a program. If not, there is nothing to put in a sandbox.
    pub fn starts_a_process(self) -> bool {
        self != Self::Openai
    }

    /// Whether reporting nothing on a hunk counts as a vote that it is clean. A linter can only
    /// report problems.
    pub fn can_vote(self) -> bool {
        self != Self::Sarif
    }
}

/// Adjusts a detected agent.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    pub enabled: Option<bool>,
    model: Option<String>,
    effort: Option<Effort>,
    price: Option<Price>,
    read: Vec<PathBuf>,
    hosts: Vec<HostPattern>,
}

impl AgentSettings {
    pub fn into_reviewer(self, agent: Agent) -> ReviewerSettings {
        ReviewerSettings {
            model: self.model,
            effort: self.effort,
            price: self.price,
            read: self.read,
            hosts: self.hosts,
            ..ReviewerSettings::new(agent.to_string(), agent)
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewerSettings {
    pub name: String,
    pub agent: Agent,
    pub pack: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub family: Option<String>,
    pub base_url: Option<BaseUrl>,
    pub price: Option<Price>,
    #[serde(default)]
    pub judge_only: bool,
    /// Variables to pass on, by name.
    #[serde(default)]
    pub env: Vec<String>,
    /// The program and its arguments. For an agent CLI, this replaces its usual binary.
    #[serde(default)]
    pub command: Vec<String>,
    /// What it may see and reach from the sandbox, beyond what it is known to need.
    #[serde(default)]
    pub read: Vec<PathBuf>,
    #[serde(default)]
    pub hosts: Vec<HostPattern>,
    /// The further tasks that a `command` understands.
    #[serde(default)]
    pub tasks: Vec<FurtherTask>,
}

impl ReviewerSettings {
    /// The name of the built-in reviewer.
    pub const RULES: &str = Panelist::RULES;

    pub fn new(name: String, agent: Agent) -> Self {
        Self {
            name,
            agent,
            pack: None,
            model: None,
            effort: None,
            family: None,
            base_url: None,
            price: None,
            judge_only: false,
            env: Vec::new(),
            command: Vec::new(),
            read: Vec::new(),
            hosts: Vec::new(),
            tasks: Vec::new(),
        }
    }

    /// Whether this reviewer may be given `task`. A program never meets a task that it does not
    /// know.
    pub fn understands(&self, task: FurtherTask) -> bool {
        match self.agent {
            Agent::Command => self.tasks.contains(&task),
            agent => agent.can_vote(),
        }
    }

    pub(super) fn validate(&self, forges: &[ForgeSettings]) -> Result<(), UserError> {
        self.validate_name()?;
        self.validate_required_keys()?;

        let Self { name, agent, .. } = self;
        if let Some(key) = self.unused_key() {
            return Err(UserError::new(
                format!("`{key}` has no effect on reviewer `{name}`, whose agent is {agent}"),
                "remove it",
            ));
        }
        if let Some(family) = &self.family
            && let Some(known) = misspelt_family(family)
        {
            return Err(UserError::new(
                format!("reviewer `{name}` has the unknown family `{family}`"),
                format!("did you mean `{known}`? For another family, choose a less similar name"),
            ));
        }
        if let Some(variable) = self
            .env
            .iter()
            .find(|variable| holds_token(variable, forges))
        {
            return Err(UserError::new(
                format!("{variable} is a forge token, which reviewer `{name}` must not see"),
                "remove it from `env`",
            ));
        }
        Ok(())
    }

    fn validate_name(&self) -> Result<(), UserError> {
        let name = &self.name;
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if name.is_empty() || name.len() > MAX_NAME_LENGTH || !name.chars().all(is_allowed) {
            return Err(UserError::new(
                format!("`{name}` is not a valid name for a reviewer"),
                format!("use up to {MAX_NAME_LENGTH} letters, digits, `-` and `_`"),
            ));
        }
        if name == Self::RULES {
            return Err(UserError::new(
                format!("`{name}` is the built-in reviewer"),
                "choose another name",
            ));
        }
        Ok(())
    }

    fn validate_required_keys(&self) -> Result<(), UserError> {
        let missing = |what: &str, hint: &str| {
            Err(UserError::new(
                format!("reviewer `{}` has no {what}", self.name),
                hint,
            ))
        };
        let needs_program = matches!(self.agent, Agent::Acp | Agent::Command | Agent::Sarif);
        if needs_program && self.command.is_empty() {
            return missing("program", r#"add command = ["program", "argument"]"#);
        }
        if self.agent == Agent::Openai && self.base_url.is_none() {
            return missing(
                "server",
                r#"add base_url, such as "http://localhost:11434/v1""#,
            );
        }
        if self.needs_model() && self.model.is_none() {
            return missing("model", r#"add model = "NAME", as its server calls it"#);
        }
        Ok(())
    }

    fn needs_model(&self) -> bool {
        matches!(
            self.agent,
            Agent::Openai | Agent::Opencode | Agent::Qwen | Agent::Copilot
        ) && self.base_url.is_some()
    }

    /// The first key that is set although this kind of agent ignores it.
    fn unused_key(&self) -> Option<&'static str> {
        let is_linter = self.agent == Agent::Sarif;
        let is_program = is_linter || self.agent == Agent::Command;
        let is_api = self.agent == Agent::Openai;
        let keys = [
            ("base_url", is_program && self.base_url.is_some()),
            ("effort", is_program && self.effort.is_some()),
            ("model", is_linter && self.model.is_some()),
            ("family", is_linter && self.family.is_some()),
            ("pack", is_linter && self.pack.is_some()),
            ("judge_only", is_linter && self.judge_only),
            ("price", is_linter && self.price.is_some()),
            ("command", is_api && !self.command.is_empty()),
            ("read", is_api && !self.read.is_empty()),
            ("hosts", is_api && !self.hosts.is_empty()),
            (
                "tasks",
                self.agent != Agent::Command && !self.tasks.is_empty(),
            ),
        ];
        keys.into_iter()
            .find(|(_, is_unused)| *is_unused)
            .map(|(key, _)| key)
    }
}

fn holds_token(variable: &str, forges: &[ForgeSettings]) -> bool {
    TOKEN_VARIABLES.contains(&variable)
        || forges
            .iter()
            .any(|forge| forge.token_env.as_deref() == Some(variable))
}
