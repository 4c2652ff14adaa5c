//! The list of findings, worst first.
//!
//! On a wide screen it is the right pane, and has the selected finding in detail under it, or else
//! the summary of the review. On a narrow screen it is a strip under the diff, with one row for
//! each finding.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::areas::Areas;
use super::{DrawContext, Pane, PaneInput, PaneResponse, move_selection};
use crate::cockpit::actions::Action;
use crate::cockpit::details;
use crate::cockpit::render::text::{clip_start, file_name, width};
use crate::cockpit::render::{Painter, TextBuilder, markdown, rows, scroll_to_show, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::{Entry, ProofState, ViewModel};
use crate::model::{FindingId, FindingState, Severity};

const ROWS_PER_ENTRY: usize = 2;
/// The most columns that the place of a finding takes in the strip.
const MAX_PLACE_WIDTH: usize = 24;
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
    is_strip: bool,
    /// The finding that a reviewer has reported last. It is announced if it is not on screen.
    latest_arrival: Option<FindingId>,
    /// How many reports had arrived at the last look, and whether reviewers were at work then.
    report_count: usize,
    was_working: bool,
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

    /// Notes the last finding that has come in since the last call.
    pub fn note_arrivals(&mut self, model: &ViewModel) {
        let review = &model.review;
        let reports = &review.findings.raw_findings;
        let is_working = review.panel.is_working();
        if reports.len() > self.report_count && (is_working || self.was_working) {
            self.latest_arrival = reports.last().map(|report| report.id.clone());
        }
        self.report_count = reports.len();
        self.was_working = is_working;
    }

    fn rows_per_entry(&self) -> usize {
        if self.is_strip { 1 } else { ROWS_PER_ENTRY }
    }

    fn shown<'a>(&self, model: &'a ViewModel) -> &'a [FindingId] {
        let end = model.listed.len().min(self.top + self.capacity);
        &model.listed[self.top.min(end)..end]
    }

    /// Announces the latest finding, if it waits for a mark and the list has no room for it.
    fn draw_arrival(&self, model: &ViewModel, painter: &mut Painter) -> bool {
        let latest = self.latest_arrival.as_ref();
        let Some(finding) = latest.and_then(|id| model.review.findings.get(id)) else {
            return false;
        };
        let entry = Entry::Finding(finding);
        if self.shown(model).contains(&finding.id)
            || !model.shows(finding)
            || !model.needs_mark(entry)
        {
            return false;
        }
        let theme = &model.theme;
        let sign = signs::severity(finding.severity);
        painter.put(" latest: ", theme.style(Role::Accent));
        painter.put(&format!("{sign} "), theme.style(finding.severity));
        painter.spans(&markdown::one_line(theme, claim_of(entry), Role::Text));
        painter.skip(1);
        true
    }

    fn draw_strip(&self, context: &DrawContext, buffer: &mut Buffer) {
        let DrawContext { model, area, .. } = *context;
        let theme = &model.theme;
        let shown = self.shown(model);

        let mut title = context.draw_title(buffer, "Findings ");
        if !model.finding_counts.is_empty() {
            title.put(
                &format!("{} ", model.finding_counts),
                theme.style(Role::Dim),
            );
        }
        self.draw_divider(model, &mut title);

        let entries = shown.iter().filter_map(|id| Some((id, model.entry(id)?)));
        let widest = entries
            .clone()
            .map(|(_, entry)| width(&place_of(entry)))
            .max();
        let place_width = widest.unwrap_or(0).min(MAX_PLACE_WIDTH);
        let mut free_rows = rows(area).skip(1);
        for ((id, entry), row) in entries.zip(&mut free_rows) {
            let mut painter = start_row(context, buffer, row, id);
            draw_strip_row(model, &mut painter, id, entry, place_width);
        }

        // An empty list must not pass for an all-clear, so the decision's reasons take its place.
        if model.listed.is_empty()
            && let Some(outcome) = &model.outcome
        {
            let mut out = TextBuilder::new(theme, usize::from(area.width.saturating_sub(2)));
            for reason in &outcome.reasons {
                out.text(reason, Role::Dim);
            }
            draw_lines(&out, buffer, free_rows);
        }
    }

    /// A line that says what the list leaves out.
    fn draw_divider(&self, model: &ViewModel, painter: &mut Painter) {
        let mut notes = model.filter.facets();
        let not_shown = model.listed.len() - self.shown(model).len();
        if not_shown > 0 {
            notes.push(format!("{not_shown} more"));
        }
        if model.hidden_count() > 0 {
            notes.push(format!(
                "{} shows hidden",
                model.keymap.label(Action::ShowAll)
            ));
        }

        if !self.draw_arrival(model, painter) {
            let text: String = notes.iter().map(|note| format!(" {note} ")).collect();
            painter.spans_at_end(&[model.theme.span(text, Role::Dim)], 1);
        }
        painter.fill("─", model.theme.style(Role::Border));
    }

    pub fn scroll_into_view(&mut self, model: &ViewModel, areas: &Areas) {
        let height = usize::from(areas.findings.height.saturating_sub(1));
        self.is_strip = areas.is_findings_strip;
        self.capacity = if self.is_strip {
            height.max(1)
        } else {
            (height * LIST_PERCENT / 100 / ROWS_PER_ENTRY).max(1)
        };
        if self.latest_arrival.as_ref().map(|id| model.current_id(id)) == self.selected {
            self.latest_arrival = None;
        }

        let length = model.listed.len();
        self.top = match self.selected_index(model) {
            Some(index) => scroll_to_show(self.top, index, self.capacity, length),
            None if self.is_strip => {
                // The strip has few rows, so marked findings must not crowd out the open ones.
                let is_open = |id| model.entry(id).is_some_and(|entry| model.needs_mark(entry));
                let first_open = model.listed.iter().position(is_open).unwrap_or(0);
                first_open.min(length.saturating_sub(self.capacity))
            }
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
                    rows.div_ceil(self.rows_per_entry()),
                    forward,
                    model.listed.len(),
                ),
                None => 0,
            },
            PaneInput::Click { row, .. } if row / self.rows_per_entry() < self.capacity => {
                self.top + row / self.rows_per_entry()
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
        if self.is_strip {
            return self.draw_strip(context, buffer);
        }
        let counts = model
            .theme
            .span(format!("{} ", model.finding_counts), Role::Dim);
        context
            .draw_title(buffer, "Findings")
            .spans_at_end(&[counts], 0);

        let mut free_rows = rows(area).skip(1);
        for id in self.shown(model) {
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
            self.draw_divider(model, &mut Painter::new(buffer, row));
        }

        let mut out = TextBuilder::new(&model.theme, usize::from(area.width.saturating_sub(2)));
        match self.selected.as_ref().and_then(|id| model.entry(id)) {
            Some(entry) => {
                details::finding::write(&mut out, model, entry, details::finding::Length::Short)
            }
            None if model.is_starting => {}
            None => {
                details::summary::write_decision(&mut out, model);
                details::summary::write_panel(&mut out, model);
            }
        }
        draw_lines(&out, buffer, free_rows);
    }
}

fn draw_lines(text: &TextBuilder, buffer: &mut Buffer, rows: impl Iterator<Item = Rect>) {
    for (line, row) in text.lines.iter().zip(rows) {
        let mut painter = Painter::new(buffer, row);
        painter.skip(1);
        painter.spans(&line.spans);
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

/// An entry's first row in the pane: its severity or mark, its place, and who reports it.
fn draw_heading(model: &ViewModel, painter: &mut Painter, id: &FindingId, entry: Entry) {
    let theme = &model.theme;
    painter.spans_at_end(&[support(model, id, entry)], 0);
    painter.spans_at_end(proof(model, entry, false).as_slice(), 0);
    painter.spans(&signs::severity_and_mark(theme, severity_of(entry), model.mark(id))[..1]);
    painter.skip(1);
    painter.put(
        &clip_start(&place_of(entry), painter.remaining()),
        theme.style(Role::Dim),
    );
    if let Some(history) = news(model, entry) {
        painter.spans(&[history]);
    }
}

fn draw_claim(model: &ViewModel, painter: &mut Painter, id: &FindingId, entry: Entry) {
    let role = if model.mark(id).is_some() {
        Role::Dim
    } else {
        Role::Text
    };
    painter.skip(2);
    painter.take_end(1);
    painter.spans(&markdown::one_line(&model.theme, claim_of(entry), role));
}

fn draw_strip_row(
    model: &ViewModel,
    painter: &mut Painter,
    id: &FindingId,
    entry: Entry,
    place_width: usize,
) {
    let theme = &model.theme;
    let severity = severity_of(entry);
    let (sign, role) = match model.mark(id).map(signs::mark) {
        Some((sign, _, role)) => (sign, role),
        None => (signs::severity(severity), severity.into()),
    };
    painter.spans_at_end(&[support(model, id, entry)], 0);
    painter.spans_at_end(proof(model, entry, true).as_slice(), 0);
    if let Some(history) = news(model, entry) {
        painter.spans_at_end(&[history], 0);
    }
    painter.put(&format!("{sign} "), theme.style(role).bold());
    let place = place_of(entry);
    painter
        .take(place_width)
        .put(&clip_start(&place, place_width), theme.style(Role::Dim));
    draw_claim(model, painter, id, entry);
}

fn severity_of(entry: Entry) -> Severity {
    match entry {
        Entry::Finding(finding) => finding.severity,
        Entry::Rejected(rejection) => rejection.error.severity,
    }
}

/// Such as "cart.py:41", or "cart.py:41 +1" for a finding that has one more place.
fn place_of(entry: Entry) -> String {
    let Entry::Finding(finding) = entry else {
        return "not verified".into();
    };
    let place = &finding.details().place;
    let name = file_name(&place.path);
    let first = if place.is_whole_file() {
        name.to_owned()
    } else {
        format!("{name}:{}", place.line_start)
    };
    match finding.places().len() - 1 {
        0 => first,
        others => format!("{first} +{others}"),
    }
}

fn claim_of(entry: Entry<'_>) -> &str {
    match entry {
        Entry::Finding(finding) => &finding.details().claim,
        Entry::Rejected(rejection) => rejection.error.claim().unwrap_or(&rejection.error.reason),
    }
}

/// A dot for each reviewer that reports an open finding, or else the finding's state.
fn support(model: &ViewModel, id: &FindingId, entry: Entry) -> Span<'static> {
    let text = match entry {
        Entry::Rejected(_) => " ".into(),
        Entry::Finding(finding) if finding.state() == FindingState::Open => {
            format!(" {} ", "●".repeat(finding.supporters.len().min(MAX_DOTS)))
        }
        Entry::Finding(finding) => format!(" {} ", finding.state()),
    };
    let role = if model.mark(id).is_some() {
        Role::Dim
    } else {
        severity_of(entry).into()
    };
    model.theme.span(text, role)
}

/// The sign for what a test has shown. Where there is room, a reproduced finding says so in words.
fn proof(model: &ViewModel, entry: Entry, has_room: bool) -> Option<Span<'static>> {
    let state = match entry {
        Entry::Finding(finding) if !finding.is_fixed() => ProofState::of(finding)?,
        _ => return None,
    };
    let (sign, role) = signs::proof(state);
    let text = if has_room && state == ProofState::Reproduced {
        format!(" {sign} {}", state.label())
    } else {
        format!(" {sign}")
    };
    Some(model.theme.span(text, role))
}

/// What has become of an unfixed finding since the last review, if that is news.
fn news(model: &ViewModel, entry: Entry) -> Option<Span<'static>> {
    match entry {
        Entry::Finding(finding) if !finding.is_fixed() && finding.differs_from_baseline => {
            signs::history(model, finding)
        }
        _ => None,
    }
}
