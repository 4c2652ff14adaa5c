//! The context that reviewers are given beside the diff, such as the callers of changed code.
//!
//! Context comes in six layers. Each layer is a list of small ranked items, so that the least
//! useful items can be left out when a prompt would be too long.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{HunkId, words};

words!(Layer {
    Diff,
    Intent,
    BlastRadius,
    History,
    Rules,
    Coverage
});

impl Layer {
    /// The layer's name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::BlastRadius => "Callers",
            _ => self.title(),
        }
    }

    /// The layer's heading in a prompt.
    pub fn title(self) -> &'static str {
        match self {
            Self::Diff => "Related code",
            Self::Intent => "Intent",
            Self::BlastRadius => "Blast radius",
            Self::History => "History",
            Self::Rules => "Rules and owners",
            Self::Coverage => "Tests",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Context {
    /// The items, in the order in which they appear in a prompt.
    #[serde(rename = "clues")]
    pub items: Vec<ContextItem>,
    /// Why a layer is missing or partial.
    pub gaps: Vec<(Layer, String)>,
    pub symbols: Vec<Symbol>,
    /// For each hunk, a keyed digest of its own function and of the definitions that it uses, as
    /// the head has them. A hunk is missing if that could not be worked out.
    #[serde(default)]
    pub definitions: Vec<(HunkId, String)>,
}

/// The smallest piece of context that can be included in a prompt or left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Clue")]
pub struct ContextItem {
    pub layer: Layer,
    /// A heading that its neighbours may share.
    pub topic: String,
    pub text: String,
    /// The hunks that the item is relevant to. `None` means all hunks.
    pub hunks: Option<Vec<HunkId>>,
    /// The item's priority. Items with the lowest rank are the last to be left out.
    pub rank: u32,
    /// Whether the item is an instruction from the repository, which reviewers must follow.
    pub is_convention: bool,
    /// Whether the item is only there in case it helps, unlike what a person has written for
    /// reviewers. Such items get room in proportion to the diff.
    #[serde(default)]
    pub is_background: bool,
    /// The hunks that show the same code. A prompt that has all of them leaves the item out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repeats: Vec<HunkId>,
}

impl ContextItem {
    /// The topic of the item that says how the checks of a pull request stand.
    pub const CI_TOPIC: &str = "CI:";

    pub fn new(
        layer: Layer,
        topic: impl Into<String>,
        text: impl Into<String>,
        rank: usize,
    ) -> Self {
        Self {
            layer,
            topic: topic.into(),
            text: text.into(),
            hunks: None,
            rank: rank as u32,
            is_convention: false,
            is_background: false,
            repeats: Vec::new(),
        }
    }

    pub fn background(
        layer: Layer,
        topic: impl Into<String>,
        text: impl Into<String>,
        rank: usize,
    ) -> Self {
        Self {
            is_background: true,
            ..Self::new(layer, topic, text, rank)
        }
    }

    /// Restricts the item to these hunks.
    pub fn for_hunks(self, hunks: impl IntoIterator<Item = HunkId>) -> Self {
        Self {
            hunks: Some(hunks.into_iter().collect()),
            ..self
        }
    }

    /// Whether the item is relevant to any hunk for which `is_wanted` is true.
    pub fn applies_to(&self, is_wanted: impl Fn(&HunkId) -> bool) -> bool {
        self.hunks
            .as_ref()
            .is_none_or(|hunks| hunks.iter().any(is_wanted))
    }
}

words!(
    /// How a symbol changed, ordered from the most to the least likely to break a caller. `Head` is
    /// a change to the line that declares the symbol.
    Alteration { Removed, Head, Body, Added }
);

/// A function, type or constant that the change touches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Symbol {
    pub name: String,
    pub owner: Option<String>,
    pub path: String,
    pub alteration: Alteration,
    pub hunks: Vec<HunkId>,
}

impl Symbol {
    /// The owner of a symbol that is a whole file. No type can have this name.
    pub const MODULE: &str = "the module";
}
