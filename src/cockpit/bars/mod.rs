//! The rows above and below the panes. They take no input, and only show the state.

mod banner;
pub mod footer;
mod header;
mod heat;
mod history;
mod status;

use ratatui::buffer::Buffer;

use super::panes::BarHeights;
use super::render::message;
use super::state::State;

pub fn heights(state: &State) -> BarHeights {
    let footer = match &state.notice {
        Some(notice) => message::height(&notice.text, state.screen.width),
        None => 1,
    };
    BarHeights {
        banner: u16::from(banner::text(&state.model).is_some()),
        history: u16::from(history::text(state).is_some()),
        status: u16::from(state.model.expects_findings()),
        footer,
    }
}

/// Draws every bar but the footer, which belongs to whatever has the keys.
pub fn draw(state: &State, buffer: &mut Buffer) {
    let areas = &state.panes.areas;
    header::draw(&state.model, buffer, areas.header);
    heat::draw(state, buffer, areas.heat);
    banner::draw(&state.model, buffer, areas.banner);
    history::draw(state, buffer, areas.history);
    status::draw(&state.model, state.now, buffer, areas.status);
}
