//! A list to choose from, narrowed by fuzzy search.

use std::fmt::Display;

use crossterm::event::{KeyCode, KeyModifiers};
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::Field;
use crate::cockpit::actions::Action;
use crate::cockpit::keymap::Key;
use crate::model::{FindingId, ReviewerName, Severity, Verdict};

#[derive(Clone, Debug)]
pub enum Pick {
    Action(Action),
    File(usize),
    Theme(String),
    Facet(String),
    Pack(Option<String>),
    Severity(Vec<FindingId>, Severity),
    Split(FindingId),
    Log(ReviewerName),
    Cancel(ReviewerName),
    Rerun(ReviewerName),
    Verdict(Verdict),
}

pub struct Choice {
    pub label: String,
    pub detail: String,
    pub pick: Pick,
}

impl Choice {
    pub fn new(label: impl Display, detail: impl Display, pick: Pick) -> Self {
        Self {
            label: label.to_string(),
            detail: detail.to_string(),
            pick,
        }
    }
}

pub struct Picker {
    /// The action that it was opened for.
    pub action: Action,
    pub query: Field,
    pub choices: Vec<Choice>,
    /// The choices that match, best first.
    pub matches: Vec<usize>,
    pub selected: usize,
    /// The theme to go back to if nothing is chosen.
    pub theme_before: Option<String>,
}

impl Picker {
    pub fn new(action: Action, choices: Vec<Choice>) -> Self {
        Self {
            action,
            query: Field::default(),
            matches: (0..choices.len()).collect(),
            choices,
            selected: 0,
            theme_before: None,
        }
    }

    pub fn select(&mut self, label: &str) {
        self.selected = self
            .choices
            .iter()
            .position(|choice| choice.label == label)
            .unwrap_or(0);
    }

    pub fn chosen(&self) -> Option<&Choice> {
        self.matches.get(self.selected).map(|at| &self.choices[*at])
    }

    pub fn search(&mut self) {
        let query = self.query.text();
        // On the command line, what follows the name is its arguments.
        let query = if self.action == Action::Commands {
            query.split_whitespace().next().unwrap_or_default()
        } else {
            query.trim()
        };
        let pattern = Pattern::parse(query, CaseMatching::Smart, Normalization::Smart);
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
        let rank = |(at, choice): (usize, &Choice)| {
            let score = pattern.score(Utf32Str::new(&choice.label, &mut buffer), &mut matcher)?;
            let length = if query.is_empty() {
                0
            } else {
                choice.label.len()
            };
            Some((
                !choice.label.starts_with(query),
                std::cmp::Reverse(score),
                length,
                at,
            ))
        };
        let mut ranked: Vec<_> = self.choices.iter().enumerate().filter_map(rank).collect();
        ranked.sort_unstable();
        (self.matches, self.selected) = (ranked.into_iter().map(|(.., at)| at).collect(), 0);
    }

    /// Moves the selection. Returns whether `key` is one that does.
    pub fn takes(&mut self, key: Key) -> bool {
        let last = self.matches.len().saturating_sub(1);
        self.selected = match key {
            Key(KeyCode::Down | KeyCode::Tab, _)
            | Key(KeyCode::Char('n' | 'j'), KeyModifiers::CONTROL) => {
                (self.selected + 1) % (last + 1)
            }
            Key(KeyCode::Up | KeyCode::BackTab, _)
            | Key(KeyCode::Char('p' | 'k'), KeyModifiers::CONTROL) => {
                self.selected.checked_sub(1).unwrap_or(last)
            }
            Key(KeyCode::PageDown, _) => last.min(self.selected + 10),
            Key(KeyCode::PageUp, _) => self.selected.saturating_sub(10),
            _ => return false,
        };
        true
    }
}
