//! The settings of reviewers.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{BaseUrl, ForgeSettings, HostPattern, Price, TOKEN_VARIABLES};
use crate::model::{Seat, words};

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

impl Agent {
    /// Whether it is one CLI, which can be looked for, and not a kind of program.
    pub fn is_cli(self) -> bool {
        !matches!(self, Self::Acp | Self::Openai | Self::Command | Self::Sarif)
    }

    /// Otherwise there is nothing to put in a sandbox.
    pub fn starts_a_process(self) -> bool {
        self != Self::Openai
    }

    /// A linter can only flag.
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
    pub fn seat(self, agent: Agent) -> ReviewerSettings {
        let Self {
            enabled: _,
            model,
            effort,
            price,
            read,
            hosts,
        } = self;
        ReviewerSettings {
            model,
            effort,
            price,
            read,
            hosts,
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
}

impl ReviewerSettings {
    /// The name of the built-in reviewer.
    pub const RULES: &str = Seat::RULES;

    pub fn new(name: String, agent: Agent) -> Self {
        let (pack, model, effort, family, base_url, price, env, command, read, hosts) =
            Default::default();
        Self {
            name,
            agent,
            pack,
            model,
            effort,
            family,
            base_url,
            price,
            judge_only: false,
            env,
            command,
            read,
            hosts,
        }
    }

    /// What is wrong with them, and the next step.
    pub(super) fn fault(&self, forges: &[ForgeSettings]) -> Option<(String, &'static str)> {
        let Self { name, agent, .. } = self;
        let needs_program = matches!(agent, Agent::Acp | Agent::Command | Agent::Sarif);
        if name.is_empty()
            || name.len() > 40
            || !name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        {
            Some((
                format!("`{name}` cannot name a reviewer"),
                "use up to 40 letters, digits, `-` and `_`",
            ))
        } else if name == Self::RULES {
            Some((
                format!("`{name}` is the built-in reviewer"),
                "choose another name",
            ))
        } else if needs_program && self.command.is_empty() {
            Some((
                format!("reviewer `{name}` has no program"),
                "add command = [\"program\", \"argument\"]",
            ))
        } else if *agent == Agent::Openai && self.base_url.is_none() {
            Some((
                format!("reviewer `{name}` has no server"),
                "add base_url, such as \"http://localhost:11434/v1\"",
            ))
        } else if self.needs_model() && self.model.is_none() {
            Some((
                format!("reviewer `{name}` has no model"),
                "add model = \"NAME\", as its server calls it",
            ))
        } else if let Some(key) = self.unused_key() {
            Some((
                format!("`{key}` means nothing to reviewer `{name}`, which is of the kind {agent}"),
                "remove it",
            ))
        } else {
            let is_own = |name| {
                forges
                    .iter()
                    .any(|forge| forge.token_env.as_ref() == Some(name))
            };
            let token = self
                .env
                .iter()
                .find(|name| TOKEN_VARIABLES.contains(&name.as_str()) || is_own(name))?;
            Some((
                format!("{token} is a forge token, which no reviewer gets"),
                "remove it from `env`",
            ))
        }
    }

    fn needs_model(&self) -> bool {
        matches!(
            self.agent,
            Agent::Openai | Agent::Opencode | Agent::Qwen | Agent::Copilot
        ) && self.base_url.is_some()
    }

    fn unused_key(&self) -> Option<&'static str> {
        let is = |agents: &[Agent]| agents.contains(&self.agent);
        let keys = [
            (
                "base_url",
                self.base_url.is_some() && is(&[Agent::Command, Agent::Sarif]),
            ),
            (
                "effort",
                self.effort.is_some() && is(&[Agent::Command, Agent::Sarif]),
            ),
            ("model", self.model.is_some() && is(&[Agent::Sarif])),
            ("family", self.family.is_some() && is(&[Agent::Sarif])),
            ("pack", self.pack.is_some() && is(&[Agent::Sarif])),
            ("judge_only", self.judge_only && is(&[Agent::Sarif])),
            ("price", self.price.is_some() && is(&[Agent::Sarif])),
            ("command", !self.command.is_empty() && is(&[Agent::Openai])),
            ("read", !self.read.is_empty() && is(&[Agent::Openai])),
            ("hosts", !self.hosts.is_empty() && is(&[Agent::Openai])),
        ];
        keys.into_iter()
            .find(|(_, is_unused)| *is_unused)
            .map(|(key, _)| key)
    }
}
