//! Settings and packs.
//!
//! Only the user's own file can name a program, an address or a secret. A repository's file is read
//! from the base of the change, so that a change cannot rewrite the rules that judge it.

mod budget;
mod document;
mod families;
mod folders;
mod forges;
mod network;
mod packs;
mod proof;
mod queue;
mod repository;
mod review;
mod reviewers;
mod sandbox;
mod serve;
mod suggestion;
mod values;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

pub use budget::{Budget, Price};
pub use document::{ConfigError, Document};
pub use families::{family_named, family_of_model, is_known_family};
pub use folders::Folders;
pub use forges::{
    ForgeSettings, POSTGRES_URL_VARIABLE, SERVER_TOKEN_VARIABLE, TEAM_TOKENS_VARIABLE,
    TOKEN_VARIABLES, WEBHOOK_SECRET_VARIABLE, env_variable,
};
pub use network::{BaseUrl, Endpoint, HostPattern};
pub use packs::{FileFilter, Finder, Pack, PackFolder, Packs, Provenance, Rule, Tests, Tool};
pub use proof::{ProofMode, ProofSettings, ProofTable};
pub use queue::{Forks, NamePattern, QueueSettings};
pub use repository::RepositorySettings;
pub use review::{CrossModel, DEFAULT_CONTEXT_TOKENS, ReviewSettings, SandboxMode};
pub use reviewers::{Agent, AgentSettings, Effort, FurtherTask, ReviewerSettings};
pub use sandbox::SandboxLimits;
pub use serve::{ServeSettings, names_project};
pub use values::{Keys, PathPattern, Positive};

use crate::model::Policy;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub theme: Option<String>,
    pub review: ReviewSettings,
    pub budget: Budget,
    pub sandbox: SandboxLimits,
    pub proof: ProofTable,
    pub queue: QueueSettings,
    pub serve: ServeSettings,
    /// `[agent.NAME]` tables, which adjust the agents that are detected automatically.
    pub agent: BTreeMap<Agent, AgentSettings>,
    /// `[[reviewer]]` entries. If there are any, they form the panel in place of the detected
    /// agents.
    #[serde(rename = "reviewer")]
    #[schemars(with = "Vec<ReviewerSettings>")]
    pub reviewers: Vec<Spanned<ReviewerSettings>>,
    #[serde(rename = "forge")]
    pub forges: Vec<ForgeSettings>,
    /// Key bindings, by action. The cockpit checks them when it starts.
    #[schemars(with = "BTreeMap<String, Keys>")]
    pub keys: BTreeMap<String, Spanned<Keys>>,
    #[serde(skip)]
    pub document: Document,
}

impl Config {
    /// Loads the settings from `path`. Returns the defaults if the file does not exist.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let document = Document::read(path)?;
        let exists = document.is_some();
        tracing::debug!(path = %path.display(), exists, "reading the settings");
        Self::parse(document.unwrap_or_default())
    }

    pub fn parse(document: Document) -> Result<Self, ConfigError> {
        let config: Self = document.parse_toml()?;
        let config = Self { document, ..config };
        config.validate_reviewers()?;
        config.validate_agents()?;
        config.validate_forges()?;
        config.proof.validate(&config.document)?;
        Ok(config)
    }

    fn validate_reviewers(&self) -> Result<(), ConfigError> {
        let mut names = HashSet::new();
        for entry in &self.reviewers {
            let reviewer = entry.get_ref();
            let offset = entry.span().start;
            if let Err(error) = reviewer.validate(&self.forges) {
                return Err(self.document.error_at(offset, error.cause, error.hint));
            }
            if !names.insert(&reviewer.name) {
                let problem = format!("two reviewers are named `{}`", reviewer.name);
                return Err(self.document.error_at(offset, problem, "rename one"));
            }
        }
        Ok(())
    }

    fn validate_agents(&self) -> Result<(), ConfigError> {
        let Some(agent) = self.agent.keys().find(|agent| !agent.is_cli()) else {
            return Ok(());
        };
        Err(self.document.error_at(
            self.document.offset_of(&format!("agent.{agent}")),
            format!("`{agent}` is never detected, so [agent.{agent}] would have no effect"),
            format!("add a [[reviewer]] with agent = \"{agent}\" instead"),
        ))
    }

    fn validate_forges(&self) -> Result<(), ConfigError> {
        if self.forges.iter().all(ForgeSettings::has_valid_app) {
            return Ok(());
        }
        Err(self.document.error_at(
            self.document.offset_of("app_"),
            "a GitHub App needs both `app_id` and `app_key`",
            "set both, in a [[forge]] with kind = \"github\"",
        ))
    }

    /// The settings that the decision depends on.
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

    fn error_for(text: &str) -> String {
        let error = UserError::from(
            Config::parse(Document::new("config.toml", text.as_bytes())).unwrap_err(),
        );
        format!("{} / {}", error.cause, error.hint)
    }

    #[test]
    fn a_misspelt_family_is_an_error() {
        let error = error_for("[[reviewer]]\nname = 'a'\nagent = 'claude'\nfamily = 'antropic'");
        assert!(error.contains("did you mean `anthropic`?"), "{error}");
    }

    #[test]
    fn an_error_names_the_file_the_line_and_the_next_step() {
        assert_eq!(
            error_for("[review]\nqourum = 1"),
            "config.toml:2: unknown key `qourum` / did you mean `quorum`?"
        );
        assert_eq!(
            error_for("[[reviewer]]\nname = 'a'\nagent = 'cloud'"),
            "config.toml:3: unknown value `cloud` / use one of: claude, codex, gemini, opencode, \
             qwen, copilot, acp, openai, command, sarif"
        );
        assert!(
            error_for("[review]\n\nparallel = 0")
                .starts_with("config.toml:3: `parallel` must be at least 1")
        );
        assert!(error_for("[review]\nescalate_above = nan").contains("must be between 0 and 1"));
        assert!(error_for("[review]\nexclude = ['a[']").starts_with("config.toml:2:"));
        assert!(
            error_for("\n[[reviewer]]\nname = 'a'\nagent = 'command'")
                .starts_with("config.toml:2: reviewer `a` has no")
        );
        assert!(
            error_for("[[reviewer]]\nname = '../a'\nagent = 'codex'")
                .contains("is not a valid name")
        );
    }

    #[test]
    fn a_setting_that_would_be_ignored_is_refused() {
        assert!(
            error_for("[[reviewer]]\nname = 'a'\nagent = 'sarif'\ncommand = ['x']\nmodel = 'm'")
                .contains("`model` has no effect")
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
