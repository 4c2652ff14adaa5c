//! The terminal UI.
//!
//! [`app::App`] owns all state: messages go in, effects come out, and drawing only reads it. This
//! file is the loop around it, and the only place where the effects happen.

mod actions;
mod app;
mod desktop;
mod diff;
mod draw;
mod highlight;
mod inbox;
mod keymap;
mod model;
mod overlay;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod theme;
mod tree;

use std::task::Poll;
use std::time::{Duration, Instant};

use crossterm::event::{Event, EventStream, MouseEventKind};
use futures_util::StreamExt;
use notify::Watcher;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

pub use inbox::{Errand, InboxPlace, inbox};
pub use keymap::Keymap;
pub use terminal::Signals;

use self::app::{App, Effect, Message};
use self::terminal::Screen;
use self::theme::Themes;
use crate::config::{Config, Folders};
use crate::engine::{RunHandle, Update};
use crate::model::{UserError, now};
use crate::report::Filter;

/// Results from the background are drawn at most this often. Keys are drawn at once.
const FRAME: Duration = Duration::from_millis(16);
/// For how long those results may be taken in before a key gets its turn.
const INTAKE: Duration = Duration::from_millis(3);
const SPINNER: Duration = Duration::from_millis(125);

pub struct Setup<'a> {
    pub config: Config,
    pub folders: &'a Folders,
    pub keymap: Keymap,
    pub filter: Filter,
    /// Whether the run is reopened or played, so that no other can be started in its place.
    pub is_stored: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Leave {
    /// To have every voter review with this pack, or with its own.
    WithPack(Option<String>),
    Quit,
    ForDemo,
    /// To open the change again as it is now.
    Reload,
}

pub fn block_on<T>(work: impl Future<Output = Result<T, UserError>>) -> Result<T, UserError> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(broken)?
        .block_on(work)
}

/// Whether the cockpit would start with these keys and this theme.
pub fn check_settings(config: &Config, folders: &Folders) -> Result<(), UserError> {
    Keymap::new(config)?;
    config
        .theme
        .iter()
        .filter(|name| *name != "auto")
        .try_for_each(|_| starting_theme(config, folders).map(drop))
}

fn starting_theme(config: &Config, folders: &Folders) -> Result<(Themes, theme::Theme), UserError> {
    let themes = Themes {
        folder: folders.themes(),
        true_colour: terminal::has_true_colour(),
    };
    let chosen = config.theme.as_deref().filter(|name| *name != "auto");
    let theme = themes.load(chosen.unwrap_or_else(|| terminal::fitting_theme()))?;
    Ok((themes, theme))
}

pub fn run(mut handle: RunHandle, setup: Setup) -> Result<Leave, UserError> {
    let (themes, theme) = starting_theme(&setup.config, setup.folders)?;
    // What cannot be opened is refused before the screen is touched.
    let (info, glimpse) = match handle.updates.blocking_recv() {
        Some(Update::Opened(info, glimpse)) => (info, glimpse),
        Some(Update::Failed(error)) => return Err(error),
        _ => return Err(engine_gone()),
    };
    let (inform, background) = unbounded_channel();
    let replies = inform.clone();
    let worker = highlight::spawn((*info).clone(), move |reply| {
        drop(replies.send(Message::Worker(reply)))
    });
    let size = crossterm::terminal::size().map_err(broken)?;
    let [app, glimpse] = [Vec::new(), glimpse].map(|files| {
        let mut app = App::new(
            setup.keymap.clone(),
            theme.clone(),
            themes.names(),
            setup.filter.clone(),
            size,
        );
        app.model.is_stored = setup.is_stored;
        let updates = std::iter::once(Update::Opened(info.clone(), Vec::new()))
            .chain(files.into_iter().map(Update::File));
        updates.for_each(|update| app.update(Message::Engine(update)));
        app
    });
    let mut cockpit = Cockpit {
        app,
        glimpse: Some(glimpse),
        handle,
        themes,
        worker,
        background,
        screen: None,
    };
    let left = block_on(cockpit.run(inform));
    cockpit.screen = None;
    cockpit
        .app
        .farewell()
        .into_iter()
        .for_each(|command| cockpit.handle.send(command));
    cockpit.handle.close();
    // A verdict given with the last key must not be lost in silence.
    while let Some(update) = cockpit.handle.updates.blocking_recv() {
        if let Update::Stored(Err(error)) | Update::Posted(Err(error)) | Update::Failed(error) =
            update
        {
            return Err(error);
        }
    }
    left
}

struct Cockpit {
    app: App,
    /// Drawn in place of `app` until that has a screenful. It takes no keys, and its effects never
    /// happen.
    glimpse: Option<App>,
    handle: RunHandle,
    themes: Themes,
    worker: std::sync::mpsc::Sender<highlight::Request>,
    background: UnboundedReceiver<Message>,
    screen: Option<Screen>,
}

impl Cockpit {
    async fn run(&mut self, inform: UnboundedSender<Message>) -> Result<Leave, UserError> {
        let mut signals = Signals::listen()?;
        let mut watcher = watch_themes(&self.themes, inform.clone());
        self.screen = Some(Screen::take().map_err(broken)?);
        let mut input = EventStream::new();
        let (mut is_stale, mut quiet_until) = (true, Instant::now());
        loop {
            if is_stale {
                self.app.prepare(now());
                self.glimpse
                    .take_if(|_| self.app.is_first_screen_full() || !self.app.overlays.is_empty());
                self.glimpse
                    .iter_mut()
                    .for_each(|glimpse| glimpse.prepare(now()));
                let app = self.glimpse.as_ref().unwrap_or(&self.app);
                // A terminal that cannot be drawn on has been closed.
                if self
                    .screen
                    .as_mut()
                    .is_none_or(|screen| screen.draw(|frame| draw::draw(app, frame)).is_err())
                {
                    return Ok(Leave::Quit);
                }
                quiet_until = Instant::now()
                    + if self.app.is_first_screen_full() {
                        FRAME
                    } else {
                        Duration::ZERO
                    };
            }
            let effects = self.app.take_effects();
            is_stale = false;
            for effect in effects {
                match effect {
                    Effect::Leave(leave) => return Ok(leave),
                    Effect::Engine(command) => self.handle.send(command),
                    Effect::Worker(request) => drop(self.worker.send(request)),
                    Effect::Copy(text) => desktop::copy(text),
                    Effect::LoadTheme(name) => {
                        watcher = watcher.or_else(|| watch_themes(&self.themes, inform.clone()));
                        self.app.update(Message::Theme(
                            self.themes.load(&name).map(Box::new),
                            self.themes.names(),
                        ));
                        is_stale = true;
                    }
                    Effect::StepAside(errand) => {
                        // The reader would take the other program's keys.
                        drop(input);
                        self.step_aside(errand)?;
                        signals.forget_interrupt().await;
                        (input, is_stale) = (EventStream::new(), true);
                    }
                }
            }
            if is_stale {
                continue;
            }
            let is_animated = self.app.is_animated();
            // State changes only right before it is drawn, so a key always acts on what is on
            // screen.
            let later = async {
                if Instant::now() < quiet_until {
                    tokio::time::sleep_until(quiet_until.into()).await;
                }
                tokio::select! {
                    update = self.handle.updates.recv() => update.map(Message::Engine),
                    Some(message) = self.background.recv() => Some(message),
                    () = tokio::time::sleep(SPINNER), if is_animated => Some(Message::Tick),
                }
            };
            is_stale = tokio::select! {
                biased;
                () = signals.next() => return Ok(Leave::Quit),
                event = input.next() => match event {
                    Some(Ok(event)) => self.take_input(event, &mut input).await,
                    _ => return Ok(Leave::Quit),
                },
                message = later => self.take_results(message.ok_or_else(engine_gone)?)?,
            };
        }
    }

    /// Takes in one event, and those that wait behind it. Returns whether there is anything new to
    /// draw.
    async fn take_input(&mut self, first: Event, input: &mut EventStream) -> bool {
        let (mut next, mut is_stale, started) = (Some(first), false, Instant::now());
        while let Some(event) = next.take() {
            if !matches!(&event, Event::Mouse(mouse) if mouse.kind == MouseEventKind::Moved) {
                self.app.now = now();
                self.app.update(Message::Input(event));
                is_stale = true;
            }
            if started.elapsed() < FRAME && !self.app.is_leaving() {
                // Polled with the task's own waker: the stream keeps the first one that it is
                // given.
                let polled =
                    std::future::poll_fn(|context| Poll::Ready(input.poll_next_unpin(context)))
                        .await;
                next = if let Poll::Ready(Some(Ok(event))) = polled {
                    Some(event)
                } else {
                    None
                };
            }
        }
        is_stale
    }

    fn take_results(&mut self, first: Message) -> Result<bool, UserError> {
        let (mut next, started) = (Some(first), Instant::now());
        self.app.now = now();
        while let Some(message) = next.take() {
            if let Message::Engine(Update::Failed(error)) = message {
                return Err(error);
            }
            self.app.update(message);
            if started.elapsed() < INTAKE {
                next = self
                    .background
                    .try_recv()
                    .ok()
                    .or_else(|| self.handle.updates.try_recv().ok().map(Message::Engine));
            }
        }
        Ok(true)
    }

    fn step_aside(&mut self, errand: app::Errand) -> Result<(), UserError> {
        self.screen = None;
        let done = match errand {
            app::Errand::Edit(path, ..) if !path.is_file() => {
                Err(format!("{} is not in the work tree", path.display()))
            }
            app::Errand::Edit(path, line, text) => {
                desktop::edit(&path, desktop::line_today(&path, line, &text))
            }
            app::Errand::Suspend => {
                rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)
                    .map_err(|error| error.to_string())
            }
        };
        self.screen = Some(Screen::take().map_err(broken)?);
        let (width, height) = crossterm::terminal::size().map_err(broken)?;
        self.app
            .update(Message::Input(Event::Resize(width, height)));
        done.err()
            .into_iter()
            .for_each(|trouble| self.app.complain(trouble));
        Ok(())
    }
}

/// None if the user has no folder for themes.
fn watch_themes(
    themes: &Themes,
    inform: UnboundedSender<Message>,
) -> Option<notify::RecommendedWatcher> {
    let folder = themes.folder.clone();
    let on_change = move |event: notify::Result<notify::Event>| {
        if event.is_ok_and(|event| {
            !event.kind.is_access() && event.paths.iter().any(|path| path.starts_with(&folder))
        }) {
            let _ = inform.send(Message::ThemesChanged);
        }
    };
    let mut watcher = themes
        .folder
        .is_dir()
        .then(|| notify::recommended_watcher(on_change).ok())??;
    watcher
        .watch(&themes.folder, notify::RecursiveMode::NonRecursive)
        .ok()?;
    Some(watcher)
}

fn broken(error: std::io::Error) -> UserError {
    UserError::new(
        format!("cannot use the terminal: {error}"),
        "use `swisscheese review` where there is none",
    )
}

fn engine_gone() -> UserError {
    UserError::new(
        "the engine stopped without a word",
        "this is a bug; all that was confirmed is stored",
    )
}
