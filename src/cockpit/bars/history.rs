//! One row for what is new since the user last looked or, while the panes show a part of the
//! history, for which part that is.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::cockpit::actions::Action;
use crate::cockpit::details::history;
use crate::cockpit::render::Painter;
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;
use crate::engine::HistoryPart;

pub fn text(state: &State) -> Option<String> {
    match state.model.shown_part() {
        Some(part) => Some(history::description(&state.model, part, state.now)),
        None => history::news(&state.model, state.now),
    }
}

/// The key that leads from here to the other diff, and what it shows.
fn hint(state: &State) -> Option<(Action, &'static str)> {
    match state.model.shown_part() {
        Some(HistoryPart::Commit(_)) => Some((Action::Back, "whole change")),
        Some(HistoryPart::Revisions { .. }) => Some((Action::Changes, "whole change")),
        None => {
            let revisions = state.model.history.revisions()?;
            revisions.previous?;
            let is_old = revisions.last_look().map(|look| look.0) == Some(revisions.current);
            Some((Action::Changes, if is_old { "last diff" } else { "diff" }))
        }
    }
}

pub fn draw(state: &State, buffer: &mut Buffer, area: Rect) {
    let Some(text) = text(state) else { return };
    let theme = &state.model.theme;
    let mut painter = Painter::new(buffer, area);
    painter.set_base_style(theme.style(Role::Bar));
    if let Some((action, words)) = hint(state) {
        let key = state.model.keymap.label(action);
        let hint = [
            theme.span(format!(" {key}"), Role::Key),
            theme.span(format!(" {words} "), Role::Dim),
        ];
        painter.spans_at_end(&hint, 0);
    }
    painter.put_clipped(&format!(" {text}"), theme.style(Role::Text));
}
