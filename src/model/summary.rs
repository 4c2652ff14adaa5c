//! A model's summary of a change. It helps a person to read, and has no part in the decision.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ReviewerName;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeSummary {
    /// The reviewer that wrote it.
    pub reviewer: ReviewerName,
    /// A few sentences on the change, and on where the code differs from its description.
    pub text: String,
    pub chapters: Vec<ChapterSummary>,
}

/// What the model says about one group of files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChapterSummary {
    pub title: String,
    pub text: String,
    pub paths: Vec<String>,
}
