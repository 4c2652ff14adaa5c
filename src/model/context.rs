//! What a good reviewer knows beside the diff.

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
    pub fn title(self) -> &'static str {
        match self {
            Self::Diff => "Enclosing functions",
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
    /// In the order in which they read best.
    pub clues: Vec<Clue>,
    /// Why a layer is missing or partial.
    pub gaps: Vec<(Layer, String)>,
    pub symbols: Vec<Symbol>,
    /// For each hunk, a keyed digest of its own function and of the definitions that it uses, as
    /// the head has them. A hunk is missing if that could not be worked out.
    #[serde(default)]
    pub definitions: Vec<(HunkId, String)>,
}

/// The least part of a layer that is given or left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Clue {
    pub layer: Layer,
    /// A heading that its neighbours may share.
    pub topic: String,
    pub text: String,
    /// Those that it bears on. None for all.
    pub hunks: Option<Vec<HunkId>>,
    /// The lowest are the last to be left out.
    pub rank: u32,
    /// Whether it is the repository's own instruction, to be followed and not merely read.
    pub is_convention: bool,
}

impl Clue {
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
        }
    }

    pub fn about(self, hunks: impl IntoIterator<Item = HunkId>) -> Self {
        Self {
            hunks: Some(hunks.into_iter().collect()),
            ..self
        }
    }

    pub fn bears_on(&self, is_meant: impl Fn(&HunkId) -> bool) -> bool {
        self.hunks
            .as_ref()
            .is_none_or(|hunks| hunks.iter().any(is_meant))
    }
}

words!(
    /// In the order in which they endanger a caller. `Head` is a change to the line that declares
    /// it.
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
