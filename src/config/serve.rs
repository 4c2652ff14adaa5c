//! The `[serve]` settings. The server approves nothing unless they name the repository.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Positive;
use crate::model::Project;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServeSettings {
    /// How many pull requests are reviewed at once.
    pub jobs: Positive,
    /// The repositories in which it may approve, as `owner/name` or with the host before that.
    pub approve: Vec<String>,
}

impl Default for ServeSettings {
    fn default() -> Self {
        Self {
            jobs: Positive(2),
            approve: Vec::new(),
        }
    }
}

/// Whether an entry of `approve` means `project`.
pub fn names_project(name: &str, project: &Project) -> bool {
    name.eq_ignore_ascii_case(&project.repository) || name.eq_ignore_ascii_case(&project.key())
}
