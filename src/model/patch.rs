//! What an agent has changed in its copy of the code.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{HunkId, words};

/// Edits to the head of a change, in path order.
///
/// The texts are those of the agent's copy: in UTF-8, and with placeholders for secrets. So a patch
/// is safe to store and to show, but it has to be translated before it is applied to real files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    pub edits: Vec<FileEdit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileEdit {
    pub path: String,
    /// The whole text before the edit. `None` for a new file.
    pub old: Option<String>,
    /// The whole text after the edit. `None` for a deleted file.
    pub new: Option<String>,
}

words!(PatchWarningKind {
    WeakensTest,
    EvadesChecks,
    RevertsChange,
    FarFromFindings
});

impl PatchWarningKind {
    /// Whether a patch with such a warning does not count as working, whatever its checks show.
    pub fn stands(self) -> bool {
        self != Self::FarFromFindings
    }
}

/// Something in a patch that a person should look at before they take it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PatchWarning {
    pub path: String,
    pub kind: PatchWarningKind,
    pub text: String,
}

/// A file that is not the same in the work tree as in the change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LocalEdit {
    pub path: String,
    /// Its hunks against the base, which tell one version of it from another.
    pub hunks: Vec<HunkId>,
}
