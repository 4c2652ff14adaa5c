//! Settings and packs.
//!
//! Only the user's own file can name a program, an address or a secret. A repository's file is read from the base of
//! the change, so that a change cannot rewrite the rules that judge it.

mod families;
mod folders;
mod packs;
mod reading;
mod rules;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use globset::{Glob, GlobBuilder};
use serde::Deserialize;
use toml::Spanned;

pub use families::{family_named, family_of_model, is_known_family};
pub use folders::Folders;
pub use packs::{Pack, Packs};
pub use reading::{ConfigError, Document, decode};
pub use rules::{Finder, Rule, Tests};

use crate::contract::{Policy, words};

const FORGE_TOKENS: [&str; 6] =
    ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITLAB_TOKEN", "CI_JOB_TOKEN"];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub theme: Option<String>,
    pub review: ReviewSettings,
    pub budget: Budget,
    /// Adjusts the detected panel.
    pub agent: BTreeMap<Agent, AgentSettings>,
    /// Any of these replaces the detected panel.
    #[serde(rename = "reviewer")]
    pub reviewers: Vec<Spanned<ReviewerSettings>>,
    /// The cockpit checks these, since it owns the actions.
    pub keys: BTreeMap<String, Spanned<Keys>>,
    #[serde(skip)]
    pub document: Document,
}

words!(Agent { Claude, Codex, Gemini, Command });
words!(CrossModel { Prefer, Require, Off });
words!(
    /// A feature that can only be off, so that a file may say so.
    Off { Off }
);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewSettings {
    pub rules: bool,
    pub cross_model: CrossModel,
    pub quorum: Positive,
    pub escalate_above: Share,
    pub approve_confidence: Share,
    debate: Off,
    sandbox: Off,
    pub parallel: Positive,
    /// Seconds for one task.
    pub timeout: Positive,
    /// Seconds without output.
    pub idle_timeout: Positive,
    pub author: Option<String>,
    pub exclude: Vec<PathPattern>,
}

impl Default for ReviewSettings {
    fn default() -> Self {
        let policy = Policy::default();
        Self {
            rules: true,
            cross_model: CrossModel::Prefer,
            quorum: Positive(policy.quorum as u64),
            escalate_above: Share(policy.escalate_above),
            approve_confidence: Share(policy.approve_confidence),
            debate: Off::Off,
            sandbox: Off::Off,
            parallel: Positive(4),
            timeout: Positive(900),
            idle_timeout: Positive(300),
            author: None,
            exclude: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub run_tokens: Option<Positive>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    pub enabled: Option<bool>,
    pub model: Option<String>,
    pub effort: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReviewerSettings {
    pub name: String,
    pub agent: Agent,
    pub pack: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub family: Option<String>,
    pub base_url: Option<String>,
    /// Variables to pass on, by name.
    #[serde(default)]
    pub env: Vec<String>,
    /// The program and its arguments. For an agent CLI, this replaces its usual binary.
    #[serde(default)]
    pub command: Vec<String>,
}

impl ReviewerSettings {
    /// The name of the built-in reviewer.
    pub const RULES: &str = "rules";

    pub fn new(name: String, agent: Agent) -> Self {
        let (env, command) = Default::default();
        Self { name, agent, pack: None, model: None, effort: None, family: None, base_url: None, env, command }
    }

    fn fault(&self) -> Option<(String, &'static str)> {
        let (name, is_command) = (&self.name, self.agent == Agent::Command);
        if name.is_empty() || name.len() > 40 || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            Some((format!("`{name}` cannot name a reviewer"), "use up to 40 letters, digits, `-` and `_`"))
        } else if name == Self::RULES {
            Some((format!("`{name}` is the built-in reviewer"), "choose another name"))
        } else if is_command && self.command.is_empty() {
            Some((format!("reviewer `{name}` has no program"), "add command = [\"program\", \"argument\"]"))
        } else if is_command && self.base_url.is_some() {
            Some((format!("reviewer `{name}` is a command, which takes no base_url"), "pass it as an argument"))
        } else if let Some(token) = self.env.iter().find(|name| FORGE_TOKENS.contains(&name.as_str())) {
            Some((format!("{token} is a forge token, which no reviewer gets"), "remove it from `env`"))
        } else if self.effort.is_some() && !self.agent.takes_effort() {
            Some((format!("{} has no effort setting", self.agent), "remove `effort`"))
        } else {
            None
        }
    }
}

impl Agent {
    fn takes_effort(self) -> bool {
        matches!(self, Self::Claude | Self::Codex)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a key such as \"a\", or a list of keys")]
pub enum Keys {
    One(String),
    Several(Vec<String>),
}

impl Keys {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(key) => std::slice::from_ref(key),
            Self::Several(keys) => keys,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "i64")]
pub struct Positive(pub u64);

impl TryFrom<i64> for Positive {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        u64::try_from(number).ok().filter(|n| *n > 0).map(Self).ok_or(format!("{number} is not 1 or more"))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Share(pub f64);

impl TryFrom<f64> for Share {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        (0.0..=1.0).contains(&number).then_some(Self(number)).ok_or(format!("{number} is not between 0 and 1"))
    }
}

/// A glob as in `.gitignore`: one without a slash matches at any depth, and a folder matches all that is in it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PathPattern {
    pub text: String,
    pub globs: [Glob; 2],
}

impl TryFrom<String> for PathPattern {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let trimmed = text.trim_end_matches('/');
        let whole =
            if trimmed.contains('/') { trimmed.trim_start_matches('/').into() } else { format!("**/{trimmed}") };
        let glob = |pattern: &str| GlobBuilder::new(pattern).literal_separator(true).build();
        Ok(Self { globs: [glob(&whole)?, glob(&format!("{whole}/**"))?], text })
    }
}

impl Config {
    /// The settings in the file at `path`, or the defaults if there is none.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Document::read(path)?.map_or_else(|| Ok(Self::default()), Self::parse)
    }

    pub fn parse(document: Document) -> Result<Self, ConfigError> {
        let config: Self = document.toml()?;
        let (mut names, packs) = (HashSet::new(), Packs::ids());
        for entry in &config.reviewers {
            let (reviewer, at) = (entry.get_ref(), entry.span().start);
            if let Some((fault, hint)) = reviewer.fault() {
                return Err(document.fault(at, fault, hint));
            }
            if !names.insert(&reviewer.name) {
                return Err(document.fault(at, format!("two reviewers are named `{}`", reviewer.name), "rename one"));
            }
            if let Some(pack) = reviewer.pack.as_deref().filter(|pack| !packs.contains(pack)) {
                return Err(document.fault(at, format!("no pack `{pack}`"), format!("use {}", packs.join(", "))));
            }
        }
        for (agent, settings) in &config.agent {
            let at = document.text.find(&format!("agent.{agent}")).unwrap_or(0);
            if *agent == Agent::Command {
                return Err(document.fault(at, "a command is never detected", "seat it with [[reviewer]]"));
            }
            if settings.effort.is_some() && !agent.takes_effort() {
                return Err(document.fault(at, format!("{agent} has no effort setting"), "remove `effort`"));
            }
        }
        Ok(Self { document, ..config })
    }

    pub fn policy(&self) -> Policy {
        Policy {
            quorum: self.review.quorum.0 as usize,
            escalate_above: self.review.escalate_above.0,
            approve_confidence: self.review.approve_confidence.0,
            run_tokens: self.budget.run_tokens.map_or(Policy::default().run_tokens, |cap| cap.0),
        }
    }
}

/// What a repository may say about its own review.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RepositorySettings {
    pub exclude: Vec<PathPattern>,
}

impl RepositorySettings {
    pub const FILE: &str = ".swisscheese.toml";
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::UserError;

    fn fault(text: &str) -> String {
        let error = UserError::from(Config::parse(Document::new("config.toml", text.as_bytes())).unwrap_err());
        format!("{} / {}", error.cause, error.hint)
    }

    #[test]
    fn a_fault_names_the_file_the_line_and_the_next_step() {
        assert_eq!(fault("[review]\nqourum = 1"), "config.toml:2: unknown key `qourum` / did you mean `quorum`?");
        assert_eq!(
            fault("[[reviewer]]\nname = 'a'\nagent = 'cloud'"),
            "config.toml:3: unknown value `cloud` / use one of: claude, codex, gemini, command"
        );
        assert!(fault("[review]\n\nparallel = 0").starts_with("config.toml:3: 0 is not 1 or more"));
        assert!(fault("[review]\nescalate_above = nan").contains("not between 0 and 1"));
        assert!(fault("[review]\nexclude = ['a[']").starts_with("config.toml:2:"));
        assert!(
            fault("\n[[reviewer]]\nname = 'a'\nagent = 'command'").starts_with("config.toml:2: reviewer `a` has no")
        );
        assert!(fault("[[reviewer]]\nname = '../a'\nagent = 'codex'").contains("cannot name a reviewer"));
    }

    #[test]
    fn a_feature_that_does_not_exist_cannot_be_asked_for() {
        assert!(fault("[review]\nsandbox = 'require'").contains("use one of: off"));
    }

    #[test]
    fn a_file_saved_as_utf16_reads_the_same() {
        let bytes: Vec<u8> = "\u{feff}[review]\r\nquorum = 3\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(Config::parse(Document::new("config.toml", &bytes)).unwrap().policy().quorum, 3);
    }
}
