//! The left pane: a tree with a row for each hunk and a column for each reviewer, so that a hunk
//! which nobody has reviewed stands out.

mod labels;
mod tree;

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

pub use tree::Node;

use self::tree::Tree;
use super::{DrawContext, Pane, PaneInput, PaneResponse, move_selection};
use crate::cockpit::render::text::{clip_start, file_name};
use crate::cockpit::render::{Painter, rows, scroll_to_show, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;

/// The columns that the tree keeps, however many reviewers there are.
const MIN_TREE_WIDTH: usize = 14;
const MAX_INDENT: usize = 6;

#[derive(Default)]
pub struct HunksPane {
    pub tree: Tree,
    /// The first row on screen.
    top: usize,
}

impl HunksPane {
    pub fn scroll_into_view(&mut self, area: Rect) {
        let height = usize::from(area.height.saturating_sub(1));
        self.top = scroll_to_show(self.top, self.tree.selected, height, self.tree.rows.len());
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
            PaneInput::Click { row, .. } if self.top + row != tree.selected => {
                return PaneResponse::GoToTreeRow(self.top + row);
            }
            PaneInput::Click { .. } | PaneInput::Fold => tree.toggle_fold(model),
            PaneInput::Sideways { right } => tree.set_folded(model, !right),
        }
        PaneResponse::Handled
    }

    fn draw(&self, context: &DrawContext, buffer: &mut Buffer) {
        let DrawContext { model, area, .. } = *context;
        let theme = &model.theme;
        let names: Vec<&str> = model
            .review
            .panel
            .active_panelists()
            .map(|panelist| panelist.name.as_str())
            .collect();
        let available = usize::from(area.width).saturating_sub(MIN_TREE_WIDTH);
        let column_width = (available / names.len().max(1)).clamp(1, 4);
        let votes_width = column_width * names.len();

        let mut title = context.draw_title(buffer, "Hunks");
        let mut headings = title.take_end(votes_width);
        for label in labels::abbreviate(&names, column_width.max(2) - 1) {
            headings
                .take(column_width)
                .put(&label, theme.style(Role::Dim));
        }

        let shown = self.tree.rows.iter().enumerate().skip(self.top);
        for ((index, row), line) in shown.zip(rows(area).skip(1)) {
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
                Node::Folder { files, name } => {
                    draw_folder(model, &mut painter, files, name, row.is_folded)
                }
                Node::File(file) => draw_file(model, &mut painter, *file, row.is_folded),
                Node::Hunk(hunk) => {
                    draw_votes(
                        model,
                        &mut painter.take_end(votes_width),
                        *hunk,
                        column_width,
                    );
                    draw_hunk(model, &mut painter, *hunk);
                }
            }
        }
    }
}

fn draw_folder(
    model: &ViewModel,
    painter: &mut Painter,
    files: &Range<usize>,
    name: &Range<usize>,
    is_folded: bool,
) {
    let index = &model.review.index;
    if is_folded {
        let hunks = index.of_file(files.start).start..index.of_file(files.end - 1).end;
        draw_worst_state(model, painter, hunks);
    }
    let arrow = if is_folded { "▸ " } else { "▾ " };
    let name = &index.files()[files.start].path[name.clone()];
    painter.put(arrow, model.theme.style(Role::Border));
    painter.put(
        &clip_start(name, painter.remaining()),
        model.theme.style(Role::Heading),
    );
}

fn draw_file(model: &ViewModel, painter: &mut Painter, number: usize, is_folded: bool) {
    let review = &model.review;
    let theme = &model.theme;
    let file = &review.index.files()[number];
    let is_excluded = review.info.exclusion_reason(file).is_some();
    let is_seen = model.is_file_seen(number);

    if review.info.skip_reason(file).is_some() {
        let note = if is_excluded {
            theme.span(" excluded ", Role::Dim)
        } else {
            theme.span(" unread ", Role::Unreviewed)
        };
        painter.spans_at_end(&[note], 6);
    }
    if is_folded {
        draw_worst_state(model, painter, review.index.of_file(number));
    }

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
fn draw_worst_state(model: &ViewModel, painter: &mut Painter, hunks: Range<usize>) {
    if let Some(state) = hunks.filter_map(|hunk| model.known_hunk_state(hunk)).max() {
        painter
            .take_end(2)
            .put(signs::state(state), model.theme.style(state));
    }
}

fn draw_votes(model: &ViewModel, painter: &mut Painter, hunk: usize, column_width: usize) {
    let padding = " ".repeat(column_width / 4);
    for vote in &model.review.heat(hunk).votes {
        let (sign, role) = signs::vote(*vote);
        painter
            .take(column_width)
            .put(&format!("{padding}{sign}"), model.theme.style(role));
    }
}

fn draw_hunk(model: &ViewModel, painter: &mut Painter, number: usize) {
    let review = &model.review;
    let theme = &model.theme;
    let state_sign = model.hunk_state(number).map_or("·", signs::state);
    let state_role = model
        .known_hunk_state(number)
        .map_or(Role::Border, Role::from);
    painter.put(state_sign, theme.style(state_role));

    let (sign, role) = if review.heat(number).escalated {
        ("!", Role::Accent)
    } else if review.is_seen(number) {
        ("✓", Role::Clear)
    } else {
        (" ", Role::Text)
    };
    painter.put(sign, theme.style(role));
    painter.take_end(1);

    let hunk = review.index.hunk(number);
    if hunk.is_file_hunk() {
        painter.put_clipped(&format!("    {}", hunk.heading), theme.style(Role::Dim));
    } else {
        let (line, declaration) = labels::first_change(hunk);
        painter.put(&format!("{line:>3} "), theme.style(Role::LineNumber));
        painter.put_clipped(labels::declared_name(declaration), theme.style(Role::Dim));
    }
}
