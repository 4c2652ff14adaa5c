//! Waits for the user's input. It reads only when asked, so it never takes an editor's keys.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crossterm::event::Event;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::Instant;

use super::decode::{self, Decoded, Input};

/// How long an Esc may wait for the rest of a sequence that a slow connection has split.
const ESCAPE_TIMEOUT: Duration = Duration::from_millis(10);
const READ_BYTES: usize = 64 * 1024;

/// What has been read from the terminal and not used yet. There is one terminal, and what was
/// typed must outlive the query or the screen that happened to read it.
static UNREAD: Mutex<Unread> = Mutex::new(Unread {
    bytes: Vec::new(),
    inputs: VecDeque::new(),
});

struct Unread {
    /// The start of a sequence.
    bytes: Vec<u8>,
    inputs: VecDeque<Input>,
}

fn unread() -> MutexGuard<'static, Unread> {
    UNREAD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Opens the terminal for reading. Standard input is not the terminal if a patch was piped in.
pub(super) fn open_terminal() -> io::Result<File> {
    if io::stdin().is_terminal() {
        return Ok(io::stdin().as_fd().try_clone_to_owned()?.into());
    }
    // macOS cannot poll `/dev/tty`, so the device's own name is tried first.
    let open_by_name = || -> io::Result<OwnedFd> {
        let name = rustix::termios::ttyname(io::stdout(), Vec::new())?;
        let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::CLOEXEC;
        Ok(rustix::fs::open(name, flags, Mode::empty())?)
    };
    open_by_name().map_or_else(|_| File::open("/dev/tty"), |device| Ok(device.into()))
}

/// Reads what comes within `timeout`, and keeps the user's input for [`InputReader`]. Returns the
/// terminal's answers, or `None` if nothing came.
///
/// Until raw mode starts, the terminal turns Enter into a line feed. `is_early` turns it back.
pub(super) fn read(
    mut terminal: &File,
    timeout: Duration,
    is_early: bool,
) -> io::Result<Option<Vec<Decoded>>> {
    let timeout = Timespec::try_from(timeout).map_err(io::Error::other)?;
    match poll(&mut [PollFd::new(terminal, PollFlags::IN)], Some(&timeout)) {
        Ok(0) => return Ok(None),
        Ok(_) => {}
        Err(rustix::io::Errno::INTR) => return Ok(Some(Vec::new())),
        Err(error) => return Err(error.into()),
    }
    let mut buffer = [0; READ_BYTES];
    let length = match terminal.read(&mut buffer) {
        Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
        Ok(length) => length,
        Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => 0,
        Err(error) => return Err(error),
    };

    let mut unread = unread();
    // A terminal writes Alt and its letter at once, so an earlier Esc was a key of its own.
    let continues_sequence = matches!(buffer[..length], [] | [b'[' | b']' | b'O', _, ..]);
    if unread.bytes == b"\x1b" && !continues_sequence {
        end_ambiguous_key(&mut unread);
    }
    for &byte in &buffer[..length] {
        let is_enter = is_early && byte == b'\n';
        unread.bytes.push(if is_enter { b'\r' } else { byte });
    }
    let mut answers = Vec::new();
    for decoded in decode::drain(&mut unread.bytes) {
        match decoded {
            Decoded::Input(input) => unread.inputs.push_back(input),
            answer => answers.push(answer),
        }
    }
    Ok(Some(answers))
}

pub struct InputReader {
    terminal: AsyncFd<File>,
    resizes: Signal,
    last_read: Instant,
}

impl InputReader {
    /// Starts reading. The terminal must be in raw mode.
    #[expect(
        deprecated,
        reason = "the replacement is unsafe; this is sound, as the file is owned and never swapped"
    )]
    pub fn open() -> io::Result<Self> {
        Ok(Self {
            terminal: AsyncFd::with_interest(open_terminal()?, Interest::READABLE)?,
            resizes: signal(SignalKind::window_change())?,
            last_read: Instant::now(),
        })
    }

    /// Returns all that was typed before now. It is called once, right before the first frame.
    pub fn typed_ahead(&mut self) -> Vec<Input> {
        if let Err(error) = read(self.terminal.get_ref(), Duration::ZERO, true) {
            tracing::debug!(%error, "cannot read what was typed ahead");
        }
        let mut unread = unread();
        end_ambiguous_key(&mut unread);
        unread.inputs.drain(..).collect()
    }

    /// The next input, if it has been read already.
    pub fn try_next(&mut self) -> Option<Input> {
        unread().inputs.pop_front()
    }

    /// Waits for the next input. An error means that the terminal has been closed. Nothing is lost
    /// if the wait is cancelled.
    pub async fn next(&mut self) -> io::Result<Input> {
        loop {
            if let Some(input) = self.try_next() {
                return Ok(input);
            }
            let is_ambiguous = decode::ambiguous_key(&unread().bytes).is_some();
            tokio::select! {
                biased;
                _ = self.resizes.recv() => {
                    let (width, height) = crossterm::terminal::size()?;
                    return Ok(Event::Resize(width, height).into());
                }
                ready = self.terminal.readable() => {
                    let mut ready = ready?;
                    match read(self.terminal.get_ref(), Duration::ZERO, false)? {
                        Some(_) => self.last_read = Instant::now(),
                        None if ready.ready().is_read_closed() => {
                            return Err(ErrorKind::UnexpectedEof.into());
                        }
                        None => ready.clear_ready(),
                    }
                }
                () = tokio::time::sleep_until(self.last_read + ESCAPE_TIMEOUT), if is_ambiguous => {
                    end_ambiguous_key(&mut unread());
                }
            }
        }
    }
}

/// Takes an Esc that nothing has followed for a key.
fn end_ambiguous_key(unread: &mut Unread) {
    if let Some(key) = decode::ambiguous_key(&unread.bytes) {
        unread.bytes.clear();
        unread.inputs.push_back(key);
    }
}
