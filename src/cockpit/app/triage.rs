//! What needs the user next: the open findings, and the triage queue.

use super::{App, Pane};
use crate::cockpit::actions::Action;
use crate::cockpit::diff::{Block, Item, Position, Spot};
use crate::cockpit::overlay::{Overlay, Page, Topic};
use crate::model::{Finding, FindingId, count};

impl App {
    /// The findings that wait for a verdict, as positions in the list. In triage, those in the
    /// queue come first.
    fn open_findings(&self) -> Vec<usize> {
        let is_in_view = |id| {
            let home = self
                .model
                .review
                .findings
                .get(id)
                .and_then(|finding| self.model.home(finding));
            self.diff
                .outline
                .queue
                .as_ref()
                .is_none_or(|queue| home.is_some_and(|hunk| queue.contains(&hunk)))
        };
        let (near, far): (Vec<usize>, _) = self
            .model
            .open()
            .into_iter()
            .partition(|at| is_in_view(&self.model.listed[*at]));
        if near.is_empty() { far } else { near }
    }

    pub(super) fn go_to_open_finding(&mut self, forward: bool) {
        let reached = self.journey.reached.as_ref().map(|id| {
            self.model
                .review
                .findings
                .get(id)
                .map_or(id, |merged| &merged.id)
        });
        let (open, from) = (
            self.open_findings(),
            reached.and_then(|id| self.model.listed.iter().position(|own| own == id)),
        );
        let next = match forward {
            true => open
                .iter()
                .find(|at| from.is_none_or(|from| **at > from))
                .or(open.first()),
            false => open
                .iter()
                .rfind(|at| from.is_none_or(|from| **at < from))
                .or(open.last()),
        };
        match next {
            Some(at) => self.go_to_finding(&self.model.listed[*at].clone()),
            None if self.model.review.roster.is_working() => {
                self.say("No open finding yet; reviewers are still at work")
            }
            None => self.say(self.none_left()),
        }
    }

    fn nothing_reviewed(&self) -> String {
        format!(
            "Nothing has been reviewed; {} starts the panel",
            self.model.keymap.label(Action::Rerun)
        )
    }

    pub(super) fn none_left(&self) -> String {
        let waits = |finding: &&Finding| {
            finding.is_standing() && finding.mark.is_none() && !self.model.shows(finding)
        };
        match self.model.review.findings.all().filter(waits).count() {
            0 if self.model.review.run.is_none() => self.nothing_reviewed(),
            0 => "No open finding is left".into(),
            hidden => format!("The filter hides {}", count(hidden, "open finding")),
        }
    }

    pub(super) fn go_to_finding(&mut self, id: &FindingId) {
        let finding = self.model.review.findings.get(id);
        let id = finding.map_or(id, |finding| &finding.id).clone();
        let home = finding.and_then(|finding| self.model.home(finding));
        home.into_iter().for_each(|hunk| {
            self.diff
                .go_to(&self.model, hunk, &Spot::Card(Item::Finding(id.clone())))
        });
        match self.finding_page() {
            Some(at) => self.overlays[at] = Overlay::Page(Page::new(Topic::Finding(id.clone()))),
            // A rejected finding has no card, so it is shown in full.
            None if home.is_none() && self.focus != Pane::Findings => {
                self.show(Topic::Finding(id.clone()))
            }
            None => {}
        }
        (self.selected, self.journey.reached) = (Some(id.clone()), Some(id));
    }

    /// The position among the overlays of a finding that is shown in full.
    pub(super) fn finding_page(&self) -> Option<usize> {
        self.overlays.iter().position(|overlay| {
            matches!(
                overlay,
                Overlay::Page(Page {
                    topic: Topic::Finding(_),
                    ..
                })
            )
        })
    }

    /// Goes to what needs the user next. Returns whether there is anything.
    pub(super) fn move_on(&mut self) -> bool {
        if !self
            .overlays
            .iter()
            .all(|overlay| matches!(overlay, Overlay::Page(_)))
        {
            return false;
        }
        let Some(queue) = &self.diff.outline.queue else {
            let has_more = !self.open_findings().is_empty();
            has_more.then(|| self.go_to_open_finding(true));
            return has_more;
        };
        let from = queue
            .iter()
            .position(|hunk| Some(*hunk) == self.diff.hunk())
            .unwrap_or(0);
        let next = queue[from..]
            .iter()
            .chain(&queue[..from])
            .copied()
            .find(|hunk| self.model.needs_me(*hunk));
        let open = |hunk| {
            self.model
                .review
                .findings
                .on(self.model.review.index.hunk(hunk).id)
                .filter(|it| (it.is_standing() || it.is_weakened_critical) && it.mark.is_none())
        };
        if let Some(finding) = next.and_then(|hunk| open(hunk).min_by(|a, b| a.rank(b))) {
            let (id, is_filtered) = (finding.id.clone(), !self.model.shows(finding));
            // The queue has no end unless what holds a hunk in it can be seen.
            if is_filtered {
                self.model.shows_all = true;
                self.refilter();
            }
            self.go_to_finding(&id);
            return true;
        }
        // A question or a receipt may be waiting underneath.
        self.finding_page()
            .into_iter()
            .for_each(|at| drop(self.overlays.remove(at)));
        match next.and_then(|hunk| self.diff.outline.position(Block::Hunk(hunk))) {
            Some(block) => self.diff.go_to_block(&self.model, block),
            None => self.diff.go_to_end(&self.model),
        }
        self.selected = None;
        next.is_some()
    }

    pub(super) fn toggle_triage(&mut self) {
        if self.model.review.run.is_none() {
            return self.say(self.nothing_reviewed());
        }
        let queue = self
            .diff
            .outline
            .queue
            .is_none()
            .then(|| self.model.queue());
        self.diff
            .rearrange(&self.model, |pane| pane.outline.queue = queue);
        if self.diff.outline.queue.is_some() {
            (self.focus, self.search) = (Pane::Diff, None);
            self.diff.put(&self.model, Position::default(), 0);
            self.move_on();
        }
    }

    /// Hunks that come to need the user join the queue at its end.
    pub(super) fn extend_queue(&mut self) {
        let Some(queue) = &self.diff.outline.queue else {
            return;
        };
        let known: std::collections::HashSet<_> = queue.iter().collect();
        let new: Vec<usize> = self
            .model
            .queue()
            .into_iter()
            .filter(|hunk| !known.contains(hunk))
            .collect();
        if !new.is_empty() {
            self.diff.rearrange(&self.model, |pane| {
                pane.outline.queue.get_or_insert_default().extend(new)
            });
        }
    }

    pub(super) fn refilter(&mut self) {
        self.model.refresh();
        self.diff.refresh(&self.model, |_| true);
        self.selected = self
            .selected
            .clone()
            .filter(|_| self.place_in_list().is_some());
    }
}
