//! What a server tells a forge beside its review: a status for the commit, and whose eyes are needed.

use super::{ForgeError, Forges, Result, is_same_account};
use crate::contract::{PullHeading, one_line};

/// The name that branch protection knows the status by.
pub const STATUS_NAME: &str = "swisscheese";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Pending,
    Success,
    Failure,
    /// The review is not whole.
    Error,
}

impl Forges {
    /// It goes on the head of `pull`, be that the latest or not.
    pub fn set_status(&self, pull: &PullHeading, status: Status, description: &str) -> Result<()> {
        self.connect(&pull.id.project)?.forge.set_status(pull, status, &one_line(description, 140))
    }

    /// `owners` are as CODEOWNERS names them. Returns those who could not be asked.
    pub fn ask_for_review(&self, pull: &PullHeading, owners: &[String]) -> Result<Vec<String>> {
        let (forge, mut refused) = (&self.connect(&pull.id.project)?.forge, Vec::new());
        let is_there = |name: &str| pull.reviewers.iter().chain([&pull.author]).any(|own| is_same_account(own, name));
        // One at a time, since a single name that cannot be asked would sink the others.
        for name in owners.iter().filter_map(|owner| owner.strip_prefix('@')).filter(|name| !is_there(name)) {
            match forge.request_review(&pull.id, name) {
                Err(ForgeError::Refused { status: 400..500, .. } | ForgeError::NotFound { .. }) => {
                    refused.push(name.to_owned())
                }
                asked => asked?,
            }
        }
        Ok(refused)
    }
}
