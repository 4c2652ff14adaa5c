//! What can lie on top of the panes. Overlays are a stack, and the top one has the keys.

mod context;
mod debate;
mod finding;
mod pages;
mod picker;
mod pull;
mod stats;
mod writer;

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use tui_textarea::{CursorMove, TextArea, WrapMode};

pub use debate::{role, sign};
pub use picker::{Choice, Pick, Picker};
pub use pull::{Preview, about};
pub use writer::Writer;

use super::Leave;
use super::actions::Action;
use super::app::Draft;
use super::diff::Anchor;
use super::model::Model;
use crate::engine::Proposal;
use crate::model::{Dimension, FindingId, Mark, ReviewerName, printable};

/// A key within this many milliseconds of a question appearing was not an answer to it.
const TIME_TO_READ: i64 = 400;

pub enum Overlay {
    Page(Page),
    Picker(Box<Picker>),
    Editor(Box<Editor>),
    Prompt(Prompt),
}

impl Overlay {
    /// Has a page scroll to what is selected on it, the next time that it is written.
    pub fn follow_selection(&mut self) {
        if let Self::Page(page) = self {
            page.follows_selection = true;
        }
    }
}

pub enum Topic {
    TradeOffs,
    Pull,
    Thread(usize),
    /// Of this hunk.
    Context(usize),
    Preview(Preview),
    Receipt(String),
    /// The suggestion of this finding, before it is written.
    Apply(FindingId),
    Task(String),
    Stats(Dimension),
    Help,
    Summary,
    Finding(FindingId),
    Log(ReviewerName, String),
    Proposal(Proposal),
    Leave(Leave),
}

/// Text to read, in a box that scrolls.
pub struct Page {
    pub topic: Topic,
    pub title: String,
    pub lines: Vec<Line<'static>>,
    /// The keys that work on it, each with what it does.
    pub hints: Vec<(String, &'static str)>,
    pub area: Rect,
    pub top: usize,
    /// A log stays at its end as it grows, until the user scrolls up.
    follows_end: bool,
    follows_selection: bool,
    shown_at: Option<i64>,
}

impl Page {
    pub fn new(topic: Topic) -> Self {
        let (title, lines, hints, area) = Default::default();
        Self {
            follows_end: matches!(topic, Topic::Log(..)),
            topic,
            title,
            lines,
            hints,
            area,
            top: 0,
            follows_selection: false,
            shown_at: None,
        }
    }

    /// Writes the page anew, for the present state and screen.
    pub fn compose(&mut self, model: &Model, screen: Rect, now: i64) {
        let widest = match self.topic {
            Topic::Help | Topic::Stats(_) | Topic::Log(..) | Topic::Context(_) => 140,
            Topic::Summary
            | Topic::Apply(_)
            | Topic::Task(_)
            | Topic::TradeOffs
            | Topic::Finding(_)
            | Topic::Pull
            | Topic::Thread(_)
            | Topic::Preview(_) => 104,
            Topic::Proposal(_) | Topic::Leave(_) | Topic::Receipt(_) => 76,
        };
        let width = screen.width.saturating_sub(2).min(widest);
        let mut writer = Writer::new(&model.theme, usize::from(width.saturating_sub(4)));
        (self.title, self.hints) = pages::write(&self.topic, model, &mut writer);
        self.lines = writer.lines;
        let wanted = if matches!(self.topic, Topic::Log(..) | Topic::Preview(_)) {
            usize::MAX
        } else {
            self.lines.len() + 2
        };
        let height = wanted.min(usize::from(screen.height.saturating_sub(3))) as u16;
        self.area = Rect::new(
            (screen.width - width) / 2,
            (screen.height - height) / 2,
            width,
            height,
        );
        if std::mem::take(&mut self.follows_selection) {
            self.top = self
                .top
                .max(writer.selection.end.saturating_sub(self.rows()))
                .min(writer.selection.start);
        }
        self.top = if self.follows_end {
            self.last_top()
        } else {
            self.top.min(self.last_top())
        };
        self.shown_at.get_or_insert(now);
    }

    fn rows(&self) -> usize {
        usize::from(self.area.height.saturating_sub(2))
    }

    pub fn last_top(&self) -> usize {
        self.lines.len().saturating_sub(self.rows())
    }

    pub fn has_been_read(&self, now: i64) -> bool {
        self.shown_at.is_some_and(|then| now - then >= TIME_TO_READ)
    }

    /// Returns whether `action` is a motion.
    pub fn scroll(&mut self, action: Action) -> bool {
        let Some(rows) = action.rows(self.rows() as isize) else {
            return false;
        };
        self.top = self.top.saturating_add_signed(rows).min(self.last_top());
        self.follows_end = matches!(self.topic, Topic::Log(..)) && self.top == self.last_top();
        true
    }
}

pub struct Editor {
    pub draft: Draft,
    pub area: TextArea<'static>,
    pub original: String,
    /// What was last given to the store.
    pub sent: String,
}

impl Editor {
    pub fn new(draft: Draft, text: &str) -> Self {
        let mut area = TextArea::from(printable(text).lines());
        area.set_cursor_line_style(Style::new());
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.move_cursor(CursorMove::Bottom);
        area.move_cursor(CursorMove::End);
        Self {
            draft,
            area,
            original: text.to_owned(),
            sent: text.to_owned(),
        }
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n").trim_end().to_owned()
    }
}

/// One line of input.
pub struct Field(pub Box<TextArea<'static>>);

impl Default for Field {
    fn default() -> Self {
        let mut area = Box::<TextArea>::default();
        area.set_cursor_line_style(Style::new());
        Self(area)
    }
}

impl Field {
    pub fn text(&self) -> String {
        self.0.lines().join(" ")
    }
}

/// A question on the bottom row.
pub struct Prompt {
    pub field: Field,
    pub question: Question,
}

pub enum Question {
    /// With the view to return to.
    Search(Option<Anchor>),
    Reason(Vec<FindingId>, Mark),
    Debate(FindingId),
}
