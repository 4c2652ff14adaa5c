//! The top row: what is being reviewed, and the decision so far.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::cockpit::render::text::{clip, width};
use crate::cockpit::render::{Painter, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;
use crate::model::{Decision, HunkState, pluralize};

/// On a narrower screen, the hunk counts have only their signs.
const MIN_WIDTH_FOR_WORDS: usize = 130;

pub fn draw(model: &ViewModel, buffer: &mut Buffer, area: Rect) {
    let theme = &model.theme;
    let mut painter = Painter::new(buffer, area);
    painter.set_base_style(theme.style(Role::Bar));
    painter.skip(1);

    let mut right = vec![Span::raw(" ")];
    if let Some(pull) = &model.review.info.pull
        && let Some(state) = pull.check_state()
    {
        right.push(theme.span(format!("CI {state} "), signs::check(state)));
    }
    let open_threads = model.open_threads().count();
    if open_threads > 0 {
        right.push(theme.span(format!(" » {open_threads} "), Role::Heading));
    }
    match &model.outcome {
        Some(outcome) => right.extend(results(
            model,
            outcome.decision,
            painter.remaining() >= MIN_WIDTH_FOR_WORDS,
        )),
        None => right.extend(change_size(model)),
    }
    painter.spans_at_end(&right, 0);
    draw_title(model, &mut painter);
}

/// How many hunks are in each state, and the decision.
fn results(model: &ViewModel, decision: Decision, with_words: bool) -> Vec<Span<'static>> {
    let review = &model.review;
    let states = [
        HunkState::Flagged,
        HunkState::Contested,
        HunkState::Unreviewed,
        HunkState::Clear,
    ];
    let mut spans = Vec::new();
    for state in states {
        let hunks = model.totals.hunk_states.get(&state).copied().unwrap_or(0);
        if hunks > 0 {
            let word = if with_words {
                format!(" {state}")
            } else {
                String::new()
            };
            spans.push(
                model
                    .theme
                    .span(format!(" {} {hunks}{word} ", signs::state(state)), state),
            );
        }
    }
    let (word, role) = signs::decision(decision, review.panel.is_working());
    spans.push(Span::raw(" "));
    spans.push(Span::styled(
        format!(" {word} "),
        model.theme.style(role).bold().reversed(),
    ));
    spans
}

fn change_size(model: &ViewModel) -> [Span<'static>; 3] {
    let theme = &model.theme;
    let files = model.review.index.files();
    let added = model.totals.added;
    let removed = model.totals.removed;
    let loading = if model.is_loaded() { "" } else { "loading… " };
    [
        theme.span(
            format!("{loading}{} ", pluralize(files.len(), "file")),
            Role::Dim,
        ),
        theme.span(format!("+{added} "), Role::AddedSign),
        theme.span(format!("-{removed} "), Role::RemovedSign),
    ]
}

fn draw_title(model: &ViewModel, painter: &mut Painter) {
    let info = &model.review.info;
    let scope = match model.shown_part() {
        Some(part) => model.history.title(part),
        None => info.scope.clone(),
    };
    let mut details = if info.title.is_empty() {
        scope
    } else {
        format!(" · {scope}")
    };
    let title_width = painter
        .remaining()
        .saturating_sub(width(&details))
        .max(painter.remaining() / 3);
    painter.put(
        &clip(&info.title, title_width),
        model.theme.style(Role::Text).bold(),
    );

    let authors: Vec<&str> = info
        .author_families
        .iter()
        .map(|family| family.as_str())
        .collect();
    if !authors.is_empty() {
        details += &format!(" · by {}", authors.join(", "));
    }
    let role = if model.shown_part().is_some() {
        Role::Accent
    } else {
        Role::Dim
    };
    painter.put_clipped(&details, model.theme.style(role));
}
