//! Taking over the terminal, and giving it back whatever happens.

use std::io::{BufWriter, Stdout, Write, stdout};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use terminal_colorsaurus::{QueryOptions, ThemeMode};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::model::UserError;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Dropping it restores the terminal.
pub struct Screen(std::mem::ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>);

impl Screen {
    pub fn take() -> std::io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let (report, owner) = (std::panic::take_hook(), std::thread::current().id());
            std::panic::set_hook(Box::new(move |panic| {
                // A worker that dies is noticed by the loop, which goes on or leaves in good order.
                if std::thread::current().id() == owner {
                    give_back();
                }
                report(panic);
            }));
        });
        terminal::enable_raw_mode()?;
        IS_TAKEN.store(true, Ordering::SeqCst);
        // A frame is written in one piece, so that it is never seen half drawn.
        let terminal = ratatui::Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(
            1 << 18,
            stdout(),
        )));
        // Its own `drop` prints to stderr if the terminal has gone, which panics.
        let screen = Self(std::mem::ManuallyDrop::new(
            terminal.inspect_err(|_| give_back())?,
        ));
        execute!(
            stdout(),
            EnterAlternateScreen,
            terminal::Clear(terminal::ClearType::All),
            EnableMouseCapture,
            EnableBracketedPaste
        )?;
        Ok(screen)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut ratatui::Frame)) -> std::io::Result<()> {
        self.0.draw(draw).map(drop)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

fn give_back() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(
            stdout(),
            DisableBracketedPaste,
            DisableMouseCapture,
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
        let _ = stdout().flush();
    }
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

pub fn has_true_colour() -> bool {
    matches!(variable("COLORTERM").as_str(), "truecolor" | "24bit")
        || variable("TERM").ends_with("-direct")
}

/// The theme that suits this terminal. It asks the terminal, so it must run before keys are being
/// read.
pub fn fitting_theme() -> &'static str {
    if !variable("NO_COLOR").is_empty() {
        return "mono";
    }
    let term = variable("TERM");
    if !has_true_colour()
        && !["256", "kitty", "alacritty", "ghostty", "wezterm", "foot"]
            .iter()
            .any(|sign| term.contains(sign))
    {
        return "ansi";
    }
    let mut options = QueryOptions::default();
    options.timeout = Duration::from_millis(500);
    match terminal_colorsaurus::theme_mode(options) {
        Ok(ThemeMode::Light) => "light",
        Err(_) if matches!(variable("COLORFGBG").rsplit(';').next(), Some("7" | "15")) => "light",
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
        let on = |kind| {
            signal(kind).map_err(|error| {
                UserError::new(
                    format!("cannot handle signals: {error}"),
                    "check the limit on open files",
                )
            })
        };
        Ok(Self {
            interrupt: on(SignalKind::interrupt())?,
            others: [
                on(SignalKind::terminate())?,
                on(SignalKind::hangup())?,
                on(SignalKind::quit())?,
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
        let _ = tokio::time::timeout(Duration::from_millis(10), self.interrupt.recv()).await;
    }
}
