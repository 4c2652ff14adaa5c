//! The review as the user has chosen to see it. Every pane reads this, and none of them changes it.

mod fix;
mod history;
mod order;
mod proof;
mod queue;
mod shown;
mod threads;
mod totals;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use history::{HistoryDiff, KnownHistory, OpenDiff, Wanted};
pub use proof::ProofState;
pub use queue::QueueItem;
pub use shown::Shown;
pub use threads::{PlacedThread, ThreadLocation};
pub use totals::{ChapterTotals, HeatLevel};

use self::fix::FixView;
use self::order::ReadingOrder;
use self::queue::{Acknowledged, Queue};
use self::totals::Totals;
use super::actions::Action;
use super::keymap::Keymap;
use super::theme::Theme;
use crate::engine::{FileText, HistoryPart};
use crate::model::{
    Context, Finding, FindingId, FindingState, History, HunkState, InvalidFinding, Mark, Place,
    ReviewerName, Severity, Stats, Vote,
};
use crate::redact::Redacted;
use crate::report::{Filter, Status};
use crate::review::{Outcome, Review};

pub struct ViewModel {
    pub review: Review,
    pub theme: Theme,
    pub keymap: Keymap,
    pub filter: Filter,
    /// Whether to show filtered and rejected findings too.
    pub shows_all: bool,
    /// The entries of the findings pane: worst first, and rejected ones last.
    pub listed: Vec<FindingId>,
    pub order: ReadingOrder,
    pub totals: Totals,
    pub queue: Queue,
    pub history: KnownHistory,
    pub fix: FixView,
    /// The part of the history that the panes show in place of the whole change. See [`Shown`].
    pub open_diff: Option<OpenDiff>,
    pub acknowledged: Acknowledged,
    /// Text such as "3 open · 2 marked · 1 hidden".
    pub finding_counts: String,
    /// The number of refreshes so far. What is derived from the model is stale once it differs.
    pub generation: u64,
    /// A name for each hunk of the files that were asked for. A list is empty until it arrives.
    pub hunk_names: HashMap<usize, Vec<String>>,
    /// Whether a model's summary may arrive, so that the overview must keep room for it.
    pub expects_summary: bool,
    /// `None` until there is a run.
    pub outcome: Option<Outcome>,
    /// The new version of each file that was asked for, or `None` where it cannot be read.
    pub texts: HashMap<usize, Option<Arc<FileText>>>,
    /// `None` until it has been gathered.
    pub context: Option<Arc<Redacted<Context>>>,
    pub stats: Option<Box<Stats>>,
    pub activity: HashMap<ReviewerName, Activity>,
    /// Whether the run is reopened or played, so that no other can be started in its place.
    pub is_stored: bool,
    /// Whether the engine has yet to say what it will do.
    pub is_starting: bool,
    /// Whether the change has a newer revision.
    pub is_superseded: bool,
    has_all_files: bool,
}

/// What a running reviewer is doing, and when it last produced output.
#[derive(Default)]
pub struct Activity {
    pub description: String,
    pub last_seen: i64,
}

/// What an id in the findings pane stands for.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Finding(&'a Finding),
    Rejected(&'a InvalidFinding),
}

/// A refuted critical holds up the decision until it is marked, so it is never set aside.
fn is_set_aside(finding: &Finding) -> bool {
    finding.state() != FindingState::Open && !finding.is_weakened_critical
}

impl ViewModel {
    pub fn new(keymap: Keymap, theme: Theme, filter: Filter) -> Self {
        Self {
            review: Review::default(),
            theme,
            keymap,
            filter,
            shows_all: false,
            listed: Vec::new(),
            order: ReadingOrder::default(),
            totals: Totals::default(),
            queue: Queue::default(),
            history: KnownHistory::default(),
            fix: FixView::default(),
            open_diff: None,
            acknowledged: Acknowledged::default(),
            finding_counts: String::new(),
            generation: 0,
            hunk_names: HashMap::new(),
            expects_summary: false,
            outcome: None,
            texts: HashMap::new(),
            context: None,
            stats: None,
            activity: HashMap::new(),
            is_stored: false,
            is_starting: true,
            is_superseded: false,
            has_all_files: false,
        }
    }

    /// Recomputes all that is derived, after the review or the filter has changed.
    pub fn refresh(&mut self) {
        self.order
            .extend(self.review.index.files(), self.is_loaded());
        let mut listed = Vec::new();
        for finding in self.review.findings.ranked() {
            if self.shows(finding) {
                listed.push(finding.id.clone());
            }
        }
        for rejection in &self.review.findings.rejected {
            // A rejected critical holds up the decision until it is marked, so it is never hidden.
            if self.shows_all || rejection.error.severity == Severity::Critical {
                listed.push(rejection.id.clone());
            }
        }
        self.listed = listed;
        self.outcome = if self.review.run.is_some() {
            Some(self.review.outcome())
        } else {
            None
        };
        self.totals = Totals::of(self.whole());
        self.fix.follow(self.review.fixes.latest());
        self.refresh_open_diff();
        self.queue = Queue::of(self);
        self.finding_counts = self.count_findings();
        self.generation += 1;
    }

    /// Whether every file has arrived.
    pub fn is_loaded(&self) -> bool {
        self.has_all_files
    }

    pub fn finish_loading(&mut self) {
        self.has_all_files = true;
    }

    /// Whether reviewers are at work, or about to start.
    pub fn is_reviewing(&self) -> bool {
        self.is_starting || self.review.panel.is_working()
    }

    /// Whether there is a run, or may soon be one.
    pub fn expects_findings(&self) -> bool {
        self.is_starting || self.review.run.is_some()
    }

    /// The whole new version of a shown file, if it has been read.
    pub fn text(&self, file: usize) -> Option<&Arc<FileText>> {
        self.texts.get(&self.shown().key_of(file))?.as_ref()
    }

    pub fn shows(&self, finding: &Finding) -> bool {
        if self.shows_all {
            return true;
        }
        let shows_fixes = self.filter.only_changes
            || (finding.differs_from_baseline
                && matches!(self.shown_part(), Some(HistoryPart::Revisions { .. })));
        let is_asked_for = (shows_fixes && finding.is_fixed())
            || self.filter.statuses.contains(&Status::of(finding));
        self.filter.matches(finding) && (is_asked_for || !is_set_aside(finding))
    }

    /// The id that a finding has now. It is the id of its earliest source, which a merge can
    /// change.
    pub fn current_id(&self, id: &FindingId) -> FindingId {
        self.review
            .findings
            .get(id)
            .map_or(id, |finding| &finding.id)
            .clone()
    }

    pub fn list_index(&self, id: &FindingId) -> Option<usize> {
        self.listed.iter().position(|listed| listed == id)
    }

    pub fn needs_mark(&self, entry: Entry) -> bool {
        match entry {
            Entry::Rejected(rejection) => {
                rejection.error.severity == Severity::Critical && self.mark(&rejection.id).is_none()
            }
            Entry::Finding(finding) => {
                !is_set_aside(finding) && (finding.mark.is_none() || self.is_overdue(finding))
            }
        }
    }

    /// Whether it was accepted on an earlier revision, and the edits since have not fixed it.
    fn is_overdue(&self, finding: &Finding) -> bool {
        let marked_by = &self.review.annotations.marked_by;
        let mut signatures = finding
            .sources
            .iter()
            .filter_map(|source| marked_by.get(&source.id));
        finding.history == History::Unaddressed
            && finding.mark == Some(Mark::Accept)
            && signatures.all(|signature| signature.at < self.review.started_at)
    }

    /// Why a finding is open again, with the key that confirms its earlier mark.
    pub fn why_reopened(&self, finding: &Finding) -> Option<String> {
        let reason = finding.reopen_reason.as_ref()?;
        let Some(lapsed) = &finding.lapsed_mark else {
            return Some(format!("Reopened: {reason}"));
        };
        let action = if lapsed.mark == Mark::Dismiss {
            Action::Dismiss
        } else {
            Action::FalsePositive
        };
        let key = self.keymap.label(action);
        Some(format!("Reopened: {reason}. {key} confirms that mark."))
    }

    /// Whether a fix would have anything to work on.
    pub fn has_accepted_findings(&self) -> bool {
        let mut unfixed = self
            .review
            .findings
            .all()
            .filter(|finding| !finding.is_fixed());
        unfixed.any(|finding| finding.mark.is_some_and(Mark::is_acceptance))
    }

    /// How many findings the list leaves out.
    pub fn hidden_count(&self) -> usize {
        self.review.findings.all().len() + self.review.findings.rejected.len() - self.listed.len()
    }

    fn count_findings(&self) -> String {
        let findings = &self.review.findings;
        let mut open = 0;
        let mut fixed = 0;
        let mut marked = 0;
        let mut set_aside = 0;
        for id in &self.listed {
            if self.entry(id).is_some_and(|entry| self.needs_mark(entry)) {
                open += 1;
            } else if findings.get(id).is_some_and(|finding| finding.is_fixed()) {
                fixed += 1;
            } else if self.mark(id).is_some() {
                marked += 1;
            } else {
                set_aside += 1;
            }
        }
        let mut muted = 0;
        let mut hidden = self.hidden_count();
        for finding in findings.all().filter(|finding| !self.shows(finding)) {
            if finding.is_fixed() {
                fixed += 1;
                hidden -= 1;
            } else if finding.mute_reason.is_some() {
                muted += 1;
                hidden -= 1;
            }
        }

        let counts = [
            (open, "open"),
            (marked, "marked"),
            (fixed, "fixed"),
            (set_aside, "set aside"),
            (muted, "muted"),
            (hidden, "hidden"),
        ];
        let mut parts = Vec::new();
        for (count, label) in counts {
            if count > 0 {
                parts.push(format!("{count} {label}"));
            }
        }
        parts.join(" · ")
    }

    pub fn entry(&self, id: &FindingId) -> Option<Entry<'_>> {
        let findings = &self.review.findings;
        if let Some(finding) = findings.get(id) {
            return Some(Entry::Finding(finding));
        }
        let rejection = findings
            .rejected
            .iter()
            .find(|rejection| rejection.id == *id)?;
        Some(Entry::Rejected(rejection))
    }

    /// The mark on a finding or on a rejected report.
    pub fn mark(&self, id: &FindingId) -> Option<Mark> {
        match self.review.findings.get(id) {
            Some(finding) => finding.mark,
            None => self.review.mark_of(id).map(|given| given.mark),
        }
    }

    /// The hunk that a finding is shown in: the last one that it cites.
    pub fn hunk_of(&self, finding: &Finding) -> Option<usize> {
        self.review.index.number(*finding.details().hunks.last()?)
    }

    /// The lines in `hunk` that the sources of a finding cite.
    pub fn places_in<'a>(
        &self,
        finding: &'a Finding,
        hunk: usize,
    ) -> impl Iterator<Item = &'a Place> + use<'a> {
        let id = self.review.index.hunk(hunk).id;
        let reports = finding.sources.iter().map(|source| &source.details);
        reports
            .filter(move |report| report.hunks.contains(&id))
            .map(|report| &report.place)
    }

    /// Every finding that cites `hunk`.
    pub fn findings_on(&self, hunk: usize) -> impl Iterator<Item = &Finding> {
        self.review
            .findings
            .on_hunk(self.review.index.hunk(hunk).id)
    }

    /// Returns `None` for a hunk that is not sent to voters, and while there is no run.
    pub fn hunk_state(&self, hunk: usize) -> Option<HunkState> {
        if self.review.run.is_none() || !self.review.is_reviewable(hunk) {
            return None;
        }
        Some(self.review.heat(hunk).state())
    }

    /// Like [`Self::hunk_state`], but `None` too if the hunk is unreviewed only because reviewers
    /// are still working on it.
    pub fn known_hunk_state(&self, hunk: usize) -> Option<HunkState> {
        let state = self.hunk_state(hunk)?;
        if state == HunkState::Unreviewed && self.review.heat(hunk).count(Vote::Pending) > 0 {
            return None;
        }
        Some(state)
    }

    /// Whether a file is part of a run, but no reviewer can read it, or it is left unread.
    pub fn is_unreadable(&self, file: usize) -> bool {
        let review = &self.review;
        let file = &review.index.files()[file];
        let is_hole = file.unreadable.is_some() && review.info.exclusion_reason(file).is_none();
        review.run.is_some() && (is_hole || review.info.is_unread(file))
    }

    /// The name of the function or heading that a shown hunk is in, once it is known.
    pub fn hunk_name(&self, hunk: usize) -> Option<&str> {
        let shown = self.shown();
        let file = shown.index.file_number(hunk);
        let offset = hunk - shown.index.of_file(file).start;
        Some(self.hunk_names.get(&shown.key_of(file))?.get(offset)?)
    }

    /// Whether a hunk has a serious finding that waits for a mark.
    pub fn has_finding_to_mark(&self, hunk: usize) -> bool {
        self.findings_on(hunk).any(|finding| {
            let is_serious = finding.severity.is_serious() || finding.is_weakened_critical;
            is_serious && self.needs_mark(Entry::Finding(finding))
        })
    }

    /// The hunks that hold the items of the queue, in its order.
    pub fn triage_hunks(&self) -> Vec<usize> {
        let mut hunks = Vec::new();
        let mut added = HashSet::new();
        for item in self.queue.needed() {
            let hunk = match item {
                QueueItem::Finding(id) => self
                    .review
                    .findings
                    .get(id)
                    .and_then(|finding| self.hunk_of(finding)),
                QueueItem::UnreadHunk(hunk) => Some(*hunk),
                QueueItem::Thread(key) => self.hunk_of_thread(*key),
                QueueItem::Holes => None,
            };
            if let Some(hunk) = hunk
                && added.insert(hunk)
            {
                hunks.push(hunk);
            }
        }
        hunks
    }
}
