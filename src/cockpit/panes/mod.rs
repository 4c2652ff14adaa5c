//! The three panes: the hunk tree, the diff and the findings list.
//!
//! Each owns its state, its input and its drawing, behind the [`Pane`] trait. They all show the
//! same place in the review, and [`Panes`] makes them follow each other.

mod answer;
mod areas;
pub mod diff;
mod findings;
mod heat_strip;
mod hunks;
mod switching;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

pub use answer::{AnswerPane, SentQuestion};
pub use areas::BarHeights;

use self::areas::Areas;
use self::diff::{Block, CardId, DiffPane};
use self::findings::FindingsPane;
use self::heat_strip::HeatStrip;
use self::hunks::{HunksPane, Node};
use super::render::{Painter, rows};
use super::theme::Role;
use super::view_model::ViewModel;
use crate::model::FindingId;

trait Pane {
    fn handle_input(&mut self, input: PaneInput, model: &ViewModel) -> PaneResponse;

    fn draw(&self, context: &DrawContext, buffer: &mut Buffer);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PaneId {
    Hunks,
    Diff,
    Findings,
}

impl PaneId {
    /// The pane to the right or to the left, wrapping around.
    pub fn neighbour(self, forward: bool) -> Self {
        match (self, forward) {
            (Self::Diff, true) | (Self::Hunks, false) => Self::Findings,
            (Self::Findings, true) | (Self::Diff, false) => Self::Hunks,
            (Self::Hunks, true) | (Self::Findings, false) => Self::Diff,
        }
    }
}

/// A key or a mouse event whose meaning depends on the pane.
#[derive(Clone, Copy)]
pub enum PaneInput {
    /// Moves the cursor by `rows`. `usize::MAX` goes to the first or the last row.
    Move {
        rows: usize,
        forward: bool,
    },
    Sideways {
        right: bool,
    },
    Fold,
    /// `row` counts from below the pane's title.
    Click {
        row: usize,
        is_drag: bool,
        is_last_column: bool,
    },
}

/// What must happen outside a pane after it has had input.
pub enum PaneResponse {
    Handled,
    /// The pane has no use for the input, so the diff gets it.
    Ignored,
    CursorMoved,
    GoToTreeRow(usize),
    GoToFinding(FindingId),
    /// A sideways scroll was refused, because lines are wrapped.
    LinesAreWrapped,
}

/// What a pane needs to know to draw itself.
struct DrawContext<'a> {
    model: &'a ViewModel,
    area: Rect,
    has_focus: bool,
    selected_finding: Option<&'a FindingId>,
    is_findings_pane_shown: bool,
}

impl DrawContext<'_> {
    fn title_role(&self) -> Role {
        if self.has_focus {
            Role::Accent
        } else {
            Role::Dim
        }
    }

    /// Draws the pane's title, and returns the rest of that row.
    fn draw_title<'b>(&self, buffer: &'b mut Buffer, title: &str) -> Painter<'b> {
        let style = self.model.theme.style(self.title_role());
        let mut painter = Painter::new(
            buffer,
            Rect {
                height: self.area.height.min(1),
                ..self.area
            },
        );
        painter.put(if self.has_focus { "▸" } else { " " }, style);
        painter.put(title, style);
        painter
    }

    /// The background of the selected row of a list.
    fn selection_role(&self) -> Role {
        if self.has_focus {
            Role::Selection
        } else {
            Role::Bar
        }
    }
}

/// Moves a list's selection by `rows`, and stops at its ends.
fn move_selection(from: usize, rows: usize, forward: bool, length: usize) -> usize {
    if forward {
        from.saturating_add(rows).min(length.saturating_sub(1))
    } else {
        from.saturating_sub(rows)
    }
}

pub struct Panes {
    hunks: HunksPane,
    pub diff: DiffPane,
    pub findings: FindingsPane,
    pub heat_strip: HeatStrip,
    pub answer: AnswerPane,
    pub focus: PaneId,
    pub areas: Areas,
    shows_side_panes: bool,
    /// Whether an earlier review was known at the last sync.
    had_earlier_review: bool,
    /// Set while the panes show a part of the history.
    whole_change: Option<switching::SetAside>,
}

impl Panes {
    pub fn new() -> Self {
        Self {
            hunks: HunksPane::default(),
            diff: DiffPane::new(),
            findings: FindingsPane::default(),
            heat_strip: HeatStrip::default(),
            answer: AnswerPane::default(),
            focus: PaneId::Diff,
            areas: Areas::default(),
            shows_side_panes: true,
            had_earlier_review: false,
            whole_change: None,
        }
    }

    pub fn handle_input(&mut self, input: PaneInput, model: &ViewModel) -> PaneResponse {
        let pane: &mut dyn Pane = match self.focus {
            PaneId::Hunks => &mut self.hunks,
            PaneId::Diff => &mut self.diff,
            PaneId::Findings => &mut self.findings,
        };
        match pane.handle_input(input, model) {
            PaneResponse::Ignored => self.diff.handle_input(input, model),
            response => response,
        }
    }

    pub fn draw(&self, model: &ViewModel, buffer: &mut Buffer) {
        let areas = &self.areas;
        let panes: [(PaneId, &dyn Pane, Rect); 3] = [
            (PaneId::Hunks, &self.hunks, areas.hunks),
            (PaneId::Diff, &self.diff, areas.diff),
            (PaneId::Findings, &self.findings, areas.findings),
        ];
        for (id, pane, area) in panes {
            let context = DrawContext {
                model,
                area,
                has_focus: self.focus == id && !self.answer.has_focus,
                selected_finding: self.findings.selected.as_ref(),
                is_findings_pane_shown: !areas.findings.is_empty(),
            };
            pane.draw(&context, buffer);
        }

        self.answer.draw(model, areas.answer, buffer);

        let mut borders = vec![(areas.hunks, areas.hunks.right())];
        if !areas.is_findings_strip {
            borders.push((areas.findings, areas.findings.x.saturating_sub(1)));
        }
        for (area, x) in borders {
            if !area.is_empty() {
                for row in rows(Rect {
                    x,
                    width: 1,
                    ..area
                }) {
                    Painter::new(buffer, row).put("│", model.theme.style(Role::Border));
                }
            }
        }
    }

    /// Takes in new files, events and annotations, without moving what the user is looking at.
    pub fn sync_with_review(&mut self, model: &mut ViewModel) {
        let old_index = self.findings.selected_index(model);
        let mut updated_hunks = model.review.take_updated_hunks();
        model.refresh();

        self.findings.keep_selection_in_place(model, old_index);
        self.findings.note_arrivals(model);
        if model.shown_part().is_some() {
            updated_hunks = model.shown().index.all().collect();
        }
        self.diff.refresh(model, |block| match block {
            // A card shows the reviewers' votes, which can change while its finding does not.
            Block::Hunk(hunk) => {
                updated_hunks.contains(&hunk) || model.findings_on(hunk).next().is_some()
            }
            _ => true,
        });
        self.diff.add_loaded_files(model);
        self.diff
            .unfold_cited_renames(model, updated_hunks.iter().copied());
        self.diff.extend_triage_queue(model);

        // The "only changes" filter is applied once, when the earlier review becomes known, so that
        // later updates do not move the diff.
        let has_earlier_review = model.review.baseline.is_some();
        if has_earlier_review && !self.had_earlier_review {
            self.diff.apply_only_changes(model);
        }
        self.had_earlier_review = has_earlier_review;
    }

    /// Divides the screen. The diff is laid out again if its width or its outline has changed.
    pub fn resize(
        &mut self,
        model: &ViewModel,
        screen: Rect,
        bars: BarHeights,
        is_outline_stale: bool,
    ) {
        let options = areas::Options {
            focus: self.focus,
            shows_side_panes: self.shows_side_panes,
            is_split: self.diff.geometry.is_split,
            shows_answer: self.answer.is_open(),
            expects_findings: model.expects_findings(),
        };
        self.areas = Areas::new(screen, bars, options);
        self.heat_strip.update(model, screen.width);
        self.diff
            .resize(model, self.areas.diff, screen.height, is_outline_stale);
    }

    /// Scrolls each pane so that its cursor or selection is on screen.
    pub fn scroll_into_view(&mut self, model: &ViewModel) {
        self.diff.update_visible(model);
        if !self.areas.hunks.is_empty() {
            self.hunks.update(model, self.focus == PaneId::Hunks);
        }
        if self.focus != PaneId::Hunks
            && let Some(block) = self.diff.block()
        {
            self.hunks.tree.follow(model, block);
        }
        self.hunks.scroll_into_view(model, self.areas.hunks);
        self.findings.scroll_into_view(model, &self.areas);
    }

    pub fn toggle_side_panes(&mut self) {
        self.shows_side_panes = !self.shows_side_panes;
        self.focus = PaneId::Diff;
    }

    /// Makes the side panes follow, after the user has moved the diff's cursor.
    pub fn follow_cursor(&mut self, model: &ViewModel) {
        if self.diff.cursor_row().is_some()
            && let Some(block) = self.diff.block()
        {
            self.hunks.tree.follow(model, block);
            self.findings.selected = self.diff.finding_near_cursor(model).cloned();
        }
    }

    pub fn go_to_tree_row(&mut self, model: &ViewModel, row: usize) {
        let Some(tree_row) = self.hunks.tree.rows.get(row) else {
            return;
        };
        match &tree_row.node {
            Node::Chapter(_) | Node::Folder(_) | Node::File => {
                self.diff.go_to_file(model, tree_row.file)
            }
            Node::Hunk(hunk) => match self.diff.outline.position(Block::Hunk(*hunk)) {
                Some(block) => self.diff.go_to_block(model, block),
                None => self
                    .diff
                    .go_to_file(model, model.shown().index.file_number(*hunk)),
            },
        }
        self.follow_cursor(model);
        self.hunks.tree.selected = row;
    }

    /// The block of the whole change that a column of the heat strip stands for.
    pub fn block_at_heat_column(&self, model: &ViewModel, column: usize) -> Option<Block> {
        // To get from the column to a cell, skip the margin of one column and, past the current
        // cell, its two brackets.
        let current = self
            .diff
            .block()
            .and_then(|block| self.heat_strip.cell_of(model, block));
        let mut cell = column.saturating_sub(1);
        if let Some(current) = current
            && cell > current
        {
            cell = cell.saturating_sub(2).max(current);
        }
        self.heat_strip.block_at(model, cell)
    }

    /// Goes to a hunk or to the header of a file.
    pub fn go_to_block(&mut self, model: &ViewModel, block: Block) {
        match block {
            Block::Hunk(hunk) => self.diff.show_hunk(model, hunk),
            Block::File(file) => self.diff.go_to_file(model, file),
            _ => return,
        }
        self.focus = PaneId::Diff;
        self.follow_cursor(model);
    }

    /// The files whose hunk names are visible: the file at the cursor, and those in the hunks pane.
    pub fn files_with_named_hunks(&self, model: &ViewModel) -> Vec<usize> {
        let mut files = Vec::from_iter(self.diff.file(model));
        files.extend(self.hunks.files_on_screen(self.areas.hunks));
        files
    }

    /// The findings whose cards are on screen. An id is repeated for each visible row of its card.
    pub fn findings_in_diff(&self) -> impl Iterator<Item = &FindingId> {
        self.diff.visible.iter().filter_map(|row| match row.card() {
            Some(CardId::Finding(id)) => Some(id),
            _ => None,
        })
    }

    /// Whether the selected finding's card is on screen. One that has no card counts as on screen
    /// if the findings pane shows it in detail.
    pub fn is_selected_finding_visible(&self, model: &ViewModel) -> bool {
        let Some(id) = &self.findings.selected else {
            return false;
        };
        let is_in_diff = self.findings_in_diff().any(|shown| shown == id);
        let finding = model.review.findings.get(id);
        let has_card = finding.and_then(|finding| model.hunk_of(finding)).is_some();
        let shows_details = !self.areas.findings.is_empty() && !self.areas.is_findings_strip;
        is_in_diff || (!has_card && shows_details)
    }

    /// Whether the user is at a finding itself, and not just at code near it.
    pub fn is_on_finding(&self) -> bool {
        let is_on_card = matches!(self.diff.card_at_cursor(), Some(CardId::Finding(_)));
        self.diff.selection.is_none() && (is_on_card || self.focus == PaneId::Findings)
    }
}
