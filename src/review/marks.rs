//! Which of the marks and changes of severity that people have given still count.
//!
//! A word in favour of the code (a dismissal, a false-positive mark, a lower severity) covers one
//! claim about the bytes that the person saw. An accept holds wherever its finding goes. One
//! finding can be in several revisions and branches at once, so all its marks are kept, and the
//! code at hand decides which of them applies.

use std::collections::BTreeSet;

use super::terms::terms;
use crate::model::{CodeChange, CodeHash, Mark, Observation, RawFinding, Severity};

/// Words that reviewers use of any defect, and which so do not tell one from another.
const GENERAL_WORDS: &str = "allows always becomes big bug causes check checked code ends error even exceeds fails gets \
    gives go goes handled incorrect invalid issue just lacks large leads lets makes missing never now possible possibly \
    potential potentially problem produces results returns small too unchecked uses validated value very without wrong \
    yields";

/// Something that a person said of one source.
#[derive(Clone, Debug)]
pub struct Given<T> {
    pub seq: i64,
    /// None takes back what was said before.
    pub value: Option<T>,
    /// The code that the person saw. A rejected finding has none.
    pub code: Option<CodeHash>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GivenMark {
    pub mark: Mark,
    pub reason: Option<String>,
}

pub enum MarkState<'a> {
    Unmarked,
    Holds(&'a GivenMark, Option<&'a CodeHash>),
    Lapsed(&'a GivenMark, CodeChange),
}

impl<T> Given<T> {
    /// None if it was said of `code`.
    fn change(&self, code: Option<&CodeHash>) -> Option<CodeChange> {
        match (code, &self.code) {
            (Some(now), Some(seen)) => now.change_since(seen),
            (Some(_), None) => Some(CodeChange::Lines),
            (None, _) => None,
        }
    }
}

/// What is left of `history` once each entry has replaced the earlier ones on the same code. To
/// take something back also ends what `travels`, since that was shown on this code too.
fn current<T>(history: &[Given<T>], travels: impl Fn(&T) -> bool) -> Vec<(&T, &Given<T>)> {
    let mut kept: Vec<(&T, &Given<T>)> = Vec::new();
    for given in history {
        kept.retain(|(_, earlier)| earlier.change(given.code.as_ref()).is_some());
        match &given.value {
            Some(value) => kept.push((value, given)),
            None => kept.retain(|(value, _)| !travels(value)),
        }
    }
    kept
}

/// `history` is oldest first, and `code` is what the source is about now.
pub fn mark_state<'a>(history: &'a [Given<GivenMark>], code: Option<&CodeHash>) -> MarkState<'a> {
    let mut state = MarkState::Unmarked;
    for (value, given) in current(history, |value| value.mark.upholds()) {
        match given.change(code) {
            Some(change) if !value.mark.upholds() => {
                if !matches!(state, MarkState::Holds(..)) {
                    state = MarkState::Lapsed(value, change);
                }
            }
            _ => state = MarkState::Holds(value, given.code.as_ref()),
        }
    }
    state
}

/// The severity that a person has given to `raw`, if that still counts.
pub fn grade(history: &[Given<Severity>], raw: &RawFinding) -> Option<Severity> {
    let is_no_lower = |severity: &Severity| *severity >= raw.said.severity;
    let mut newest_first = current(history, is_no_lower).into_iter().rev();
    let holding = newest_first
        .find(|(severity, given)| is_no_lower(severity) || given.change(Some(&raw.code)).is_none());
    holding.map(|(severity, _)| *severity)
}

/// The claims and lines of sources that a person has set aside.
pub struct SetAside<'a> {
    sources: Vec<(&'a RawFinding, Option<&'a CodeHash>)>,
    terms: BTreeSet<String>,
}

impl<'a> SetAside<'a> {
    /// Each source comes with the code that it was marked on, unless its mark has lapsed.
    pub fn new(sources: Vec<(&'a RawFinding, Option<&'a CodeHash>)>) -> Self {
        let terms = sources
            .iter()
            .flat_map(|(raw, _)| terms(&raw.said.words()).into_keys())
            .collect();
        Self { sources, terms }
    }

    /// Whether `raw`, which the person has not seen, says nothing that they have not judged.
    pub fn covers(&self, raw: &RawFinding) -> bool {
        let is_same_subject = |(marked, seen): &(&RawFinding, Option<&CodeHash>)| {
            let lines = marked.said.place.lines();
            let place = &raw.said.place;
            let is_within = lines.contains(&place.line_start) && lines.contains(&place.line_end);
            let has_seen_hunks = seen
                .is_some_and(|seen| raw.said.hunks.iter().all(|hunk| seen.hunks.contains(hunk)));
            marked.said.category == raw.said.category
                && marked.said.place.distance(place) == Some(0)
                && (is_within || has_seen_hunks)
        };
        self.sources.iter().any(is_same_subject) && self.has_claim_of(raw)
    }

    /// Two defects on one line share the names in that line, so it is the other words of the claim
    /// that must match.
    fn has_claim_of(&self, raw: &RawFinding) -> bool {
        if self
            .sources
            .iter()
            .any(|(marked, _)| marked.said.claim == raw.said.claim)
        {
            return true;
        }
        if self
            .sources
            .iter()
            .all(|(marked, _)| blame_different_names(&marked.said, &raw.said))
        {
            return false;
        }
        let ignored = terms(&format!("{GENERAL_WORDS} {}", raw.said.quote));
        let mut own = terms(&raw.said.claim);
        own.retain(|term, _| !ignored.contains_key(term));
        let known = own.keys().filter(|term| self.terms.contains(*term)).count();
        3 * known > 2 * own.len()
    }
}

/// Whether each claim names something in the quoted code that the other does not, as two injections
/// in one query do.
fn blame_different_names(one: &Observation, other: &Observation) -> bool {
    let code = terms(&format!("{} {}", one.quote, other.quote));
    let names_in = |claim: &str| -> BTreeSet<String> {
        terms(claim)
            .into_keys()
            .filter(|term| code.contains_key(term))
            .collect()
    };
    let names = names_in(&one.claim);
    let other_names = names_in(&other.claim);
    !names.is_subset(&other_names) && !other_names.is_subset(&names)
}
