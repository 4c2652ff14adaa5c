//! Settings and packs.
//!
//! Only the user's own file can name a program, an address or a secret. A repository's file is read
//! from the base of the change, so that a change cannot rewrite the rules that judge it.

mod budget;
mod families;
mod folders;
mod forges;
mod network;
mod packs;
mod panel;
mod queue;
mod reading;
mod repository;
mod sandbox;
mod serve;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use globset::{Glob, GlobBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

pub use budget::{Budget, Price};
pub use families::{family_named, family_of_model, is_known_family};
pub use folders::Folders;
pub use forges::{
    ForgeSettings, POSTGRES_URL, SERVER_TOKEN, TEAM_TOKENS, TOKEN_VARIABLES, WEBHOOK_SECRET,
    variable,
};
pub use network::{BaseUrl, Endpoint, HostPattern};
pub use packs::{Finder, Pack, PackFolder, Packs, Provenance, Reach, Rule, Tests, Tool};
pub use panel::{Agent, AgentSettings, Effort, ReviewerSettings};
pub use queue::{Forks, NamePattern, QueueSettings};
pub use reading::{ConfigError, Document};
pub use repository::RepositorySettings;
pub use sandbox::SandboxLimits;
pub use serve::{ServeSettings, names_project};

use crate::model::{DebateMode, ForgeKind, Policy, words};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub theme: Option<String>,
    pub review: ReviewSettings,
    pub budget: Budget,
    pub sandbox: SandboxLimits,
    pub queue: QueueSettings,
    pub serve: ServeSettings,
    /// Adjusts the detected panel.
    pub agent: BTreeMap<Agent, AgentSettings>,
    /// Any of these replaces the detected panel.
    #[serde(rename = "reviewer")]
    #[schemars(with = "Vec<ReviewerSettings>")]
    pub reviewers: Vec<Spanned<ReviewerSettings>>,
    #[serde(rename = "forge")]
    pub forges: Vec<ForgeSettings>,
    /// The cockpit checks these, since it owns the actions.
    #[schemars(with = "BTreeMap<String, Keys>")]
    pub keys: BTreeMap<String, Spanned<Keys>>,
    #[serde(skip)]
    pub document: Document,
}

words!(SandboxMode { Auto, Require, Off });
words!(CrossModel {
    Prefer,
    Require,
    Off
});

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewSettings {
    pub rules: bool,
    pub cross_model: CrossModel,
    pub quorum: Positive,
    pub escalate_above: Share,
    pub approve_confidence: Share,
    pub debate: DebateMode,
    pub rounds: Positive,
    pub judge: Option<String>,
    /// Whether the five personas of the council sit in place of the usual seats.
    pub council: bool,
    pub sandbox: SandboxMode,
    /// Whether an agent CLI must have the tested version.
    pub strict_versions: bool,
    pub parallel: Positive,
    /// Seconds for one task.
    pub timeout: Positive,
    /// Seconds without output.
    pub idle_timeout: Positive,
    pub author: Option<String>,
    pub exclude: Vec<PathPattern>,
    /// Accounts on a forge whose line comments join the panel, beside those that it calls bots.
    pub bots: Vec<String>,
    /// Seconds between looks at a forge.
    pub poll: Positive,
    /// The most that the layers of context add to one call.
    pub context_tokens: u64,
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
            debate: policy.debate,
            rounds: Positive(policy.rounds as u64),
            judge: None,
            council: false,
            sandbox: SandboxMode::Auto,
            strict_versions: false,
            parallel: Positive(4),
            timeout: Positive(900),
            idle_timeout: Positive(300),
            author: None,
            exclude: Vec::new(),
            bots: Vec::new(),
            poll: Positive(60),
            context_tokens: 16_000,
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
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

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "i64")]
pub struct Positive(pub u64);

impl TryFrom<i64> for Positive {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        u64::try_from(number)
            .ok()
            .filter(|n| *n > 0)
            .map(Self)
            .ok_or(format!("{number} is not 1 or more"))
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Share(pub f64);

impl TryFrom<f64> for Share {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        (0.0..=1.0)
            .contains(&number)
            .then_some(Self(number))
            .ok_or(format!("{number} is not between 0 and 1"))
    }
}

/// A glob as in `.gitignore`: one without a slash matches at any depth, and a folder matches all
/// that is in it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct PathPattern {
    pub text: String,
    pub globs: [Glob; 2],
}

impl TryFrom<String> for PathPattern {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let anchored = text
            .strip_prefix('.')
            .filter(|rest| rest.starts_with('/'))
            .unwrap_or(&text);
        let trimmed = anchored.trim_end_matches('/');
        let whole = if trimmed.contains('/') {
            trimmed.trim_start_matches('/').into()
        } else {
            format!("**/{trimmed}")
        };
        let glob = |pattern: &str| GlobBuilder::new(pattern).literal_separator(true).build();
        Ok(Self {
            globs: [glob(&whole)?, glob(&format!("{whole}/**"))?],
            text,
        })
    }
}

impl Config {
    /// The settings in the file at `path`, or the defaults if there is none.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(Document::read(path)?.unwrap_or_default())
    }

    pub fn parse(document: Document) -> Result<Self, ConfigError> {
        let config: Self = document.toml()?;
        let mut names = HashSet::new();
        for entry in &config.reviewers {
            let (reviewer, at) = (entry.get_ref(), entry.span().start);
            if let Some((fault, hint)) = reviewer.fault(&config.forges) {
                return Err(document.fault(at, fault, hint));
            }
            if !names.insert(&reviewer.name) {
                return Err(document.fault(
                    at,
                    format!("two reviewers are named `{}`", reviewer.name),
                    "rename one",
                ));
            }
        }
        if let Some(agent) = config.agent.keys().find(|agent| !agent.is_cli()) {
            let at = document.text.find(&format!("agent.{agent}")).unwrap_or(0);
            return Err(document.fault(
                at,
                format!("`{agent}` is never detected"),
                "seat it with [[reviewer]]",
            ));
        }
        if config.forges.iter().any(|forge| {
            forge.app_id.is_some() != forge.app_key.is_some()
                || forge.app_id.is_some() && forge.kind != ForgeKind::Github
        }) {
            let at = document.text.find("app_").unwrap_or(0);
            return Err(document.fault(
                at,
                "a GitHub App needs both `app_id` and `app_key`",
                "give both to a forge of the kind github",
            ));
        }
        Ok(Self { document, ..config })
    }

    pub fn policy(&self) -> Policy {
        Policy {
            quorum: self.review.quorum.0 as usize,
            escalate_above: self.review.escalate_above.0,
            approve_confidence: self.review.approve_confidence.0,
            run_tokens: self.budget.run_tokens.0,
            debate: self.review.debate,
            rounds: self.review.rounds.0 as usize,
            judge: self.review.judge.as_deref().map(Into::into),
            run_usd: self.budget.run_usd.map(|cap| cap.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::UserError;

    fn fault(text: &str) -> String {
        let error = UserError::from(
            Config::parse(Document::new("config.toml", text.as_bytes())).unwrap_err(),
        );
        format!("{} / {}", error.cause, error.hint)
    }

    #[test]
    fn a_fault_names_the_file_the_line_and_the_next_step() {
        assert_eq!(
            fault("[review]\nqourum = 1"),
            "config.toml:2: unknown key `qourum` / did you mean `quorum`?"
        );
        assert_eq!(
            fault("[[reviewer]]\nname = 'a'\nagent = 'cloud'"),
            "config.toml:3: unknown value `cloud` / use one of: claude, codex, gemini, opencode, qwen, copilot, acp, \
             openai, command, sarif"
        );
        assert!(fault("[review]\n\nparallel = 0").starts_with("config.toml:3: 0 is not 1 or more"));
        assert!(fault("[review]\nescalate_above = nan").contains("not between 0 and 1"));
        assert!(fault("[review]\nexclude = ['a[']").starts_with("config.toml:2:"));
        assert!(
            fault("\n[[reviewer]]\nname = 'a'\nagent = 'command'")
                .starts_with("config.toml:2: reviewer `a` has no")
        );
        assert!(
            fault("[[reviewer]]\nname = '../a'\nagent = 'codex'")
                .contains("cannot name a reviewer")
        );
    }

    #[test]
    fn a_setting_that_would_be_ignored_is_refused() {
        assert!(
            fault("[[reviewer]]\nname = 'a'\nagent = 'sarif'\ncommand = ['x']\nmodel = 'm'")
                .contains("`model` means nothing")
        );
    }

    #[test]
    fn a_file_saved_as_utf16_reads_the_same() {
        let bytes: Vec<u8> = "\u{feff}[review]\r\nquorum = 3\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        assert_eq!(
            Config::parse(Document::new("config.toml", &bytes))
                .unwrap()
                .policy()
                .quorum,
            3
        );
    }
}
