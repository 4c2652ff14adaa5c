//! The loop around [`App`]: it draws, runs the app's effects, and waits for the next message.
//!
//! Keys always come before background results, so the cockpit stays responsive while a large
//! change loads.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::Event;
use notify::Watcher;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::app::{App, Message, TypeAhead};
use super::keyboard::{Input, InputReader, Reporting};
use super::keymap::Keymap;
use super::navigator::Navigator;
use super::render::markdown::code_colours;
use super::state::{Effect, ExternalTask, Leave};
use super::terminal::{Screen, Signals, terminal_error};
use super::theme::Themes;
use super::view_model::ViewModel;
use super::{desktop, highlight};
use crate::change::Folds;
use crate::config::{Config, Folders};
use crate::engine::{ChangedFileReader, RunHandle, Update};
use crate::model::{UserError, now_millis};
use crate::report::Filter;
use crate::runtime::block_on;

/// Background results are drawn at most this often. Keys are drawn at once.
const FRAME_INTERVAL: Duration = Duration::from_millis(16);
/// After a costly frame they wait longer, so that a flood of findings leaves time for the keys.
const PAUSE_PER_FRAME_TIME: u32 = 10;
const MAX_FRAME_INTERVAL: Duration = Duration::from_millis(100);
/// How long background results are processed before a key gets its turn.
const MAX_BATCH_TIME: Duration = Duration::from_millis(3);
const SPINNER_INTERVAL: Duration = Duration::from_millis(125);

pub struct Setup<'a> {
    pub config: Config,
    pub folders: &'a Folders,
    pub keymap: Keymap,
    pub filter: Filter,
    /// Whether the run is reopened or played, so that no other can be started in its place.
    pub is_stored: bool,
    /// Whether a summary may come, so that room is kept for it from the first paint.
    pub expects_summary: bool,
}

/// Shows a run until the user leaves.
pub fn run(mut handle: RunHandle, setup: Setup) -> Result<Leave, UserError> {
    let themes = Themes::for_terminal(setup.folders);
    let theme = themes.load_configured(&setup.config)?;

    // A change that cannot be opened is reported before the screen is taken over.
    let (info, preview_files) = match handle.updates.blocking_recv() {
        Some(Update::Opened(info, files)) => (info, files),
        Some(Update::Failed(error)) => return Err(error),
        _ => return Err(engine_stopped()),
    };

    let size = crossterm::terminal::size().map_err(terminal_error)?;
    let new_app = |files: Vec<Arc<_>>| {
        let mut model = ViewModel::new(setup.keymap.clone(), theme.clone(), setup.filter.clone());
        model.is_stored = setup.is_stored;
        model.expects_summary = setup.expects_summary;
        let mut app = App::new(model, themes.names(), size);
        app.update(Message::Engine(Update::Opened(info.clone(), Vec::new())));
        for file in files {
            app.update(Message::Engine(Update::File(file)));
        }
        app
    };

    let (sender, background) = unbounded_channel();
    let replies = sender.clone();
    let highlighter = highlight::spawn((*info).clone(), move |reply| {
        send_to_loop(&replies, Message::Highlighter(reply));
    });
    let replies = sender.clone();
    let navigator =
        Navigator::spawn(move |reply| send_to_loop(&replies, Message::Navigator(reply)));
    let mut event_loop = EventLoop {
        app: new_app(Vec::new()),
        preview: Some(new_app(preview_files)),
        type_ahead: TypeAhead::default(),
        handle,
        themes,
        highlighter,
        navigator,
        background,
        copies: desktop::Copies::default(),
        screen: None,
    };

    tracing::debug!(?size, "opening the cockpit");
    let result = block_on(event_loop.run(sender));
    event_loop.shut_down()?;
    result
}

struct EventLoop {
    app: App,
    /// Shows the first few files, in place of `app`, until that has a screenful. It gets no keys,
    /// and its effects are never run.
    preview: Option<App>,
    /// The keys that came before `app` was on screen.
    type_ahead: TypeAhead,
    handle: RunHandle,
    themes: Themes,
    highlighter: std::sync::mpsc::Sender<highlight::Request>,
    navigator: Navigator,
    background: UnboundedReceiver<Message>,
    copies: desktop::Copies,
    screen: Option<Screen>,
}

impl EventLoop {
    async fn run(&mut self, sender: UnboundedSender<Message>) -> Result<Leave, UserError> {
        let mut signals = Signals::listen()?;
        let mut theme_watcher = watch_themes(&self.themes, sender.clone());
        self.screen = Some(Screen::take().map_err(terminal_error)?);
        let mut input = InputReader::open().map_err(terminal_error)?;
        for early in input.typed_ahead() {
            self.type_ahead.hold(early, now_millis());
        }
        let mut needs_draw = true;
        let mut next_frame = Instant::now();

        loop {
            if needs_draw {
                let started = Instant::now();
                if !self.draw() {
                    return Ok(Leave::Quit);
                }
                next_frame = Instant::now();
                if self.app.is_first_screen_full() {
                    let pause = started.elapsed() * PAUSE_PER_FRAME_TIME;
                    next_frame += pause.clamp(FRAME_INTERVAL, MAX_FRAME_INTERVAL);
                }
                needs_draw = false;
            }

            for effect in self.app.state.take_effects() {
                match effect {
                    Effect::Leave(leave) => return Ok(leave),
                    Effect::Engine(command) => self.handle.send(command),
                    Effect::Highlighter(request) => {
                        if self.highlighter.send(request).is_err() {
                            tracing::debug!("the syntax highlighter has stopped");
                        }
                    }
                    Effect::Navigator(request) => self.navigator.send(request),
                    Effect::FindFolds => find_folds(&self.app.state.model, sender.clone()),
                    Effect::Copy(text) => desktop::copy(text),
                    Effect::LoadTheme(name) => {
                        if theme_watcher.is_none() {
                            theme_watcher = watch_themes(&self.themes, sender.clone());
                        }
                        let theme = self.themes.load(&name).map(Box::new);
                        self.app.update(Message::Theme(theme, self.themes.names()));
                        needs_draw = true;
                    }
                    Effect::RunExternal(task) => {
                        self.run_external(task)?;
                        signals.forget_interrupt().await;
                        needs_draw = true;
                    }
                }
            }
            if needs_draw {
                continue;
            }

            // State changes only right before it is drawn, so a key always acts on what is on
            // screen.
            let animates = self.app.is_animated() || self.type_ahead.is_waiting();
            let next_message = async {
                if Instant::now() < next_frame {
                    tokio::time::sleep_until(next_frame.into()).await;
                }
                tokio::select! {
                    update = self.handle.updates.recv() => update.map(Message::Engine),
                    Some(message) = self.background.recv() => Some(message),
                    () = code_colours::changed() => Some(Message::CodeColoured),
                    () = tokio::time::sleep(SPINNER_INTERVAL), if animates => Some(Message::Tick),
                }
            };
            needs_draw = tokio::select! {
                biased;
                () = signals.next() => return Ok(Leave::Quit),
                event = input.next() => match event {
                    Ok(event) => {
                        self.handle_input(event, &mut input);
                        true
                    }
                    // The terminal has been closed.
                    Err(_) => return Ok(Leave::Quit),
                },
                message = next_message => {
                    self.handle_background(message.ok_or_else(engine_stopped)?)?;
                    true
                }
            };
        }
    }

    /// Draws a frame. Returns false if the terminal has been closed.
    fn draw(&mut self) -> bool {
        self.app.prepare(now_millis());
        if self.type_ahead.is_waiting() {
            self.type_ahead.replay(&mut self.app);
            self.app.prepare(now_millis());
        }
        if self.app.is_first_screen_full() || self.app.has_overlay() {
            self.preview = None;
        }
        if let Some(preview) = &mut self.preview {
            preview.prepare(now_millis());
        }

        let app = self.preview.as_ref().unwrap_or(&self.app);
        let Some(screen) = &mut self.screen else {
            return false;
        };
        let reporting = if app.takes_text() {
            Reporting::Text
        } else {
            Reporting::Shortcuts
        };
        screen.set_reporting(reporting).is_ok()
            && screen.draw(|frame| app.draw(frame.buffer_mut())).is_ok()
    }

    /// Handles `first` and the events queued behind it.
    fn handle_input(&mut self, first: Input, reader: &mut InputReader) {
        let started = Instant::now();
        let mut next = Some(first);
        while let Some(input) = next.take() {
            self.app.state.now = now_millis();
            let is_typed = matches!(input.event, Event::Key(_) | Event::Paste(_));
            if is_typed && (self.preview.is_some() || self.type_ahead.is_waiting()) {
                self.type_ahead.hold(input, now_millis());
                let shown = self.preview.as_ref().unwrap_or(&self.app);
                if !shown.state.model.review.index.files().is_empty() {
                    self.type_ahead.note_code_was_seen();
                }
                if self.preview.is_none() {
                    // The user sees the change, so this key must not wait behind the earlier ones.
                    self.type_ahead.stop_waiting();
                }
            } else {
                self.app.update(Message::from(input));
            }
            if started.elapsed() < FRAME_INTERVAL && !self.app.state.is_leaving_screen() {
                next = reader.try_next();
            }
        }
    }

    /// Handles `first` and the background results queued behind it.
    fn handle_background(&mut self, first: Message) -> Result<(), UserError> {
        let started = Instant::now();
        let mut message = first;
        self.app.state.now = now_millis();
        loop {
            if let Message::Engine(Update::Failed(error)) = message {
                return Err(error);
            }
            self.app.update(message);
            if started.elapsed() >= MAX_BATCH_TIME {
                return Ok(());
            }

            message = if let Ok(next) = self.background.try_recv() {
                next
            } else if let Ok(update) = self.handle.updates.try_recv() {
                Message::Engine(update)
            } else {
                return Ok(());
            };
        }
    }

    /// Gives the terminal back until `task` has finished.
    fn run_external(&mut self, task: ExternalTask) -> Result<(), UserError> {
        self.screen = None;
        let result = match task {
            ExternalTask::Edit(code) => {
                let info = &self.app.state.model.review.info;
                desktop::edit_code(&code, info, &mut self.copies).map(|note| {
                    if let Some(note) = note {
                        self.app.state.inform(note);
                    }
                })
            }
            ExternalTask::Compose(text) => {
                let composed = desktop::compose(&text);
                if let Some(text) = composed.text {
                    self.app.update(Message::Composed(text));
                }
                composed.problem.map_or(Ok(()), Err)
            }
            ExternalTask::Suspend => desktop::suspend(),
        };

        self.screen = Some(Screen::take().map_err(terminal_error)?);
        let (width, height) = crossterm::terminal::size().map_err(terminal_error)?;
        self.app
            .update(Message::Input(Event::Resize(width, height)));
        if let Err(message) = result {
            self.app.state.warn(message);
        }
        Ok(())
    }

    /// Restores the terminal, and waits until everything is stored.
    fn shut_down(&mut self) -> Result<(), UserError> {
        self.screen = None;
        tracing::debug!("closing the cockpit");
        for command in self.app.on_exit() {
            self.handle.send(command);
        }
        self.handle.close();

        // A mark made with the last key must not be lost in silence.
        while let Some(update) = self.handle.updates.blocking_recv() {
            if let Update::Stored(Err(error)) | Update::Posted(Err(error)) | Update::Failed(error) =
                update
            {
                return Err(error);
            }
        }
        Ok(())
    }
}

fn send_to_loop(sender: &UnboundedSender<Message>, message: Message) {
    if sender.send(message).is_err() {
        tracing::debug!("a background result arrived after the cockpit had closed");
    }
}

/// Starts a thread that looks for moved and re-spaced blocks, and sends them to the loop.
fn find_folds(model: &ViewModel, sender: UnboundedSender<Message>) {
    let info = model.review.info.clone();
    let files = model.review.index.files().to_vec();
    std::thread::spawn(move || {
        let mut reader = None;
        let folds = Folds::find(&info, &files, &mut |file, side| {
            let reader = reader.get_or_insert_with(|| ChangedFileReader::open(&info));
            Some(reader.read(file, side)?.text)
        });
        send_to_loop(&sender, Message::Folds(folds));
    });
}

/// Watches the user's theme folder, if they have one, so that edits show at once.
fn watch_themes(
    themes: &Themes,
    sender: UnboundedSender<Message>,
) -> Option<notify::RecommendedWatcher> {
    if !themes.folder.is_dir() {
        return None;
    }

    let folder = themes.folder.clone();
    let on_event = move |event: notify::Result<notify::Event>| match event {
        Ok(event) => {
            let is_in_folder = event.paths.iter().any(|path| path.starts_with(&folder));
            if is_in_folder && !event.kind.is_access() {
                send_to_loop(&sender, Message::ThemesChanged);
            }
        }
        Err(error) => tracing::debug!(%error, "missed a change in the theme folder"),
    };
    let start = || -> notify::Result<_> {
        let mut watcher = notify::recommended_watcher(on_event)?;
        watcher.watch(&themes.folder, notify::RecursiveMode::NonRecursive)?;
        Ok(watcher)
    };
    match start() {
        Ok(watcher) => Some(watcher),
        Err(error) => {
            tracing::debug!(%error, "cannot watch the theme folder");
            None
        }
    }
}

fn engine_stopped() -> UserError {
    UserError::new(
        "the review stopped unexpectedly",
        "this is a bug in Swisscheese; your saved marks and comments are kept, so \
         open the review again",
    )
}
