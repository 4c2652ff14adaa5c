//! The one owner of the cockpit's state. Messages go in and effects come out; it does no I/O
//! itself.

mod choices;
mod colours;
mod fixing;
mod input;
mod mouse;
mod reading;
mod submitting;
mod triage;
mod verdicts;
mod writing;

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;

use crossterm::event::Event;
use ratatui::layout::Rect;

pub use colours::Colours;
pub use writing::Draft;

use self::verdicts::{Journey, Pending, Undo};
use super::Leave;
use super::actions::Action;
use super::diff::{Block, DiffPane, Geometry, Position, Search};
use super::draw::Areas;
use super::highlight::{Reply, Request};
use super::keymap::Keymap;
use super::model::Model;
use super::overlay::{Overlay, Page, Topic};
use super::theme::{Role, Theme};
use super::tree::{Tree, scrolled};
use crate::engine::{Command, Update};
use crate::model::{Annotation, Bookmark, FindingId, ReviewerName, UserError};
use crate::report::Filter;

pub enum Message {
    Input(Event),
    Engine(Update),
    Worker(Reply),
    /// The answer to [`Effect::LoadTheme`], with the names of all themes.
    Theme(Result<Box<Theme>, UserError>, Vec<String>),
    ThemesChanged,
    /// Time has passed.
    Tick,
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Engine(Command),
    Worker(Request),
    Copy(String),
    LoadTheme(String),
    StepAside(Errand),
    Leave(Leave),
}

/// A reason to give the terminal back for a while.
#[derive(Debug, PartialEq)]
pub enum Errand {
    /// A file, and a line by its number and its text.
    Edit(PathBuf, u32, String),
    Suspend,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pane {
    Hunks,
    Diff,
    Findings,
}

/// What a reviewer is doing, and when it was last heard from.
#[derive(Default)]
pub struct Pulse {
    pub doing: String,
    pub heard: i64,
}

pub struct App {
    pub model: Model,
    pub diff: DiffPane,
    pub tree: Tree,
    pub colours: Colours,
    pub focus: Pane,
    /// The finding that the verdict keys act on. Only the user's own moves change it.
    pub selected: Option<FindingId>,
    /// The first entry on show in the findings pane.
    pub list_top: usize,
    pub overlays: Vec<Overlay>,
    pub search: Option<Search>,
    /// Stands in for the hints until the next key.
    pub notice: Option<(String, Role)>,
    pub pulses: HashMap<ReviewerName, Pulse>,
    pub areas: Areas,
    pub now: i64,
    /// Whether the engine has yet to say what it will do.
    pub is_starting: bool,
    is_posting: bool,
    has_since: bool,
    size: Rect,
    shows_side_panes: bool,
    theme_names: Vec<String>,
    /// What was typed after `:packs`, while the list is on its way.
    asked_pack: Vec<String>,
    journey: Journey,
    /// What to do as each write is confirmed, oldest first.
    pending: VecDeque<(Pending, Option<Undo>)>,
    /// Whether the user has done anything yet. Until then, a bookmark may move the cursor.
    has_acted: bool,
    /// Whether the user has asked for the end of a diff that is still loading.
    wants_end: bool,
    stale: Stale,
    effects: Vec<Effect>,
}

/// What has changed since the last frame.
#[derive(Default)]
struct Stale {
    files: bool,
    review: bool,
    outline: bool,
}

impl App {
    pub fn new(
        keymap: Keymap,
        theme: Theme,
        theme_names: Vec<String>,
        filter: Filter,
        (width, height): (u16, u16),
    ) -> Self {
        Self {
            model: Model::new(keymap, theme, filter),
            diff: DiffPane::new(),
            tree: Tree::default(),
            colours: Colours::default(),
            focus: Pane::Diff,
            selected: None,
            list_top: 0,
            overlays: Vec::new(),
            search: None,
            notice: None,
            pulses: HashMap::new(),
            areas: Areas::default(),
            now: 0,
            is_starting: true,
            is_posting: false,
            has_since: false,
            size: Rect::new(0, 0, width, height),
            shows_side_panes: true,
            theme_names,
            asked_pack: Vec::new(),
            journey: Journey::default(),
            pending: VecDeque::new(),
            has_acted: false,
            wants_end: false,
            stale: Stale::default(),
            effects: Vec::new(),
        }
    }

    pub fn update(&mut self, message: Message) {
        match message {
            Message::Input(event) => {
                self.take_input(event);
                // Several keys may come before a frame, and each must find what the one before has
                // left.
                self.arrange();
            }
            Message::Engine(update) => self.take_update(update),
            Message::Worker(Reply::Colours {
                chunk,
                lines,
                is_final,
            }) => self.colours.take(chunk, lines, is_final),
            Message::Worker(Reply::Text(file, text)) => self.take_text(file, text),
            Message::ThemesChanged => self
                .effects
                .push(Effect::LoadTheme(self.model.theme.name.clone())),
            Message::Theme(loaded, names) => {
                self.theme_names = names;
                match loaded {
                    Ok(theme) => {
                        (self.model.theme, self.notice) = (*theme, None);
                        self.diff.refresh(&self.model, |_| true);
                    }
                    Err(error) => self.refuse(&error),
                }
            }
            Message::Tick => self.follow_log(),
        }
    }

    fn take_update(&mut self, update: Update) {
        update.apply_to(&mut self.model.review);
        match update {
            Update::Opened(..) | Update::File(_) => self.stale.files = true,
            Update::Loaded(_) => {
                // What turns out to be excluded does not fold away under a reader.
                let reading = self.diff.file(&self.model).filter(|_| self.has_acted);
                self.diff
                    .outline
                    .file_folds
                    .extend(reading.map(|file| (file, false)));
                (self.stale.files, self.stale.outline) = (true, true);
            }
            Update::Events(_) | Update::Interrupted => {
                (self.stale.review, self.is_starting) = (true, false)
            }
            Update::Annotated(signed) => {
                self.stale.review = true;
                self.stale.outline |= matches!(signed.annotation, Annotation::Seen { .. });
            }
            Update::Bookmark(bookmark) => self.resume_at(&bookmark),
            Update::Stored(result) => self.take_confirmation(result),
            Update::Proposal(proposal) => self
                .overlays
                .insert(0, Overlay::Page(Page::new(Topic::Proposal(proposal)))),
            Update::Activity { reviewer, doing } => {
                let pulse = self.pulses.entry(reviewer).or_default();
                pulse.heard = self.now;
                pulse.doing = doing.unwrap_or_else(|| std::mem::take(&mut pulse.doing));
            }
            Update::Log { reviewer, text } => {
                if let Some(Overlay::Page(Page {
                    topic: Topic::Log(shown, log),
                    ..
                })) = self.overlays.last_mut()
                    && *shown == reviewer
                {
                    *log = text;
                }
            }
            Update::Posted(posted) => self.take_receipt(posted),
            Update::Context(context) => self.model.context = Some(context),
            Update::Packs(packs) => {
                self.model.packs = packs;
                let words = std::mem::take(&mut self.asked_pack);
                self.offer(
                    Action::Packs,
                    &words.iter().map(String::as_str).collect::<Vec<_>>(),
                );
                self.model.packs.clear();
            }
            Update::Stats(stats) => self.model.stats = Some(stats),
            Update::Notice(text) => self.say(text),
            Update::Superseded(is_superseded) => self.model.is_superseded = is_superseded,
            Update::Rewritten(result) => self.take_rewrite(result),
            Update::Refused(error) | Update::Failed(error) => self.refuse(&error),
            Update::Idle => {
                self.is_starting = false;
                self.pulses.clear();
                self.follow_log();
            }
        }
    }

    /// Gets everything ready for a frame.
    pub fn prepare(&mut self, now: i64) {
        self.now = now;
        self.arrange();
        let request = self.colours.request(&self.model, &mut self.diff);
        self.effects.extend(request.map(Effect::Worker));
    }

    /// Brings all that is derived up to date.
    fn arrange(&mut self) {
        let stale = std::mem::take(&mut self.stale);
        if stale.review {
            let place = self.place_in_list().filter(|_| self.list_top > 0);
            let had_since =
                std::mem::replace(&mut self.has_since, self.model.review.since.is_some());
            let touched = self.model.review.settle();
            self.model.refresh();
            self.selected = self.selected.take().map(|id| {
                self.model
                    .review
                    .findings
                    .get(&id)
                    .map_or(id, |merged| merged.id.clone())
            });
            if let Some((was, is)) = place.zip(self.place_in_list()) {
                self.list_top = (self.list_top + is).saturating_sub(was);
            }
            self.diff.refresh(&self.model, |block| {
                if let Block::Hunk(hunk) = block {
                    touched.contains(&hunk)
                } else {
                    true
                }
            });
            self.extend_queue();
            // What is on show is chosen once, so that nothing moves.
            if !had_since && self.model.review.since.is_some() {
                self.narrow_to_changes();
            }
        }
        if stale.files {
            self.diff.outline.extend(&self.model);
            self.tree.rebuild(&self.model);
        }
        self.areas = Areas::new(
            self.size,
            self.focus,
            self.shows_side_panes,
            self.diff.geometry.is_split,
            &self.model,
            self.is_starting,
        );
        let geometry = Geometry {
            width: usize::from(self.areas.diff.width.saturating_sub(Areas::DIFF_MARGINS)),
            ..self.diff.geometry
        };
        self.diff.height = usize::from(self.areas.diff.height.saturating_sub(1));
        if stale.outline || geometry != self.diff.geometry {
            self.diff
                .rearrange(&self.model, |pane| pane.geometry = geometry);
        }
        if stale.files && self.wants_end {
            self.diff.go_to_end(&self.model);
        }
        self.diff.look(&self.model);
        if let Some(block) = self.diff.block().filter(|_| self.focus != Pane::Hunks) {
            self.tree.follow(&self.model, block);
        }
        let tree_height = usize::from(self.areas.hunks.height.saturating_sub(1));
        self.tree.top = scrolled(
            self.tree.top,
            self.tree.selected,
            tree_height,
            self.tree.rows.len(),
        );
        let (entries, listed) = (self.areas.list_entries(), self.model.listed.len());
        self.list_top = self
            .place_in_list()
            .map_or(self.list_top.min(listed.saturating_sub(entries)), |at| {
                scrolled(self.list_top, at, entries, listed)
            });
        let is_page = |overlay: &&mut Overlay| matches!(overlay, Overlay::Page(_));
        // Under an editor, a page shows what is being written. A question is not read until it is
        // on top.
        let is_on_top = self
            .overlays
            .last_mut()
            .is_some_and(|overlay| is_page(&overlay));
        if let Some(Overlay::Page(page)) = self.overlays.iter_mut().rfind(is_page)
            && (is_on_top || !matches!(page.topic, Topic::Proposal(_)))
        {
            page.compose(&self.model, self.size, self.now);
        }
    }

    pub fn place_in_list(&self) -> Option<usize> {
        self.selected
            .as_ref()
            .and_then(|selected| self.model.listed.iter().position(|id| id == selected))
    }

    fn resume_at(&mut self, bookmark: &Bookmark) {
        self.arrange();
        let index = &self.model.review.index;
        let nearest = || {
            let (path, line) = bookmark.near.as_ref()?;
            index
                .all()
                .filter(|hunk| index.file(*hunk).path == *path)
                .min_by_key(|hunk| index.hunk(*hunk).new_start.abs_diff(*line))
        };
        let block = index
            .number(bookmark.hunk)
            .or_else(nearest)
            .and_then(|hunk| self.diff.outline.position(Block::Hunk(hunk)));
        if let Some(block) = block.filter(|_| !self.has_acted) {
            let layout = self.diff.layout(&self.model, block);
            let row = layout.lines.get(bookmark.line).and_then(|code| {
                let (side, number) = code.address();
                layout.row_of(&super::diff::Spot::Line(side, number, 0))
            });
            self.diff.put(
                &self.model,
                Position {
                    block,
                    row: row.unwrap_or(0),
                },
                bookmark.row,
            );
        }
    }

    /// What is left to store when the cockpit closes, however it closes.
    pub fn farewell(&mut self) -> Vec<Command> {
        self.overlays
            .drain(..)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|overlay| self.close(overlay));
        let bookmark = self
            .diff
            .here()
            .zip(self.diff.hunk())
            .filter(|_| self.has_acted)
            .map(|(here, hunk)| {
                let code = (0..=here.at.row)
                    .rev()
                    .find_map(|row| here.layout.codes(row).next());
                let own = here.layout.lines.iter().filter(|line| line.is_in_hunk);
                let line = code
                    .and_then(|code| own.into_iter().position(|line| std::ptr::eq(line, code)))
                    .unwrap_or(usize::MAX);
                let index = &self.model.review.index;
                let near = Some((index.file(hunk).path.clone(), index.hunk(hunk).new_start));
                Command::Bookmark(Bookmark {
                    hunk: index.hunk(hunk).id,
                    line,
                    row: self.diff.y,
                    near,
                })
            });
        let writes = self
            .take_effects()
            .into_iter()
            .filter_map(|effect| match effect {
                Effect::Engine(
                    command @ (Command::Annotate(_) | Command::Apply(..) | Command::Undo(_)),
                ) => Some(command),
                _ => None,
            });
        writes.chain(bookmark).collect()
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub fn is_leaving(&self) -> bool {
        self.effects
            .iter()
            .any(|effect| matches!(effect, Effect::Leave(_) | Effect::StepAside(_)))
    }

    /// Whether anything on screen moves by itself. If not, the cockpit sleeps.
    pub fn is_animated(&self) -> bool {
        self.model.review.roster.is_working()
    }

    pub fn is_first_screen_full(&self) -> bool {
        self.diff.visible.len() >= self.diff.height || !self.model.review.info.revision.is_empty()
    }

    fn follow_log(&mut self) {
        if let Some(Overlay::Page(Page {
            topic: Topic::Log(reviewer, _),
            ..
        })) = self.overlays.last()
        {
            self.command(Command::ReadLog(reviewer.clone()));
        }
    }

    fn command(&mut self, command: Command) {
        self.effects.push(Effect::Engine(command));
    }

    fn show(&mut self, topic: Topic) {
        self.overlays.push(Overlay::Page(Page::new(topic)));
    }

    fn say(&mut self, text: impl Into<String>) {
        self.notice = Some((text.into(), Role::Text));
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        self.notice = Some((text.into(), Role::Warning));
    }

    fn refuse(&mut self, error: &UserError) {
        self.complain(format!("{}; {}", error.cause, error.hint));
    }
}
