//! The `[review]` settings: how a review is run and decided. Their comments appear in the schema.

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{PathPattern, Positive, Share};
use crate::model::{DebateMode, Policy, words};

pub const DEFAULT_CONTEXT_TOKENS: u64 = 16_000;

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
    /// Whether five reviewers, each with one of the council's packs, replace the usual panel.
    pub council: bool,
    /// Whether a small, harmless change gets fewer of the detected agents' reviews.
    pub size_by_risk: bool,
    pub sandbox: SandboxMode,
    /// Whether an agent CLI must have the tested version.
    pub strict_versions: bool,
    pub parallel: Positive,
    /// Seconds that one task may take.
    pub timeout: Positive,
    /// Seconds that a task may go without output.
    pub idle_timeout: Positive,
    pub author: Option<String>,
    pub exclude: Vec<PathPattern>,
    /// Accounts on a forge whose line comments join the panel, beside those that it calls bots.
    pub bots: Vec<String>,
    /// Seconds between checks of a forge.
    pub poll: Positive,
    /// The most tokens of context that are added to one call.
    pub context_tokens: u64,
    /// Whether the cockpit asks a model for a summary of the change.
    pub summary: bool,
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
            size_by_risk: true,
            sandbox: SandboxMode::Auto,
            strict_versions: false,
            parallel: Positive(4),
            timeout: Positive(900),
            idle_timeout: Positive(300),
            author: None,
            exclude: Vec::new(),
            bots: Vec::new(),
            poll: Positive(60),
            context_tokens: DEFAULT_CONTEXT_TOKENS,
            summary: true,
        }
    }
}
