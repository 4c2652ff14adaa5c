//! The left pane: a tree with a row for each hunk and a column for each opinion, so that a hunk
//! which nobody has reviewed stands out.

mod columns;
mod labels;
mod tree;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

pub use tree::Node;

use self::columns::VoteColumn;
use self::tree::{Tree, TreeRow};
use super::{DrawContext, Pane, PaneInput, PaneResponse, move_selection};
use crate::cockpit::render::text::{clip, clip_start, file_name};
use crate::cockpit::render::{Painter, rows, scroll_to_show, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::{ProofState, ViewModel};
use crate::model::Vote;

/// The columns that the tree keeps, however many reviewers there are.
const MIN_TREE_WIDTH: usize = 14;
const MAX_INDENT: usize = 4;
const VOTE_COLUMN_WIDTH: usize = 2;
/// The name of the column that shows what tests have found. It comes before the votes.
const PROOF_COLUMN: &str = "proof";
/// The names of the reviewers may take one in this many of the pane's rows.
const HEADER_SHARE: usize = 3;

#[derive(Default)]
pub struct HunksPane {
    pub tree: Tree,
    /// The first row on screen.
    top: usize,
    /// The rows above the tree. Each reviewer's name has one, and the first also holds the title.
    header_rows: usize,
    /// The generation of the model, and the number of files, that the tree was built from.
    built_from: Option<(u64, usize)>,
}

impl HunksPane {
    /// Rebuilds the tree if the review has changed. Files do not fold by themselves while the user
    /// is moving through the tree.
    pub fn update(&mut self, model: &ViewModel, has_focus: bool) {
        let file_count = model.shown().order.files().len();
        let is_current = match self.built_from {
            Some((_, files)) if has_focus => files == file_count,
            Some((generation, _)) => generation == model.generation,
            None => false,
        };
        if !is_current {
            self.tree.rebuild(model);
            self.built_from = Some((model.generation, file_count));
        }
    }

    pub fn scroll_into_view(&mut self, model: &ViewModel, area: Rect) {
        let columns = VoteColumn::all(&model.review).len() + usize::from(model.totals.has_proofs);
        self.header_rows = columns.min(usize::from(area.height) / HEADER_SHARE).max(1);
        let height = usize::from(area.height).saturating_sub(self.header_rows);
        self.top = scroll_to_show(self.top, self.tree.selected, height, self.tree.rows.len());
    }

    /// The files that have rows for their hunks on screen. A file may come several times.
    pub fn files_on_screen(&self, area: Rect) -> impl Iterator<Item = usize> {
        let height = if area.is_empty() { 0 } else { area.height };
        let shown = self.tree.rows.iter().skip(self.top).take(height.into());
        shown
            .filter(|row| matches!(row.node, Node::Hunk(_)))
            .map(|row| row.file)
    }

    /// Writes each reviewer's whole name on a row of its own, with a line down to its column.
    fn draw_header(
        &self,
        context: &DrawContext,
        buffer: &mut Buffer,
        names: &[&str],
        column: usize,
    ) {
        let theme = &context.model.theme;
        context.draw_title(buffer, "Hunks");
        let named = names.iter().enumerate().take(self.header_rows).rev();
        for (row, (index, name)) in rows(context.area).zip(named) {
            let mut painter = Painter::new(buffer, row);
            painter.skip(" Hunks ".len());
            let mut lines = painter.take_end(column * (names.len() - index));
            lines.take(column).put("╮", theme.style(Role::Border));
            for _ in index + 1..self.header_rows.min(names.len()) {
                lines.take(column).put("│", theme.style(Role::Border));
            }
            let label = format!("{} ", clip(name, painter.remaining().saturating_sub(1)));
            painter.spans_at_end(&[theme.span(label, Role::Dim)], 0);
        }
    }
}

impl Pane for HunksPane {
    fn handle_input(&mut self, input: PaneInput, model: &ViewModel) -> PaneResponse {
        let tree = &mut self.tree;
        match input {
            PaneInput::Move { rows, forward } => {
                return PaneResponse::GoToTreeRow(move_selection(
                    tree.selected,
                    rows,
                    forward,
                    tree.rows.len(),
                ));
            }
            PaneInput::Click { row, .. } => match (row + 1).checked_sub(self.header_rows) {
                Some(row) if self.top + row == tree.selected => tree.toggle_fold(model),
                Some(row) => return PaneResponse::GoToTreeRow(self.top + row),
                None => {}
            },
            PaneInput::Fold => tree.toggle_fold(model),
            PaneInput::Sideways { right } => tree.set_folded(model, !right),
        }
        PaneResponse::Handled
    }

    fn draw(&self, context: &DrawContext, buffer: &mut Buffer) {
        let DrawContext { model, area, .. } = *context;
        let theme = &model.theme;
        let columns = VoteColumn::all(&model.review);
        let mut names: Vec<&str> = columns.iter().map(|column| column.name).collect();
        if model.totals.has_proofs {
            names.insert(0, PROOF_COLUMN);
        }
        let available = usize::from(area.width).saturating_sub(MIN_TREE_WIDTH);
        let column_width = (available / names.len().max(1)).clamp(1, VOTE_COLUMN_WIDTH);
        let votes_width = column_width * columns.len();

        self.draw_header(context, buffer, &names, column_width);

        let shown = self.tree.rows.iter().enumerate().skip(self.top);
        for ((index, row), line) in shown.zip(rows(area).skip(self.header_rows)) {
            let mut painter = Painter::new(buffer, line);
            if index == self.tree.selected {
                let role = if context.has_focus {
                    Role::Accent
                } else {
                    Role::Border
                };
                painter.set_base_style(theme.style(context.selection_role()));
                painter.put("▌", theme.style(role));
            } else {
                painter.skip(1);
            }
            painter.skip(row.depth.min(MAX_INDENT));

            match &row.node {
                Node::Chapter(chapter) => {
                    painter.put(&format!("{} ", chapter.title()), theme.style(Role::Accent));
                    painter.fill("─", theme.style(Role::Border));
                }
                Node::Folder(name) => {
                    let path = &model.shown().index.files()[row.file].path;
                    draw_folder(model, &mut painter, row, &path[name.clone()]);
                }
                Node::File => {
                    if !row.votes.is_empty() {
                        let mut end = painter.take_end(votes_width);
                        draw_votes(model, &mut end, &columns, &row.votes, column_width);
                    }
                    if row.is_folded {
                        draw_proof(model, &mut painter, row.proof, column_width);
                    }
                    draw_file(model, &mut painter, row);
                }
                Node::Hunk(hunk) => {
                    let heat = model.shown().heat(*hunk);
                    let votes = heat.map_or(&[][..], |heat| &heat.votes);
                    draw_votes(
                        model,
                        &mut painter.take_end(votes_width),
                        &columns,
                        votes,
                        column_width,
                    );
                    let proof = model.shown().proof_state(*hunk);
                    draw_proof(model, &mut painter, proof, column_width);
                    draw_hunk(model, &mut painter, *hunk);
                }
            }
        }
    }
}

fn draw_folder(model: &ViewModel, painter: &mut Painter, row: &TreeRow, name: &str) {
    draw_worst_state(model, painter, row);
    if row.proof.is_some() {
        draw_proof(model, painter, row.proof, 1);
    }
    let arrow = if row.is_folded { "▸ " } else { "▾ " };
    painter.put(arrow, model.theme.style(Role::Border));
    painter.put(
        &clip_start(name, painter.remaining()),
        model.theme.style(Role::Heading),
    );
}

fn draw_file(model: &ViewModel, painter: &mut Painter, row: &TreeRow) {
    let number = row.file;
    let review = &model.review;
    let theme = &model.theme;
    let file = &model.shown().index.files()[number];
    let is_excluded = review.info.exclusion_reason(file).is_some();
    let is_seen = model.shown().is_file_seen(number);

    if review.info.skip_reason(file).is_some() {
        let note = if is_excluded && !review.info.is_unread(file) {
            theme.span(" excluded ", Role::Dim)
        } else {
            theme.span(" unread ", Role::Unreviewed)
        };
        painter.spans_at_end(&[note], 6);
    }
    draw_worst_state(model, painter, row);

    let (sign, sign_role) = if is_seen {
        ("✓", Role::Clear)
    } else {
        signs::file(file.status)
    };
    let name_role = if is_seen || is_excluded {
        Role::Dim
    } else {
        Role::Text
    };
    painter.put(&format!("{sign} "), theme.style(sign_role));
    painter.put_clipped(file_name(&file.path), theme.style(name_role));
}

/// Shows the worst state among hunks that are folded away.
fn draw_worst_state(model: &ViewModel, painter: &mut Painter, row: &TreeRow) {
    if let Some(state) = row.heat.state() {
        let sign = format!(" {} ", signs::state(state));
        painter.spans_at_end(&[model.theme.span(sign, state)], 0);
    }
}

/// Takes the column for proof from the end of the row, if the heatmap has one.
fn draw_proof(model: &ViewModel, painter: &mut Painter, state: Option<ProofState>, width: usize) {
    if !model.totals.has_proofs {
        return;
    }
    let mut cell = painter.take_end(width);
    if let Some((sign, role)) = state.map(signs::proof) {
        cell.put(sign, model.theme.style(role));
    }
}

fn draw_votes(
    model: &ViewModel,
    painter: &mut Painter,
    columns: &[VoteColumn],
    votes: &[Vote],
    column_width: usize,
) {
    for vote in columns.iter().filter_map(|column| column.vote(votes)) {
        let (sign, role) = signs::vote(vote);
        painter
            .take(column_width)
            .put(sign, model.theme.style(role));
    }
}

fn draw_hunk(model: &ViewModel, painter: &mut Painter, number: usize) {
    let shown = model.shown();
    let theme = &model.theme;
    let state_sign = shown.hunk_state(number).map_or("·", signs::state);
    let state_role = shown
        .known_hunk_state(number)
        .map_or(Role::Border, Role::from);
    painter.put(state_sign, theme.style(state_role));

    let (sign, role) = if shown.heat(number).is_some_and(|heat| heat.escalated) {
        ("!", Role::Accent)
    } else if shown.is_seen(number) {
        ("✓", Role::Clear)
    } else {
        (" ", Role::Text)
    };
    painter.put(sign, theme.style(role));
    painter.take_end(1);

    let hunk = shown.index.hunk(number);
    if hunk.is_file_hunk() {
        painter.put_clipped(&format!("    {}", hunk.heading), theme.style(Role::Dim));
    } else {
        let (line, declaration) = labels::first_change(hunk);
        painter.put(&format!("{line:>3} "), theme.style(Role::LineNumber));
        let name = model
            .hunk_name(number)
            .unwrap_or(labels::declared_name(declaration));
        painter.put_clipped(name, theme.style(Role::Dim));
    }
}
