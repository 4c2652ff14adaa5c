//! The full-screen terminal interface.
//!
//! [`app::App`] owns all state. Messages go in, effects come out, and drawing only reads it, so
//! tests can feed it keys without a terminal. `event_loop` runs the effects.
//!
//! Each module uses only those listed after it:
//!
//! - `app` routes input and performs actions.
//! - `overlays` are the pages, pickers and text fields on top of the panes.
//! - `bars` are the rows above and below the panes.
//! - `state` is what actions and overlays change.
//! - `panes` are the hunk tree, the diff and the findings list.
//! - `details` and `render` turn the review into text, and text into terminal cells.
//! - `view_model` is the review with the user's filter, theme and keys.
//! - `keyboard` reads the terminal's input, in any layout.

mod actions;
mod app;
mod bars;
mod desktop;
mod details;
mod event_loop;
mod highlight;
mod hunk_names;
mod inbox;
mod inbox_actions;
mod keyboard;
mod keymap;
mod navigator;
mod overlays;
mod panes;
mod render;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod view_model;

pub use event_loop::{Setup, run};
pub use inbox::{InboxExit, InboxSources, InboxState, inbox};
pub use keymap::Keymap;
pub use state::Leave;
pub use terminal::Signals;

use crate::config::{Config, Folders};
use crate::model::UserError;

/// Checks that the cockpit would start with the configured keys and theme.
pub fn check_settings(config: &Config, folders: &Folders) -> Result<(), UserError> {
    Keymap::new(config)?;
    if let Some(name) = theme::configured_name(config) {
        theme::Themes::for_terminal(folders).load(name)?;
    }
    Ok(())
}
