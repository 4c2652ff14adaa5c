//! Draws the inbox: a header, two rows for each pull request, and the hints or an error.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::state::InboxState;
use crate::cockpit::keymap::Hint;
use crate::cockpit::render::text::{spans_width, width};
use crate::cockpit::render::{Painter, message, rows, scroll_to_show, signs};
use crate::cockpit::theme::{Role, Theme};
use crate::model::pluralize;
use crate::queue::InboxEntry;
use crate::store::JobState;

const ROWS_PER_ENTRY: usize = 2;
/// The columns for the selection marker and the tick.
const MARGIN_WIDTH: usize = 3;
/// What is on the right of a row is left out if fewer columns than these would remain.
const MIN_TITLE_WIDTH: usize = 20;

pub fn draw(view: &mut InboxState, theme: &Theme, now: i64, buffer: &mut Buffer) {
    let screen = buffer.area;
    buffer.set_style(screen, theme.style(Role::Text));
    let body = draw_footer(view, theme, now, buffer, screen);
    let mut free_rows = rows(body);
    if let Some(row) = free_rows.next() {
        draw_header(view, theme, &mut Painter::new(buffer, row));
    }

    let pulls = &view.inbox.pulls;
    let capacity = usize::from(body.height.saturating_sub(1)) / ROWS_PER_ENTRY;
    view.top = scroll_to_show(view.top, view.selected, capacity, pulls.len());
    for (index, entry) in pulls.iter().enumerate().skip(view.top).take(capacity) {
        let is_selected = index == view.selected;
        if let Some(row) = free_rows.next() {
            let mut painter = Painter::new(buffer, row);
            draw_margin(
                theme,
                &mut painter,
                is_selected,
                view.ticked.contains(&entry.pull.id),
            );
            draw_title(theme, &mut painter, entry);
        }
        if let Some(row) = free_rows.next() {
            let mut painter = Painter::new(buffer, row);
            draw_margin(theme, &mut painter, is_selected, false);
            painter.spans_at_end(&facts(theme, entry, now), MIN_TITLE_WIDTH);
            let room = painter.remaining();
            painter.spans(&fitting_details(theme, entry, room));
        }
    }
}

fn draw_header(view: &InboxState, theme: &Theme, painter: &mut Painter) {
    let pulls = &view.inbox.pulls;
    painter.set_base_style(theme.style(Role::Bar));
    if view.inbox.paused {
        painter.spans_at_end(&[theme.span("watching is paused ", Role::Warning)], 20);
    }

    let waiting = pulls.iter().filter(|entry| entry.needs_me()).count();
    let counts = format!(
        " · {} open · {waiting} for you",
        pluralize(pulls.len(), "pull request")
    );
    painter.put(" Inbox", theme.style(Role::Text).bold());
    if view.has_list {
        painter.put_clipped(&counts, theme.style(Role::Dim));
    }
    if let Some((text, role)) = activity(view) {
        painter.put_clipped(&format!(" · {text}"), theme.style(role));
    }
}

/// What is under way, or why the list cannot be trusted.
fn activity(view: &InboxState) -> Option<(&'static str, Role)> {
    let has_failed = view.load_error.is_some();
    Some(match view.has_list {
        _ if view.pending_commands > 0 => ("sending…", Role::Accent),
        true if view.is_loading => ("refreshing…", Role::Accent),
        false if view.is_loading => ("loading…", Role::Accent),
        true if has_failed => ("the refresh failed", Role::Warning),
        false if has_failed => ("the list could not be loaded", Role::Warning),
        true if view.is_reading_activities => ("reading replies and CI…", Role::Accent),
        _ => return None,
    })
}

/// Draws from the bottom of `area` up, and returns what is left of it.
fn draw_footer(
    view: &InboxState,
    theme: &Theme,
    now: i64,
    buffer: &mut Buffer,
    mut area: Rect,
) -> Rect {
    let screen_width = area.width;
    let mut take_rows = |wanted: u16| {
        let height = wanted.min(area.height);
        area.height -= height;
        Rect {
            y: area.bottom(),
            height,
            ..area
        }
    };

    let warning = match &view.message {
        Some(message) => Some(message.clone()),
        None => {
            let mut painter = Painter::new(buffer, take_rows(1));
            for Hint { key, meaning } in view.keymap.inbox_hints() {
                painter.put(&format!(" {key}"), theme.style(Role::Key));
                painter.put(&format!(" {meaning} "), theme.style(Role::Dim));
            }
            selected_problem(view, theme, now, screen_width)
        }
    };
    if let Some(text) = warning {
        let rows = take_rows(message::height(&text, screen_width));
        message::draw(theme, buffer, rows, &text, Role::Warning);
    }
    area
}

/// Why the selected pull request's review failed, if that does not fit in its own row, or else what
/// could not be read of it.
fn selected_problem(view: &InboxState, theme: &Theme, now: i64, width: u16) -> Option<String> {
    let entry = view.inbox.pulls.get(view.selected)?;
    let id = &entry.pull.id;
    let needed = MARGIN_WIDTH
        + spans_width(&details(
            theme,
            entry,
            format!("{id} · {}", entry.pull.author),
        ))
        + spans_width(&facts(theme, entry, now));
    if let Some(reason) = failure(entry)
        && needed > usize::from(width)
    {
        return Some(format!("The review of {id} failed: {reason}"));
    }
    entry.activity.as_ref()?.problems.first().cloned()
}

fn failure(entry: &InboxEntry) -> Option<&str> {
    let job = entry.job.as_ref()?;
    if job.state != JobState::Failed || job.ignored {
        return None;
    }
    job.detail.as_deref()
}

fn draw_margin(theme: &Theme, painter: &mut Painter, is_selected: bool, is_ticked: bool) {
    if is_selected {
        painter.set_base_style(theme.style(Role::Selection));
    }
    painter.put(
        if is_selected { "▌" } else { " " },
        theme.style(Role::Accent),
    );
    painter.put(if is_ticked { "✓ " } else { "  " }, theme.style(Role::Key));
}

fn draw_title(theme: &Theme, painter: &mut Painter, entry: &InboxEntry) {
    // A decision gets its colour only if it is about the whole of the latest revision.
    let outcome_role = match entry.decision {
        Some(decision) if !entry.stale && !entry.partial => signs::decision(decision, false).1,
        _ => Role::Dim,
    };
    painter.spans_at_end(
        &[theme.span(format!(" {} ", entry.decision_label()), outcome_role)],
        MIN_TITLE_WIDTH,
    );
    let title_width = width(&entry.pull.title).min(2 * MIN_TITLE_WIDTH);
    painter.spans_at_end(&hunk_counts(theme, entry), title_width);

    let mut style = theme.style(if entry.pull.draft {
        Role::Dim
    } else {
        Role::Text
    });
    if entry.needs_me() {
        style = style.bold();
    }
    painter.put_clipped(&entry.pull.title, style);
}

fn hunk_counts(theme: &Theme, entry: &InboxEntry) -> Vec<Span<'static>> {
    let mut spans = Vec::new();
    for (state, hunks) in &entry.heat {
        let role = if entry.stale {
            Role::Dim
        } else {
            Role::from(*state)
        };
        spans.push(theme.span(format!(" {} {hunks} ", signs::state(*state)), role));
    }
    spans
}

/// CI, size and age, as far as they are known.
fn facts(theme: &Theme, entry: &InboxEntry, now: i64) -> Vec<Span<'static>> {
    let mut facts = Vec::new();
    if let Some(activity) = &entry.activity {
        if !activity.problems.is_empty() {
            facts.push(("partly read".into(), Role::Warning));
        }
        if let Some(state) = activity.ci {
            facts.push((format!("CI {state}"), signs::check(state)));
        }
    }
    facts.push((entry.size_label(), Role::Dim));
    facts.push((entry.age_label(now), Role::Dim));
    facts.retain(|(text, _)| !text.is_empty());
    let spans = facts
        .into_iter()
        .map(|(text, role)| theme.span(format!(" {text} "), role));
    spans.collect()
}

/// The details, with as much of the pull request's name as leaves room for why it needs the user.
fn fitting_details(theme: &Theme, entry: &InboxEntry, room: usize) -> Vec<Span<'static>> {
    let id = entry.pull.id.to_string();
    let number = &id[entry.pull.id.project.repository.len()..];
    let author = &entry.pull.author;
    for name in [format!("{id} · {author}"), format!("{number} · {author}")] {
        let spans = details(theme, entry, name);
        if spans_width(&spans) <= room {
            return spans;
        }
    }
    details(theme, entry, number.into())
}

fn details(theme: &Theme, entry: &InboxEntry, name: String) -> Vec<Span<'static>> {
    let mut spans = vec![theme.span(name, Role::Dim)];
    let mut add = |text: &str, role: Role| {
        if !text.is_empty() {
            spans.push(theme.span(" · ", Role::Dim));
            spans.push(theme.span(text, role));
        }
    };

    if entry.pull.draft {
        add("draft", Role::Dim);
    }
    for need in entry.needs() {
        add(&need, Role::Key);
    }
    match failure(entry) {
        Some(reason) => add(&format!("failed: {reason}"), Role::Warning),
        None => add(&entry.job_label(), Role::Accent),
    }
    spans
}
