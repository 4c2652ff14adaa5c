//! The review as the user has chosen to see it. Every pane reads this, and none of them changes it.

use std::collections::HashMap;
use std::sync::Arc;

use super::actions::Action;
use super::keymap::Keymap;
use super::theme::Theme;
use crate::config::Pack;
use crate::engine::FileText;
use crate::model::{
    Attachment, Context, Finding, FindingId, FindingState, History, HunkState, Mark, Rejection,
    Seat, Severity, Stats, Thread, Vote,
};
use crate::redact::Redacted;
use crate::report::{Filter, Status};
use crate::review::{Outcome, Review};

pub struct Model {
    pub review: Review,
    pub theme: Theme,
    pub keymap: Keymap,
    pub filter: Filter,
    /// Shows what the filter hides and what the check rejected.
    pub shows_all: bool,
    /// The new version of each file that was asked for, or none where it is not to be had.
    pub texts: HashMap<usize, Option<Arc<FileText>>>,
    /// None until it has been gathered.
    pub context: Option<Arc<Redacted<Context>>>,
    pub packs: Vec<Arc<Pack>>,
    pub stats: Option<Box<Stats>>,
    pub is_stored: bool,
    /// None until there is a run.
    pub outcome: Option<Outcome>,
    /// Whether the change has a newer revision.
    pub is_superseded: bool,
    /// The findings pane: worst first, and rejected ones last.
    pub listed: Vec<FindingId>,
}

/// What an id in the findings pane stands for.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Finding(&'a Finding),
    Rejected(&'a Rejection),
}

/// A refuted critical holds up the decision until it is marked, so it is never out of sight.
fn is_set_aside(finding: &Finding) -> bool {
    finding.state() != FindingState::Open && !finding.is_weakened_critical
}

impl Model {
    pub fn new(keymap: Keymap, theme: Theme, filter: Filter) -> Self {
        let (review, texts, listed, context, packs, is_stored) = Default::default();
        Self {
            context,
            packs,
            is_stored,
            review,
            theme,
            keymap,
            filter,
            shows_all: false,
            texts,
            stats: None,
            outcome: None,
            is_superseded: false,
            listed,
        }
    }

    pub fn refresh(&mut self) {
        let findings = self
            .review
            .findings
            .ranked()
            .into_iter()
            .filter(|finding| self.shows(finding))
            .map(|finding| &finding.id);
        // A rejected critical holds up the decision until it is marked, so it is never out of
        // sight.
        let rejected = self
            .review
            .findings
            .rejected
            .iter()
            .filter(|it| self.shows_all || it.fault.severity == Severity::Critical);
        self.listed = findings
            .chain(rejected.map(|rejection| &rejection.id))
            .cloned()
            .collect();
        self.outcome = self.review.run.as_ref().map(|_| self.review.outcome());
    }

    pub fn shows(&self, finding: &Finding) -> bool {
        let is_asked_for = self.filter.only_changes && finding.fixed.is_some();
        let is_put_away = is_set_aside(finding)
            && !is_asked_for
            && !self.filter.statuses.contains(&Status::of(finding));
        self.shows_all || self.filter.admits(finding) && !is_put_away
    }

    /// The positions in the list of the findings that wait for a verdict. Of the rejected, only a
    /// critical does.
    pub fn open(&self) -> Vec<usize> {
        let waits = |id| match self.entry(id) {
            Some(Entry::Rejected(rejection)) if rejection.fault.severity < Severity::Critical => {
                false
            }
            Some(Entry::Finding(finding)) if is_set_aside(finding) => false,
            Some(Entry::Finding(finding)) if self.is_overdue(finding) => true,
            _ => self.mark(id).is_none(),
        };
        self.listed
            .iter()
            .enumerate()
            .filter(|(_, id)| waits(id))
            .map(|(at, _)| at)
            .collect()
    }

    /// Whether it was accepted on an earlier revision, and an edit has missed it.
    fn is_overdue(&self, finding: &Finding) -> bool {
        let mut marked = finding
            .sources
            .iter()
            .filter_map(|source| self.review.said.marked_by.get(&source.id));
        finding.history == History::Unaddressed
            && finding.mark == Some(Mark::Accept)
            && marked.all(|signature| signature.at < self.review.started_at)
    }

    /// With the key that confirms a lapsed mark.
    pub fn why_reopened(&self, finding: &Finding) -> Option<String> {
        let why = finding.reopened.as_ref()?;
        let Some(lapsed) = &finding.lapsed_mark else {
            return Some(format!("Reopened: {why}"));
        };
        let action = if lapsed.mark == Mark::Dismiss {
            Action::Dismiss
        } else {
            Action::FalsePositive
        };
        Some(format!(
            "Reopened: {why}. {} confirms that mark.",
            self.keymap.label(action)
        ))
    }

    /// How many findings the pane leaves out.
    pub fn hidden(&self) -> usize {
        self.review.findings.all().len() + self.review.findings.rejected.len() - self.listed.len()
    }

    pub fn entry(&self, id: &FindingId) -> Option<Entry<'_>> {
        let rejected = || {
            self.review
                .findings
                .rejected
                .iter()
                .find(|rejection| rejection.id == *id)
                .map(|it| Entry::Rejected(it))
        };
        self.review
            .findings
            .get(id)
            .map(Entry::Finding)
            .or_else(rejected)
    }

    pub fn mark(&self, id: &FindingId) -> Option<Mark> {
        self.review.findings.get(id).map_or_else(
            || self.review.mark_of(id).map(|given| given.mark),
            |finding| finding.mark,
        )
    }

    /// The shown findings whose card is in this hunk, worst first.
    pub fn cards(&self, hunk: usize) -> Vec<&Finding> {
        let findings = self.review.findings.on(self.review.index.hunk(hunk).id);
        let mut cards: Vec<_> = findings
            .filter(|finding| self.shows(finding) && self.home(finding) == Some(hunk))
            .collect();
        cards.sort_by(|a, b| a.rank(b));
        cards
    }

    /// The threads on a file, each with its number and the hunk that has its line. A bot's is its
    /// finding's card, unless it has been answered.
    pub fn threads(&self, file: usize) -> impl Iterator<Item = (usize, &Thread, Option<usize>)> {
        let index = &self.review.index;
        let threads = self
            .review
            .info
            .pull
            .iter()
            .flat_map(|pull| pull.threads.iter().enumerate());
        threads
            .filter(move |(_, thread)| thread.place.path == index.files()[file].path)
            .filter_map(move |(number, thread)| {
                let has_line = |hunk: &usize| {
                    index
                        .hunk(*hunk)
                        .range(thread.place.side)
                        .contains(&thread.place.line_end)
                };
                let hunk = index
                    .of_file(file)
                    .find(has_line)
                    .filter(|_| thread.attachment == Attachment::Lines);
                let has_joined = thread.joins
                    && hunk.is_some()
                    && self.review.roster.seats.iter().any(Seat::is_bot);
                (!has_joined || thread.posts.len() > 1).then_some((number, thread, hunk))
            })
    }

    pub fn thread(&self, number: usize) -> Option<&Thread> {
        self.review.info.pull.as_ref()?.threads.get(number)
    }

    /// The hunk that holds a finding's card.
    pub fn home(&self, finding: &Finding) -> Option<usize> {
        self.review.index.number(*finding.said().hunks.last()?)
    }

    /// None for a hunk that voters do not get, and while there is no run.
    pub fn state(&self, hunk: usize) -> Option<HunkState> {
        (self.review.run.is_some() && self.review.is_reviewable(hunk))
            .then(|| self.review.heat(hunk).state())
    }

    /// The state of a hunk, unless the only reason why it is unreviewed is that reviewers are still
    /// at it.
    pub fn settled_state(&self, hunk: usize) -> Option<HunkState> {
        self.state(hunk).filter(|state| {
            *state != HunkState::Unreviewed || self.review.heat(hunk).count(Vote::Pending) == 0
        })
    }

    /// Whether a hunk belongs in the triage queue.
    pub fn needs_me(&self, hunk: usize) -> bool {
        self.review.heat(hunk).escalated
            || self
                .review
                .findings
                .on(self.review.index.hunk(hunk).id)
                .any(|finding| finding.is_weakened_critical)
            || self.settled_state(hunk) == Some(HunkState::Unreviewed) && !self.review.is_seen(hunk)
    }

    /// The triage queue, worst first.
    pub fn queue(&self) -> Vec<usize> {
        let mut hunks: Vec<usize> = self
            .review
            .index
            .all()
            .filter(|hunk| self.needs_me(*hunk))
            .collect();
        hunks.sort_by_cached_key(|hunk| {
            let open = self
                .review
                .findings
                .on(self.review.index.hunk(*hunk).id)
                .filter(|it| it.is_standing() && it.mark.is_none());
            std::cmp::Reverse(
                open.map(|finding| (finding.severity, (finding.confidence * 1000.0) as u32))
                    .max(),
            )
        });
        hunks
    }
}
