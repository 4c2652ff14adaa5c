//! The programs that can start a hook.

use serde::{Deserialize, Serialize};

use crate::config::family_of_model;
use crate::model::Family;
use crate::sandbox::environment;

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum HookKind {
    /// When Claude Code finishes a turn
    Claude,
    /// When Codex finishes a turn
    Codex,
    /// Before git pushes
    PrePush,
}

impl HookKind {
    /// The family of the agent's model. Only Codex tells its hooks the `model`.
    pub(super) fn family(self, model: Option<&str>) -> Option<Family> {
        let (model, usual) = match self {
            Self::Claude => (environment::value("ANTHROPIC_MODEL"), "anthropic"),
            Self::Codex => (model.map(str::to_owned), "openai"),
            Self::PrePush => return None,
        };
        let named = model.and_then(|model| family_of_model(&model));
        Some(named.unwrap_or_else(|| usual.into()))
    }

    /// The words by which our command is known among the user's other hooks.
    pub(super) fn signature(self) -> String {
        format!(" hook run {self}")
    }
}
