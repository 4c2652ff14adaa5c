//! Moving about in the three panes, which follow each other, and the ways of looking at the diff.

use std::path::{Component, Path};
use std::sync::Arc;

use super::{App, Effect, Errand, Pane};
use crate::cockpit::actions::Action;
use crate::cockpit::diff::{Block, Item, Position, Spot, Visible};
use crate::cockpit::highlight::Request;
use crate::cockpit::overlay::Topic;
use crate::cockpit::tree::Node;
use crate::engine::FileText;
use crate::model::{FindingId, Side, count};

const SIDEWAYS: usize = 8;
const FIRST_CONTEXT: u32 = 10;

impl App {
    /// Moves in the focused pane. `usize::MAX` goes to its end.
    pub(super) fn go(&mut self, rows: usize, forward: bool) {
        let moved = |from: usize, rows, length: usize| {
            if forward {
                from.saturating_add(rows).min(length.saturating_sub(1))
            } else {
                from.saturating_sub(rows)
            }
        };
        match (self.focus, rows) {
            (Pane::Hunks, _) => {
                return self.select_in_tree(moved(self.tree.selected, rows, self.tree.rows.len()));
            }
            (Pane::Findings, _) => {
                let at = self
                    .place_in_list()
                    .map_or(0, |at| moved(at, rows.div_ceil(2), self.model.listed.len()));
                return self
                    .model
                    .listed
                    .get(at)
                    .cloned()
                    .into_iter()
                    .for_each(|id| self.go_to_finding(&id));
            }
            (Pane::Diff, usize::MAX) if forward => {
                self.wants_end = self.model.review.info.revision.is_empty();
                self.diff.go_to_end(&self.model);
            }
            (Pane::Diff, usize::MAX) => self.diff.put(&self.model, Position::default(), 0),
            (Pane::Diff, 0 | 1) => self.diff.step(&self.model, forward),
            (Pane::Diff, _) => self.diff.scroll(&self.model, rows, forward),
        }
        self.follow_cursor();
    }

    pub(super) fn go_sideways(&mut self, right: bool) {
        match self.focus {
            Pane::Hunks => self.tree.fold(&self.model, Some(!right)),
            _ if self.diff.geometry.wraps => self.say(format!(
                "Lines are wrapped; {} unwraps them",
                self.model.keymap.label(Action::Wrap)
            )),
            _ => {
                self.diff.left = if right {
                    self.diff.left + SIDEWAYS
                } else {
                    self.diff.left.saturating_sub(SIDEWAYS)
                }
            }
        }
    }

    pub(super) fn jump(&mut self, forward: bool, is_wanted: impl Fn(Block) -> bool) {
        if self.diff.jump(&self.model, forward, is_wanted) {
            self.follow_cursor();
        } else {
            self.say(if forward {
                "That was the last"
            } else {
                "That was the first"
            });
        }
    }

    pub(super) fn focus_on(&mut self, pane: Pane) {
        self.focus = pane;
        if let Some(first) = self
            .model
            .listed
            .first()
            .cloned()
            .filter(|_| pane == Pane::Findings && self.place_in_list().is_none())
        {
            self.go_to_finding(&first);
        }
    }

    pub(super) fn select_in_tree(&mut self, row: usize) {
        match self.tree.rows.get(row).map(|row| row.node.clone()) {
            Some(Node::Hunk(hunk)) => match self.diff.outline.position(Block::Hunk(hunk)) {
                Some(block) => self.diff.go_to_block(&self.model, block),
                None => self
                    .diff
                    .go_to_file(&self.model, self.model.review.index.file_number(hunk)),
            },
            Some(
                Node::File(file)
                | Node::Folder {
                    files: std::ops::Range { start: file, .. },
                    ..
                },
            ) => self.diff.go_to_file(&self.model, file),
            None => return,
        }
        self.follow_cursor();
        self.tree.selected = row;
    }

    /// After the user has moved the cursor: selects the finding that it is on, or else the nearest
    /// in its hunk.
    pub(super) fn follow_cursor(&mut self) {
        let (Some(here), Some(block)) = (self.diff.here(), self.diff.block()) else {
            return;
        };
        self.tree.follow(&self.model, block);
        let cards = self.diff.visible.iter().filter_map(|row| {
            if let Some(Item::Finding(id)) = row.item() {
                Some((row, id))
            } else {
                None
            }
        });
        let covers_cursor = |id: &FindingId| {
            self.model.review.findings.get(id).is_some_and(|it| {
                here.layout
                    .codes(here.at.row)
                    .any(|code| code.is_within(&it.said().place))
            })
        };
        let nearness = |(row, id): &(&Visible, &FindingId)| {
            let is_under = row.item() == here.item() || covers_cursor(id);
            (row.at.block == here.at.block).then_some((!is_under, row.at.row.abs_diff(here.at.row)))
        };
        self.selected = cards
            .filter_map(|card| Some((nearness(&card)?, card.1)))
            .min()
            .map(|(_, id)| id.clone());
    }

    pub(super) fn find(&mut self, forward: bool) {
        let Some(search) = &self.search else { return };
        if self.diff.find(&self.model, search, forward) {
            self.follow_cursor();
        } else {
            self.complain(format!("No match for {}", search.text));
        }
    }

    pub(super) fn open(&mut self) {
        let here = self.diff.here().filter(|_| self.focus == Pane::Diff);
        match (here.and_then(|here| here.item()), self.selected.clone()) {
            _ if self.focus == Pane::Hunks => self.focus = Pane::Diff,
            (Some(Item::Comment(_)), _) => self.write(),
            (Some(Item::Thread(number)), _) => self.show(Topic::Thread(*number)),
            (Some(Item::Finding(id)), _) => {
                let id = id.clone();
                self.selected = Some(id.clone());
                self.show(Topic::Finding(id));
            }
            (None, Some(id)) => self.show(Topic::Finding(id)),
            (None, None) if here.is_some_and(|here| here.at.row == 0) => self.fold(),
            (None, None) => self.point_to_next(),
        }
    }

    pub(super) fn fold(&mut self) {
        let (model, block) = (&self.model, self.diff.block());
        if self.focus == Pane::Hunks {
            return self.tree.fold(model, None);
        }
        self.diff.rearrange(model, |pane| match block {
            Some(Block::Hunk(hunk)) => pane
                .outline
                .hunk_folds
                .extend([(hunk, !pane.outline.is_hunk_folded(model, hunk))]),
            Some(Block::File(file)) => pane
                .outline
                .file_folds
                .extend([(file, !pane.outline.is_file_folded(model, file))]),
            _ => {}
        });
    }

    /// More context around the cursor's hunk, three times as much at each call, or the whole file
    /// and back.
    pub(super) fn widen(&mut self, whole: bool) {
        let Some(file) = self.diff.file(&self.model) else {
            return;
        };
        let (hunks, here) = (self.model.review.index.of_file(file), self.diff.hunk());
        match self.model.texts.get(&file) {
            None => self.effects.push(Effect::Worker(Request::Text(
                file,
                Arc::clone(&self.model.review.index.files()[file]),
            ))),
            Some(None) => return self.take_text(file, None),
            Some(Some(_)) => {}
        }
        self.diff.rearrange(&self.model, |pane| {
            let context = &mut pane.outline.context;
            let is_whole = hunks
                .clone()
                .all(|hunk| context.get(&hunk) == Some(&u32::MAX));
            for hunk in hunks.filter(|hunk| whole || here.is_none_or(|here| here == *hunk)) {
                let more = context
                    .get(&hunk)
                    .map_or(FIRST_CONTEXT, |lines| lines.saturating_mul(3));
                match (whole, is_whole) {
                    (true, true) => context.remove(&hunk),
                    (true, false) => context.insert(hunk, u32::MAX),
                    (false, _) => context.insert(hunk, more),
                };
            }
        });
    }

    pub(super) fn take_text(&mut self, file: usize, text: Option<Arc<FileText>>) {
        if text.is_none() {
            self.complain(
                "There is no more of this file: its old version is not in a repository here",
            );
        }
        self.model.texts.insert(file, text);
        self.diff.refresh(&self.model, |_| true);
    }

    pub(super) fn edit(&mut self) {
        let (Some(here), Some(file)) = (self.diff.here(), self.diff.file(&self.model)) else {
            return;
        };
        let (review, rows) = (
            &self.model.review,
            (0..=here.at.row)
                .rev()
                .chain(here.at.row..here.layout.rows.len()),
        );
        let (file, path) = (
            &review.index.files()[file],
            Path::new(&review.index.files()[file].path),
        );
        let nearest = rows
            .flat_map(|row| here.layout.codes(row))
            .find_map(|code| Some((code.new?, code.text().to_owned())));
        let (line, text) = nearest.unwrap_or((
            file.hunks
                .first()
                .map_or(1, |hunk| hunk.range(Side::New).start),
            String::new(),
        ));
        // A patch can name any path.
        match review.info.root.as_ref().filter(|_| {
            path.components()
                .all(|part| matches!(part, Component::Normal(_)))
        }) {
            Some(root) => self.effects.push(Effect::StepAside(Errand::Edit(
                root.join(path),
                line.max(1),
                text,
            ))),
            None => self.complain("This file is in no work tree here"),
        }
    }

    /// Copies the selected lines, or else what the cursor is on: a finding, a comment, a line or a
    /// path.
    pub(super) fn copy(&mut self) {
        let (mut lines, review) = (Vec::new(), &self.model.review);
        self.diff.selected_lines(&self.model, |_, code| {
            lines.push(code.text().trim_end_matches('\r').to_owned())
        });
        let item = self
            .diff
            .here()
            .and_then(|here| here.item())
            .filter(|_| lines.is_empty());
        let finding = self
            .selected
            .as_ref()
            .and_then(|id| review.findings.get(id))
            .filter(|_| self.is_on_a_finding());
        let (what, text) = match (finding, item, self.diff.file(&self.model)) {
            (Some(finding), ..) => {
                let said = finding.said();
                let suggestion = said
                    .suggestion
                    .as_ref()
                    .map(|code| format!("\nSuggested:\n{code}"))
                    .unwrap_or_default();
                (
                    "the finding".into(),
                    format!(
                        "{}: {}: {}\n{}{suggestion}",
                        said.place, finding.severity, said.claim, said.evidence
                    ),
                )
            }
            (_, Some(Item::Comment(id)), _) => (
                "the comment".into(),
                review
                    .said
                    .comments
                    .get(id)
                    .map(|it| it.comment.text.clone())
                    .unwrap_or_default(),
            ),
            _ if !lines.is_empty() => (count(lines.len(), "line"), lines.join("\n")),
            (.., Some(file)) => ("the path".into(), review.index.files()[file].path.clone()),
            _ => return,
        };
        self.diff.selection = None;
        // It may be pasted into a terminal.
        self.effects
            .push(Effect::Copy(crate::model::printable(&text).into_owned()));
        self.say(format!("Copied {what}"));
    }

    /// Whether the user is at the selected finding itself, and not just at code near it.
    pub fn is_on_a_finding(&self) -> bool {
        let is_on_card = self.diff.here().is_some_and(|here| {
            matches!(here.layout.spot(here.at.row), Spot::Card(Item::Finding(_)))
        });
        self.diff.selection.is_none()
            && (is_on_card || self.focus == Pane::Findings || self.finding_page().is_some())
    }
}
