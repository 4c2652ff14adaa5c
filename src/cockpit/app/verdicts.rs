//! Verdicts, seen marks and undo. Nothing is confirmed on screen before it is on disk.

use super::App;
use super::writing::Draft;
use crate::cockpit::actions::Action;
use crate::cockpit::diff::{Block, Item};
use crate::cockpit::overlay::{Overlay, Page, Topic};
use crate::engine::{Command, Rewrite};
use crate::model::{Annotation, CommentId, Finding, FindingId, Mark, Severity, UserError, count};

/// Where the user has been, and what they have done.
#[derive(Default)]
pub struct Journey {
    /// The finding that `n` goes on from.
    pub reached: Option<FindingId>,
    /// The text that has last been put back because it could not be stored.
    pub rescued: Option<String>,
    undo: Vec<Undo>,
    pub last_mark: Option<(Vec<FindingId>, Mark)>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Undo {
    /// In place of all else, for a suggestion that was applied.
    pub rewrite: Option<Rewrite>,
    pub what: String,
    pub annotations: Vec<Annotation>,
    pub finding: Option<FindingId>,
}

/// What follows once a write is confirmed.
pub enum Pending {
    Say(String),
    /// Says it, and moves on from that finding.
    Marked(String, FindingId),
    /// Moves on from that block.
    Seen(Option<Block>),
    /// Takes the user to its finding.
    Undone(Box<Undo>),
    Text(Box<Draft>, String),
}

impl App {
    pub(super) fn store(
        &mut self,
        annotations: Vec<Annotation>,
        undo: Option<Undo>,
        then: Pending,
    ) {
        self.journey.undo.extend(undo.clone());
        self.pending.push_back((then, undo));
        self.command(Command::Annotate(annotations));
    }

    pub(super) fn remember(&mut self, undo: Undo) {
        self.journey.undo.push(undo);
    }

    pub(super) fn take_confirmation(&mut self, result: Result<(), UserError>) {
        self.arrange();
        let Some((pending, undo)) = self.pending.pop_front() else {
            return;
        };
        // Someone who has gone on to something else in the meantime is left there.
        let is_free = self
            .overlays
            .last()
            .is_none_or(|overlay| matches!(overlay, Overlay::Page(_)));
        match (result, pending) {
            (Err(error), pending) => {
                self.journey.undo.retain(|own| Some(own) != undo.as_ref());
                self.journey.last_mark = None;
                match pending {
                    Pending::Text(draft, text) => self.rescue(*draft, &text),
                    Pending::Undone(undo) => self.remember(*undo),
                    _ => {}
                }
                self.complain(format!("NOT saved: {}; {}", error.cause, error.hint));
            }
            (Ok(()), Pending::Say(text)) => self.say(text),
            (Ok(()), Pending::Text(..)) => self.save_draft(),
            (Ok(()), Pending::Marked(text, id)) => {
                let has_moved_on = self.pending.is_empty()
                    && self.selected.as_ref() == Some(&id)
                    && self.move_on();
                let is_last = !has_moved_on && self.model.open().is_empty();
                let rest = if is_last {
                    format!(" {}.", self.none_left())
                } else {
                    String::new()
                };
                self.say(format!(
                    "{text} ({} undoes).{rest}",
                    self.model.keymap.label(Action::Undo)
                ));
            }
            (Ok(()), Pending::Seen(block))
                if is_free && block == self.diff.block() && self.diff.outline.queue.is_some() =>
            {
                _ = self.move_on()
            }
            (Ok(()), Pending::Seen(block)) if is_free && block == self.diff.block() => {
                let is_file = matches!(block, Some(Block::File(_)));
                self.diff.jump(&self.model, true, |next| {
                    matches!(next, Block::File(_)) || !is_file && matches!(next, Block::Hunk(_))
                });
                self.follow_cursor();
            }
            (Ok(()), Pending::Seen(_)) => {}
            (Ok(()), Pending::Undone(undo)) => {
                let Undo { what, finding, .. } = *undo;
                finding
                    .iter()
                    .filter(|_| is_free)
                    .for_each(|id| self.go_to_finding(id));
                self.say(format!("Undid {what}"));
            }
        }
    }

    /// The selected finding, provided that it is on screen. Otherwise this shows the user what a
    /// key would act on.
    pub(super) fn seen_finding(&mut self) -> Option<FindingId> {
        if let Some(Overlay::Page(Page {
            topic: Topic::Finding(id),
            ..
        })) = self.finding_page().map(|at| &self.overlays[at])
        {
            self.selected = Some(
                self.model
                    .review
                    .findings
                    .get(id)
                    .map_or(id, |merged| &merged.id)
                    .clone(),
            );
            return self.selected.clone();
        }
        let is_in_sight = |id: &FindingId| {
            let has_card = self
                .diff
                .visible
                .iter()
                .any(|row| row.item() == Some(&Item::Finding(id.clone())));
            has_card || !self.areas.findings.is_empty() && self.place_in_list().is_some()
        };
        let seen = self.selected.clone().filter(is_in_sight);
        if seen.is_none() {
            self.follow_cursor();
            match self.selected {
                Some(_) => self.say("This finding is now selected; do that again to act on it"),
                None => self.point_to_next(),
            }
        }
        seen
    }

    pub(super) fn point_to_next(&mut self) {
        self.say(format!(
            "No finding is selected; {} goes to the next",
            self.model.keymap.label(Action::Next)
        ));
    }

    pub(super) fn mark(&mut self, mark: Option<Mark>) {
        // A key that outruns the store was meant for the next finding, which the user has not seen
        // yet.
        if self
            .pending
            .iter()
            .any(|(pending, _)| matches!(pending, Pending::Marked(..)))
        {
            return;
        }
        let Some(id) = self.seen_finding() else {
            return;
        };
        let review = &self.model.review;
        let finding = review.findings.get(&id);
        let sources = finding.map_or_else(|| vec![id.clone()], Finding::source_ids);
        // Sources that shared a mark get it back together, so that it still counts once.
        let mut before = std::collections::BTreeMap::<_, Vec<FindingId>>::new();
        for source in &sources {
            let was = review
                .mark_of(source)
                .map(|given| (given.mark, given.reason.clone()));
            before.entry(was).or_default().push(source.clone());
        }
        let reason = finding.and_then(|finding| finding.reason_to_confirm(mark));
        let restore = |(was, sources): (Option<(Mark, Option<String>)>, _)| {
            let (mark, reason) = was.unzip();
            Annotation::Mark {
                sources,
                mark,
                reason: reason.flatten(),
            }
        };
        let place = finding.map_or("a rejected finding".into(), |finding| {
            finding.said().place.to_string()
        });
        let undo = Undo {
            rewrite: None,
            what: format!("the mark on {place}"),
            annotations: before.into_iter().map(restore).collect(),
            finding: Some(id.clone()),
        };
        let then = match mark {
            Some(mark) => Pending::Marked(format!("Marked {place}: {mark}"), id.clone()),
            None => Pending::Say(format!("Took the mark off {place}")),
        };
        (self.journey.reached, self.journey.last_mark) =
            (Some(id), mark.map(|mark| (sources.clone(), mark)));
        self.store(
            vec![Annotation::Mark {
                sources,
                mark,
                reason,
            }],
            Some(undo),
            then,
        );
    }

    pub(super) fn toggle_bug(&mut self, comment: &CommentId) {
        let (review, id) = (&self.model.review, comment.to_string());
        let before = review.said.misses.get(&id).cloned();
        let miss = review.miss(comment).filter(|_| before.is_none());
        let said = match miss.as_ref().map(|miss| {
            miss.cleared_by
                .iter()
                .map(|name| name.as_str())
                .collect::<Vec<_>>()
        }) {
            None if before.is_none() => {
                return self.say("Only a comment on a reviewed hunk can be marked as a bug");
            }
            None => "It is no longer marked as a bug".into(),
            Some(names) if names.is_empty() => {
                "Marked as a bug; nobody had cleared this hunk".into()
            }
            Some(names) => format!("Marked as a bug, missed by {}", names.join(", ")),
        };
        let annotations = vec![Annotation::Miss {
            id: id.clone(),
            miss: before,
        }];
        let undo = Undo {
            what: "the mark on the comment".into(),
            annotations,
            ..Undo::default()
        };
        self.store(
            vec![Annotation::Miss { id, miss }],
            Some(undo),
            Pending::Say(said),
        );
    }

    pub(super) fn regrade(&mut self, sources: Vec<FindingId>, severity: Severity) {
        let review = &self.model.review;
        let grade_of = |source| review.said.grade(review.findings.raw(source)?);
        let annotations = sources.iter().map(|source| Annotation::Regrade {
            sources: vec![source.clone()],
            severity: grade_of(source),
        });
        let undo = Undo {
            rewrite: None,
            what: "the change of severity".into(),
            annotations: annotations.collect(),
            finding: sources.first().cloned(),
        };
        self.store(
            vec![Annotation::Regrade {
                sources,
                severity: Some(severity),
            }],
            Some(undo),
            Pending::Say(format!("Graded as a {severity}")),
        );
    }

    pub(super) fn split(&mut self, source: FindingId) {
        let annotations = vec![Annotation::Split {
            source: source.clone(),
            apart: false,
        }];
        let undo = Undo {
            rewrite: None,
            what: "the split".into(),
            annotations,
            finding: Some(source.clone()),
        };
        self.store(
            vec![Annotation::Split {
                source,
                apart: true,
            }],
            Some(undo),
            Pending::Say("Split it off as a finding of its own".into()),
        );
    }

    pub(super) fn toggle_seen(&mut self, whole_file: bool) {
        let (review, Some(file)) = (&self.model.review, self.diff.file(&self.model)) else {
            return;
        };
        let here = self.diff.hunk().filter(|_| !whole_file);
        let hunks = here.map_or_else(|| review.index.of_file(file), |hunk| hunk..hunk + 1);
        let seen = !hunks.clone().all(|hunk| review.is_seen(hunk));
        let changed: Vec<_> = hunks
            .clone()
            .filter(|hunk| review.is_seen(*hunk) != seen)
            .map(|hunk| review.index.hunk(hunk).id)
            .collect();
        if self.diff.outline.queue.is_some() && here.is_some_and(|hunk| review.heat(hunk).escalated)
        {
            return self
                .say("This hunk waits for a verdict on its finding; seeing it is not enough");
        }
        if changed.is_empty() {
            return self.say("This file has no lines to see");
        }
        let what = format!("the seen mark on {}", count(changed.len(), "hunk"));
        let undo = Undo {
            rewrite: None,
            what,
            annotations: vec![Annotation::Seen {
                hunks: changed.clone(),
                seen: !seen,
            }],
            finding: None,
        };
        let folds_file = self.diff.outline.queue.is_none()
            && review
                .index
                .of_file(file)
                .all(|hunk| hunks.contains(&hunk) || review.is_seen(hunk));
        let from = if folds_file {
            Some(Block::File(file))
        } else {
            self.diff.block()
        };
        self.diff.outline.file_folds.remove(&file);
        self.diff
            .outline
            .hunk_folds
            .retain(|hunk, _| !hunks.contains(hunk));
        self.store(
            vec![Annotation::Seen {
                hunks: changed,
                seen,
            }],
            Some(undo),
            Pending::Seen(from.filter(|_| seen)),
        );
    }

    pub(super) fn undo(&mut self) {
        let undo = match self.journey.undo.pop() {
            None => return self.say("There is nothing to undo"),
            Some(Undo {
                rewrite: Some(rewrite),
                ..
            }) => return self.command(Command::Undo(rewrite)),
            Some(undo) => undo,
        };
        self.journey.last_mark = None;
        self.store(
            undo.annotations.clone(),
            None,
            Pending::Undone(Box::new(undo)),
        );
    }
}
