//! Decides which of the marks and severities that people have given still count.
//!
//! An annotation in favour of the code (a dismissal, a false-positive mark, a lower severity)
//! covers one claim about the exact code that the person saw. An accept applies wherever its
//! finding goes. One finding can be in several revisions and branches at once, so all its marks are
//! kept, and the current code decides which of them applies.

use std::collections::BTreeSet;

use crate::model::{CodeChange, CodeHash, FindingDetails, Mark, RawFinding, Severity, claim_key};
use crate::review::terms::count_terms;

/// Words that reviewers use of any defect, and that therefore do not tell one defect from another.
const GENERIC_WORDS: &str = "\
    allows always becomes big bug causes check checked code ends error even exceeds fails gets \
    gives go goes handled incorrect invalid issue just lacks large leads lets makes missing never \
    now possible possibly potential potentially problem produces results returns small too \
    unchecked uses validated value very without wrong yields";

/// One mark or severity that a person gave to one source.
#[derive(Clone, Debug)]
pub struct HistoryEntry<T> {
    pub seq: i64,
    /// `None` removes what was given before.
    pub value: Option<T>,
    /// The code that the person saw. An invalid record has none.
    pub code: Option<CodeHash>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GivenMark {
    pub mark: Mark,
    pub reason: Option<String>,
}

pub enum MarkState<'a> {
    Unmarked,
    /// The mark counts. It comes with the code that the person saw.
    Holds(&'a GivenMark, Option<&'a CodeHash>),
    /// The mark no longer counts, because the code has changed in this way.
    Lapsed(&'a GivenMark, CodeChange),
}

impl<'a> MarkState<'a> {
    /// The code that the person saw, if their mark still holds.
    pub fn seen_code(&self) -> Option<&'a CodeHash> {
        match self {
            Self::Holds(_, seen) => *seen,
            Self::Lapsed(..) | Self::Unmarked => None,
        }
    }
}

impl<T> HistoryEntry<T> {
    /// How `code` differs from what the person saw. Returns `None` if it is the same.
    fn code_change(&self, code: Option<&CodeHash>) -> Option<CodeChange> {
        match (code, &self.code) {
            (Some(current), Some(seen)) => current.change_since(seen),
            (Some(_), None) => Some(CodeChange::Lines),
            (None, _) => None,
        }
    }
}

/// What is left of `history` once each entry has replaced the earlier ones on the same code.
///
/// A removal also drops each value that `holds_on_any_code`, since that was shown on this code too.
fn entries_in_force<T>(
    history: &[HistoryEntry<T>],
    holds_on_any_code: impl Fn(&T) -> bool,
) -> Vec<(&T, &HistoryEntry<T>)> {
    let mut kept: Vec<(&T, &HistoryEntry<T>)> = Vec::new();
    for entry in history {
        kept.retain(|(_, earlier)| earlier.code_change(entry.code.as_ref()).is_some());
        match &entry.value {
            Some(value) => kept.push((value, entry)),
            None => kept.retain(|(value, _)| !holds_on_any_code(value)),
        }
    }
    kept
}

/// The mark of a source that is now about `code`. Its `history` is oldest first.
pub fn mark_state<'a>(
    history: &'a [HistoryEntry<GivenMark>],
    code: Option<&CodeHash>,
) -> MarkState<'a> {
    let mut state = MarkState::Unmarked;
    for (given, entry) in entries_in_force(history, |given| given.mark.is_acceptance()) {
        match entry.code_change(code) {
            Some(change) if !given.mark.is_acceptance() => {
                if !matches!(state, MarkState::Holds(..)) {
                    state = MarkState::Lapsed(given, change);
                }
            }
            _ => state = MarkState::Holds(given, entry.code.as_ref()),
        }
    }
    state
}

/// The severity that a person has given to `raw`, if that still counts.
pub fn severity_override(history: &[HistoryEntry<Severity>], raw: &RawFinding) -> Option<Severity> {
    let is_not_lowered = |severity: &Severity| *severity >= raw.details.severity;
    for (severity, entry) in entries_in_force(history, is_not_lowered).into_iter().rev() {
        if is_not_lowered(severity) || entry.code_change(Some(&raw.code_hash)).is_none() {
            return Some(*severity);
        }
    }
    None
}

/// Sources that a person has given the same mark. They decide whether that mark also covers a
/// source that the person has not seen.
#[derive(Default)]
pub struct MarkedSources<'a> {
    sources: Vec<(&'a RawFinding, Option<&'a CodeHash>)>,
    /// The terms of all their claims and evidence.
    terms: BTreeSet<String>,
}

impl<'a> MarkedSources<'a> {
    /// Adds a source, with the code that it was marked on unless its mark has lapsed.
    pub fn add(&mut self, raw: &'a RawFinding, seen: Option<&'a CodeHash>) {
        self.terms
            .extend(count_terms(&raw.details.claim_and_evidence()).into_keys());
        self.sources.push((raw, seen));
    }

    /// Whether one of the marked sources is at the place of `raw`.
    pub fn has_place_of(&self, raw: &RawFinding) -> bool {
        let mut sources = self.sources.iter();
        sources.any(|(marked, _)| marked.details.is_at_same_place(&raw.details))
    }

    /// Whether the mark also covers `raw`, a source that the person has not seen. It does if `raw`
    /// makes the same claim about the same code.
    pub fn covers(&self, raw: &RawFinding) -> bool {
        let unseen = &raw.details;
        let mut sources = self.sources.iter();
        sources.any(|(marked, seen)| is_about_same_code(&marked.details, *seen, unseen))
            && self.has_claim_of(unseen)
    }

    /// Whether a marked source makes the same claim as `unseen`. Two defects on one line share the
    /// names in that line, so only the other words of the claim are compared.
    fn has_claim_of(&self, unseen: &FindingDetails) -> bool {
        let marked = || self.sources.iter().map(|(raw, _)| &raw.details);
        if marked().any(|marked| claim_key(&marked.claim) == claim_key(&unseen.claim)) {
            return true;
        }
        if marked().all(|marked| blame_different_names(marked, unseen)) {
            return false;
        }
        let ignored = count_terms(&format!("{GENERIC_WORDS} {}", unseen.quote));
        let mut terms = count_terms(&unseen.claim);
        terms.retain(|term, _| !ignored.contains_key(term));
        let known = terms
            .keys()
            .filter(|term| self.terms.contains(*term))
            .count();
        // More than two thirds of its terms must be known.
        3 * known > 2 * terms.len()
    }
}

/// Whether `unseen` has the category of `marked`, overlaps it, and cites only code that the person
/// saw when they marked it.
fn is_about_same_code(
    marked: &FindingDetails,
    seen: Option<&CodeHash>,
    unseen: &FindingDetails,
) -> bool {
    let lines = marked.place.lines();
    let place = &unseen.place;
    let is_within = lines.contains(&place.line_start) && lines.contains(&place.line_end);
    let has_seen_hunks =
        seen.is_some_and(|seen| unseen.hunks.iter().all(|hunk| seen.hunks.contains(hunk)));
    marked.category == unseen.category
        && marked.place.distance(place) == Some(0)
        && (is_within || has_seen_hunks)
}

/// Whether each claim names something in the quoted code that the other does not, as two injections
/// in one query do.
fn blame_different_names(one: &FindingDetails, other: &FindingDetails) -> bool {
    let code = count_terms(&format!("{} {}", one.quote, other.quote));
    let names_in = |claim: &str| -> BTreeSet<String> {
        let terms = count_terms(claim).into_keys();
        terms.filter(|term| code.contains_key(term)).collect()
    };
    let names = names_in(&one.claim);
    let other_names = names_in(&other.claim);
    !names.is_subset(&other_names) && !other_names.is_subset(&names)
}
