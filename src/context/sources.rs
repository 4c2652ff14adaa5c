//! Reads the context that lies outside the repository's history: what the user has named, and
//! coverage data. It is stored with the change, since these files may be gone later.

use std::path::PathBuf;

use super::{coverage, intent};
use crate::model::{Change, ExternalContext};

/// The extra context that the user supplies for a review.
#[derive(Clone, Debug, Default)]
pub struct ContextInputs {
    pub intent: Option<String>,
    pub spec: Option<PathBuf>,
    pub coverage: Vec<PathBuf>,
}

/// Reads `sources`, and coverage data that is in its usual place.
pub fn read_sources(change: &Change, sources: &ContextInputs) -> ExternalContext {
    let mut supplied = ExternalContext::default();
    intent::add_supplied(
        sources.intent.as_deref(),
        sources.spec.as_deref(),
        &mut supplied,
    );
    coverage::add_untested_lines(change, &sources.coverage, &mut supplied);
    supplied
}
