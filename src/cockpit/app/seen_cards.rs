//! Keeps a mark off a finding that the user cannot have read.
//!
//! Keys can come in a burst, as over a slow connection, so that `n` and `x` arrive before the next
//! card is drawn. And a card can change under the user, when another reviewer's report is merged
//! into it. In both cases the mark key is refused once.
//!
//! A merged card can also be taller than the screen. It cannot be turned down until each of its
//! claims has been in a frame, or its page has been opened.

use std::collections::{HashMap, HashSet};

use crate::cockpit::state::State;
use crate::model::{Finding, FindingId, OtherReport, Severity};

/// How long after its claims or places have changed a card takes no mark, in milliseconds.
const READING_TIME: i64 = 1_500;

#[derive(Default)]
pub struct SeenCards {
    /// The findings that have been in a frame.
    drawn: HashSet<FindingId>,
    /// The further places and claims of each finding that have been in a frame.
    drawn_reports: HashMap<FindingId, Vec<OtherReport>>,
    selected: Option<SelectedCard>,
}

/// The selected finding, as it was in the last frame.
struct SelectedCard {
    id: FindingId,
    severity: Severity,
    claim: String,
    /// Its further places and claims.
    other_reports: Vec<OtherReport>,
    /// Until this time, the next mark key is refused.
    refuses_until: i64,
}

impl SelectedCard {
    /// Whether it shows a further place or claim that it did not show `before`.
    fn adds_to(&self, before: &Self) -> bool {
        let mut reports = self.other_reports.iter();
        reports.any(|report| !before.other_reports.contains(report))
    }
}

impl SeenCards {
    /// Notes what the next frame shows. `on_page` is the finding that has a page of its own.
    pub fn note_frame(&mut self, state: &State, on_page: Option<&FindingId>) {
        let panes = &state.panes;
        let selected = on_page.or(panes.findings.selected.as_ref());
        self.drawn.extend(panes.findings_in_diff().cloned());
        if on_page.is_some() || panes.is_selected_finding_visible(&state.model) {
            self.drawn
                .extend(selected.map(|id| state.model.current_id(id)));
        }

        for row in &panes.diff.visible {
            if let Some((id, report)) = row.ended_report() {
                self.note_report(id, report);
            }
        }

        let before = self.selected.take();
        let Some(finding) = selected.and_then(|id| state.model.review.findings.get(id)) else {
            return;
        };
        let mut card = SelectedCard {
            id: finding.id.clone(),
            severity: worst_reported_severity(finding),
            claim: finding.details().claim.clone(),
            other_reports: finding.other_reports(),
            refuses_until: i64::MIN,
        };
        // A finding without a card is shown in full in the findings pane.
        if on_page.is_some() || state.model.hunk_of(finding).is_none() {
            for report in &card.other_reports {
                self.note_report(&card.id, report);
            }
        }
        if let Some(before) = before
            && state.model.current_id(&before.id) == card.id
        {
            card.refuses_until = before.refuses_until;
            if card.severity > before.severity {
                card.refuses_until = i64::MAX;
            } else if card.claim != before.claim || card.adds_to(&before) {
                card.refuses_until = card.refuses_until.max(state.now + READING_TIME);
            }
        }
        self.selected = Some(card);
    }

    fn note_report(&mut self, id: &FindingId, report: &OtherReport) {
        let drawn = self.drawn_reports.entry(id.clone()).or_default();
        if !drawn.contains(report) {
            drawn.push(report.clone());
        }
    }

    /// Whether `finding` has a further place or claim that has never been on screen.
    pub fn has_unseen_report(&self, finding: &Finding) -> bool {
        let drawn = self.drawn_reports.get(&finding.id);
        let is_drawn = |report: &OtherReport| drawn.is_some_and(|drawn| drawn.contains(report));
        !finding.other_reports().iter().all(is_drawn)
    }

    /// Returns why the finding `id` must not be marked yet. The same key works the next time.
    pub fn refusal(&mut self, id: &FindingId, now: i64) -> Option<&'static str> {
        if !self.drawn.contains(id) {
            return Some(
                "That key came before this finding was on screen; press it again to mark it",
            );
        }
        let card = self.selected.as_mut().filter(|card| card.id == *id)?;
        if now < std::mem::replace(&mut card.refuses_until, i64::MIN) {
            return Some("A new report has changed this finding; read it, and press the key again");
        }
        None
    }
}

/// The user's own change of severity is left out, since it is no news to them.
fn worst_reported_severity(finding: &Finding) -> Severity {
    let severities = finding.sources.iter().map(|source| source.details.severity);
    severities.max().unwrap_or(finding.severity)
}
