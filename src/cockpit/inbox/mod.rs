//! The screen on which pull requests are picked. It has a loop of its own, because it shows no
//! review. It paints at once, and `worker` fetches the list and sends commands behind it.

mod draw;
mod state;
#[cfg(test)]
mod tests;
mod worker;

pub use state::{InboxExit, InboxState};
pub use worker::InboxSources;

use super::keyboard::InputReader;
use super::terminal::{Screen, Signals, terminal_error};
use super::theme::{Theme, Themes};
use crate::config::{Config, Folders};
use crate::model::{UserError, now_millis};
use crate::runtime::block_on;

/// Shows the inbox until the user leaves it. Each visit refreshes the list.
pub fn inbox(
    state: &mut InboxState,
    config: &Config,
    folders: &Folders,
) -> Result<InboxExit, UserError> {
    state.refresh();
    let theme = Themes::for_terminal(folders).load_configured(config)?;
    block_on(run(state, &theme))
}

async fn run(state: &mut InboxState, theme: &Theme) -> Result<InboxExit, UserError> {
    let mut signals = Signals::listen()?;
    let mut screen = Screen::take().map_err(terminal_error)?;
    let mut reader = InputReader::open().map_err(terminal_error)?;
    for input in reader.typed_ahead() {
        if let Some(exit) = state.handle_input(input) {
            return Ok(exit);
        }
    }

    // A terminal that cannot be drawn on or read from has been closed.
    while screen
        .draw(|frame| draw::draw(state, theme, now_millis(), frame.buffer_mut()))
        .is_ok()
    {
        tokio::select! {
            biased;
            () = signals.next() => break,
            input = reader.next() => {
                let Ok(input) = input else { break };
                if let Some(exit) = state.handle_input(input) {
                    return Ok(exit);
                }
            }
            Some(reply) = state.worker.replies.recv() => state.handle_reply(reply),
        }
    }
    Ok(InboxExit::Quit)
}
