//! The result of resolving one reviewer's settings.

use std::sync::Arc;

use crate::config::ReviewerSettings;
use crate::model::{RunConditions, UserError};
use crate::reviewers::Reviewer;
use crate::reviewers::backends::agents::{self, Capabilities};

/// A reviewer that could join a panel, or the reason why it cannot.
#[derive(Clone)]
pub struct Candidate {
    /// The settings, adjusted to what the agent accepts.
    pub settings: ReviewerSettings,
    pub reviewer: Result<Arc<dyn Reviewer>, UserError>,
    pub terms: RunConditions,
    pub warnings: Vec<UserError>,
    pub is_installed: bool,
    /// The CLI's capabilities. Set only for an agent CLI that has been probed.
    pub capabilities: Option<Capabilities>,
}

impl Candidate {
    pub fn new(settings: ReviewerSettings, reviewer: Result<Arc<dyn Reviewer>, UserError>) -> Self {
        Self {
            settings,
            reviewer,
            terms: RunConditions::default(),
            warnings: Vec::new(),
            is_installed: true,
            capabilities: None,
        }
    }

    /// The name of each feature that its CLI could have, and whether the installed one does.
    pub fn features(&self) -> Vec<(&'static str, bool)> {
        match (
            agents::cli_of_agent(self.settings.agent),
            &self.capabilities,
        ) {
            (Some(cli), Some(capabilities)) => cli.feature_support(capabilities),
            _ => Vec::new(),
        }
    }
}
