//! The right pane: the findings, worst first. Under them is the selected one in detail, or else the
//! summary of the review.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{DrawContext, Pane, PaneInput, PaneResponse, move_selection};
use crate::cockpit::actions::Action;
use crate::cockpit::details;
use crate::cockpit::render::text::{clip_start, file_name};
use crate::cockpit::render::{Painter, TextBuilder, rows, scroll_to_show, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::{Entry, ViewModel};
use crate::model::{FindingId, FindingState};

const ROWS_PER_ENTRY: usize = 2;
/// The list's share of the pane's height. The rest is for the details.
const LIST_PERCENT: usize = 45;
/// Each dot stands for one reviewer that reports the finding.
const MAX_DOTS: usize = 6;

#[derive(Default)]
pub struct FindingsPane {
    /// The finding that the mark keys act on. Only the user's own moves change it.
    pub selected: Option<FindingId>,
    /// The first entry on screen.
    top: usize,
    /// How many entries fit.
    capacity: usize,
}

impl FindingsPane {
    pub fn selected_index(&self, model: &ViewModel) -> Option<usize> {
        model.list_index(self.selected.as_ref()?)
    }

    /// Follows the selected finding through a merge and, if the list is scrolled, keeps it on its
    /// row.
    pub fn keep_selection_in_place(&mut self, model: &ViewModel, old_index: Option<usize>) {
        self.selected = self.selected.as_ref().map(|id| model.current_id(id));
        if self.top > 0
            && let Some(old_index) = old_index
            && let Some(index) = self.selected_index(model)
        {
            self.top = (self.top + index).saturating_sub(old_index);
        }
    }

    pub fn scroll_into_view(&mut self, model: &ViewModel, area: Rect) {
        let height = usize::from(area.height.saturating_sub(1));
        self.capacity = (height * LIST_PERCENT / 100 / ROWS_PER_ENTRY).max(1);

        let length = model.listed.len();
        self.top = match self.selected_index(model) {
            Some(index) => scroll_to_show(self.top, index, self.capacity, length),
            None => self.top.min(length.saturating_sub(self.capacity)),
        };
    }
}

impl Pane for FindingsPane {
    fn handle_input(&mut self, input: PaneInput, model: &ViewModel) -> PaneResponse {
        let index = match input {
            PaneInput::Move { rows, forward } => match self.selected_index(model) {
                Some(index) => move_selection(
                    index,
                    rows.div_ceil(ROWS_PER_ENTRY),
                    forward,
                    model.listed.len(),
                ),
                None => 0,
            },
            PaneInput::Click { row, .. } if row / ROWS_PER_ENTRY < self.capacity => {
                self.top + row / ROWS_PER_ENTRY
            }
            PaneInput::Click { .. } => return PaneResponse::Handled,
            PaneInput::Sideways { .. } | PaneInput::Fold => return PaneResponse::Ignored,
        };
        match model.listed.get(index) {
            Some(id) => PaneResponse::GoToFinding(id.clone()),
            None => PaneResponse::Handled,
        }
    }

    fn draw(&self, context: &DrawContext, buffer: &mut Buffer) {
        let DrawContext { model, area, .. } = *context;
        if area.is_empty() {
            return;
        }
        let counts = model
            .theme
            .span(format!("{} ", model.finding_counts()), Role::Dim);
        context
            .draw_title(buffer, "Findings")
            .spans_at_end(&[counts], 0);

        let mut free_rows = rows(area).skip(1);
        let shown = model.listed.iter().skip(self.top).take(self.capacity);
        let not_shown = model.listed.len() - shown.len();
        for id in shown {
            let Some(entry) = model.entry(id) else {
                continue;
            };
            if let Some(row) = free_rows.next() {
                draw_heading(model, &mut start_row(context, buffer, row, id), id, entry);
            }
            if let Some(row) = free_rows.next() {
                draw_claim(model, &mut start_row(context, buffer, row, id), id, entry);
            }
        }
        if let Some(row) = free_rows.next() {
            draw_divider(model, &mut Painter::new(buffer, row), not_shown);
        }

        let mut out = TextBuilder::new(&model.theme, usize::from(area.width.saturating_sub(2)));
        match self.selected.as_ref().and_then(|id| model.entry(id)) {
            Some(entry) => {
                details::finding::write(&mut out, model, entry, details::finding::Length::Short)
            }
            None if model.is_starting => {}
            None => details::summary::write(&mut out, model),
        }
        for (line, row) in out.lines.iter().zip(free_rows) {
            let mut painter = Painter::new(buffer, row);
            painter.skip(1);
            painter.spans(&line.spans);
        }
    }
}

/// Highlights the row if its entry is selected, and returns the rest of it.
fn start_row<'a>(
    context: &DrawContext,
    buffer: &'a mut Buffer,
    row: Rect,
    id: &FindingId,
) -> Painter<'a> {
    let theme = &context.model.theme;
    let mut painter = Painter::new(buffer, row);
    if context.selected_finding == Some(id) {
        painter.set_base_style(theme.style(context.selection_role()));
        painter.put("▌", theme.style(Role::Accent));
    } else {
        painter.skip(1);
    }
    painter
}

/// An entry's first row: its severity or mark, its place, and how many reviewers report it.
fn draw_heading(model: &ViewModel, painter: &mut Painter, id: &FindingId, entry: Entry) {
    let theme = &model.theme;
    let (severity, place, support) = match entry {
        Entry::Rejected(rejection) => (rejection.error.severity, "rejected".into(), " ".into()),
        Entry::Finding(finding) => {
            let place = &finding.details().place;
            let name = file_name(&place.path);
            let place = if place.is_whole_file() {
                name.to_owned()
            } else {
                format!("{name}:{}", place.line_start)
            };
            let support = match finding.state() {
                FindingState::Open => {
                    format!(" {} ", "●".repeat(finding.supporters.len().min(MAX_DOTS)))
                }
                state => format!(" {state} "),
            };
            (finding.severity, place, support)
        }
    };

    let mark = model.mark(id);
    let support_role = if mark.is_some() {
        Role::Dim
    } else {
        severity.into()
    };
    painter.spans_at_end(&[theme.span(support, support_role)], 0);
    painter.spans(&signs::severity_and_mark(theme, severity, mark)[..1]);
    painter.skip(1);
    painter.put(
        &clip_start(&place, painter.remaining()),
        theme.style(Role::Dim),
    );
    if let Entry::Finding(finding) = entry
        && !finding.is_fixed()
        && finding.differs_from_baseline
        && let Some(history) = signs::history(model, finding)
    {
        painter.spans(&[history]);
    }
}

fn draw_claim(model: &ViewModel, painter: &mut Painter, id: &FindingId, entry: Entry) {
    let claim = match entry {
        Entry::Finding(finding) => finding.details().claim.as_str(),
        Entry::Rejected(rejection) => rejection.error.claim().unwrap_or(&rejection.error.reason),
    };
    let role = if model.mark(id).is_some() {
        Role::Dim
    } else {
        Role::Text
    };
    painter.skip(2);
    painter.take_end(1);
    painter.put_clipped(
        claim.lines().next().unwrap_or_default(),
        model.theme.style(role),
    );
}

/// The line under the list, which says what the list leaves out.
fn draw_divider(model: &ViewModel, painter: &mut Painter, not_shown: usize) {
    let mut notes = model.filter.facets();
    if not_shown > 0 {
        notes.push(format!("{not_shown} more"));
    }
    if model.hidden_count() > 0 {
        notes.push(format!(
            "{} shows hidden",
            model.keymap.label(Action::ShowAll)
        ));
    }

    let text: String = notes.iter().map(|note| format!(" {note} ")).collect();
    painter.put_clipped(&text, model.theme.style(Role::Dim));
    painter.fill("─", model.theme.style(Role::Border));
}
