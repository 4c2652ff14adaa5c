//! Taking over the terminal, and giving it back whatever happens.

use std::io::{BufWriter, Stdout, Write, stdout};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::style::Print;
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::keyboard::{Reporting, background};
use crate::model::UserError;

const FRAME_BUFFER_BYTES: usize = 256 * 1024;
/// Parts of `TERM` that mean at least 256 colours.
const COLOURFUL_TERMS: [&str; 6] = ["256", "kitty", "alacritty", "ghostty", "wezterm", "foot"];

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// The terminal in raw mode, on its alternate screen. Dropping it restores the terminal.
pub struct Screen {
    terminal: std::mem::ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    reporting: Reporting,
}

impl Screen {
    pub fn take() -> std::io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(restore_on_panic);

        terminal::enable_raw_mode()?;
        IS_TAKEN.store(true, Ordering::SeqCst);

        // A frame is written in one segment, so that it is never seen half drawn.
        let output = BufWriter::with_capacity(FRAME_BUFFER_BYTES, stdout());
        let terminal =
            ratatui::Terminal::new(CrosstermBackend::new(output)).inspect_err(|_| restore())?;
        // Its own `drop` prints to stderr, which panics if the terminal has gone.
        let screen = Self {
            terminal: std::mem::ManuallyDrop::new(terminal),
            reporting: Reporting::Shortcuts,
        };
        execute!(
            stdout(),
            EnterAlternateScreen,
            terminal::Clear(terminal::ClearType::All),
            EnableMouseCapture,
            EnableBracketedPaste,
            Print(screen.reporting.start())
        )?;
        Ok(screen)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut ratatui::Frame)) -> std::io::Result<()> {
        self.terminal.draw(draw).map(drop)
    }

    /// Changes how much the terminal reports about keys, from the next frame on.
    pub fn set_reporting(&mut self, reporting: Reporting) -> std::io::Result<()> {
        if std::mem::replace(&mut self.reporting, reporting) == reporting {
            return Ok(());
        }
        let output = self.terminal.backend_mut();
        write!(output, "{}{}", Reporting::STOP, reporting.start())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

/// Restores the terminal before a panic on this thread is printed. If another thread dies, the
/// event loop notices, and goes on or leaves in good order.
fn restore_on_panic() {
    let previous_hook = std::panic::take_hook();
    let owner = std::thread::current().id();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().id() == owner {
            restore();
        }
        previous_hook(panic);
    }));
}

fn restore() {
    if !IS_TAKEN.swap(false, Ordering::SeqCst) {
        return;
    }

    // Each step is tried even if an earlier one fails. They all fail if the terminal has gone.
    let results = [
        execute!(
            stdout(),
            // Each screen has its own keyboard mode, so this comes before leaving ours.
            Print(Reporting::STOP),
            DisableBracketedPaste,
            DisableMouseCapture,
            LeaveAlternateScreen,
            cursor::Show
        ),
        terminal::disable_raw_mode(),
        stdout().flush(),
    ];
    if let Some(error) = results.into_iter().find_map(Result::err) {
        tracing::debug!(%error, "cannot restore the terminal");
    }
}

pub fn terminal_error(error: std::io::Error) -> UserError {
    UserError::new(
        format!("cannot use the terminal: {error}"),
        "run `swisscheese review`, which needs no terminal",
    )
}

/// An unset variable counts as empty.
fn env_var(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

pub fn has_true_colour() -> bool {
    matches!(env_var("COLORTERM").as_str(), "truecolor" | "24bit")
        || env_var("TERM").ends_with("-direct")
}

/// The theme that suits this terminal. It asks the terminal, so it must run before keys are being
/// read.
pub fn detect_theme() -> &'static str {
    if !env_var("NO_COLOR").is_empty() {
        return "mono";
    }
    let term = env_var("TERM");
    if !has_true_colour() && !COLOURFUL_TERMS.iter().any(|part| term.contains(part)) {
        return "ansi";
    }

    match background::is_light(&term) {
        Some(true) => "light",
        None if matches!(env_var("COLORFGBG").rsplit(';').next(), Some("7" | "15")) => "light",
        _ => "dark",
    }
}

/// The signals that ask a program to end.
pub struct Signals {
    interrupt: Signal,
    others: [Signal; 3],
}

impl Signals {
    pub fn listen() -> Result<Self, UserError> {
        let listen = |kind| {
            signal(kind).map_err(|error| {
                UserError::new(
                    format!("cannot handle signals: {error}"),
                    "check the limit on open files",
                )
            })
        };
        Ok(Self {
            interrupt: listen(SignalKind::interrupt())?,
            others: [
                listen(SignalKind::terminate())?,
                listen(SignalKind::hangup())?,
                listen(SignalKind::quit())?,
            ],
        })
    }

    pub async fn next(&mut self) {
        let [terminate, hangup, quit] = &mut self.others;
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
            _ = quit.recv() => {}
        }
    }

    /// Forgets a Ctrl-C that was meant for a program which had the terminal.
    pub async fn forget_interrupt(&mut self) {
        let pending = tokio::time::timeout(Duration::from_millis(10), self.interrupt.recv());
        if pending.await.is_ok() {
            tracing::debug!("ignored a Ctrl-C that was meant for another program");
        }
    }
}
