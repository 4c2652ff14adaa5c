//! Which moved and re-spaced blocks are folded, and which of them are open.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::change::{Fold, Folds, Spacing, is_pure_rename};
use crate::cockpit::view_model::ViewModel;
use crate::model::{Place, Side};

/// Which changes of white space are folded.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Whitespace {
    /// Only indentation that has no meaning is folded.
    #[default]
    WhereItMatters,
    Hidden,
    Shown,
}

/// What the user has done to a fold.
#[derive(Clone, Copy)]
pub(super) enum Choice {
    Opened,
    /// It was closed with this many cards in it. One more opens it again.
    Closed {
        cards: usize,
    },
}

#[derive(Default)]
pub struct FoldState {
    /// It is empty until the worker has answered.
    pub(super) found: Arc<Folds>,
    pub whitespace: Whitespace,
    /// The choices by hunk, and by the fold's index in that hunk.
    pub(super) choices: HashMap<(usize, usize), Choice>,
    /// The hunks that the user was reading when the folds arrived. They stay as they were.
    pub(super) held: HashSet<usize>,
    /// The fold that a search opened last, with the choice that it had before.
    pub(super) opened_by_search: Option<((usize, usize), Option<Choice>)>,
}

impl FoldState {
    /// The folds of a hunk that the setting for white space allows, each with its index.
    fn allowed(&self, hunk: usize) -> impl Iterator<Item = (usize, &Fold)> {
        let is_allowed = |fold: &Fold| match fold.spacing {
            Spacing::Same => true,
            Spacing::Reindented => self.whitespace != Whitespace::Shown,
            Spacing::Significant => self.whitespace == Whitespace::Hidden,
        };
        self.found
            .of_hunk(hunk)
            .iter()
            .enumerate()
            .filter(move |(_, fold)| is_allowed(fold))
    }

    /// The folds that get a row in a hunk, each with its index.
    pub fn in_effect(&self, hunk: usize) -> Vec<(usize, &Fold)> {
        if self.is_held(hunk) {
            return Vec::new();
        }
        self.allowed(hunk).collect()
    }

    pub fn is_held(&self, hunk: usize) -> bool {
        self.held.contains(&hunk)
    }

    /// Whether a fold is open, given how many cards are about its lines.
    pub fn is_open(&self, hunk: usize, index: usize, cards: usize) -> bool {
        match self.choices.get(&(hunk, index)) {
            Some(Choice::Opened) => true,
            Some(Choice::Closed { cards: known }) => cards > *known,
            None => cards > 0,
        }
    }

    /// The index of the fold that has a line, whether or not its hunk is held.
    pub(super) fn with_line(
        &self,
        model: &ViewModel,
        hunk: usize,
        side: Side,
        number: u32,
    ) -> Option<usize> {
        let mut lines = model.shown().index.hunk(hunk).lines();
        let position = lines.position(|line| line.number(side) == Some(number))?;
        let has_line = |fold: &Fold| {
            fold.lines
                .iter()
                .any(|line| line.position() == Some(position))
        };
        self.allowed(hunk)
            .find(|(_, fold)| has_line(fold))
            .map(|(index, _)| index)
    }
}

/// The lines of a hunk that a finding, a thread or a comment is about.
pub fn cited_places(model: &ViewModel, hunk: usize) -> Vec<Place> {
    let shown = model.shown();
    let mut places = Vec::new();
    for finding in shown.findings_on(hunk) {
        if model.shows(finding) {
            places.extend(shown.places_in(finding, hunk));
        }
    }
    // A thread or a comment can start in an earlier hunk than the one that has its card.
    let file = shown.index.file_number(hunk);
    let threads = shown.threads(file).into_iter().map(|(_, card)| card);
    let comments = shown.comments(file).into_iter().map(|(_, card)| card);
    for card in threads.chain(comments) {
        if card.hunk.is_some() {
            places.push(card.place);
        }
    }
    places
}

/// Whether a file was only renamed, and nobody has anything to say about that.
pub fn is_quiet_rename(model: &ViewModel, file: usize) -> bool {
    let index = model.shown().index;
    is_pure_rename(&index.files()[file])
        && index
            .of_file(file)
            .all(|hunk| cited_places(model, hunk).is_empty())
}
