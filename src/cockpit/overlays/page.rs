//! Text to read, in a box that scrolls.
//!
//! A [`Page`] says what the text is and which keys are its own. [`Pager`] makes an overlay of it,
//! so that all pages scroll and close alike.

use std::cmp::Reverse;
use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{Overlay, OverlayEvent, Response};
use crate::cockpit::actions::Action;
use crate::cockpit::bars::footer;
use crate::cockpit::keymap::{Hint, Key, Keymap};
use crate::cockpit::render::{Painter, TextBuilder, draw_box, rows};
use crate::cockpit::state::State;

/// Page widths in columns, where the screen has room.
pub const NARROW: u16 = 76;
pub const MEDIUM: u16 = 104;
pub const WIDE: u16 = 140;

pub trait Page: 'static {
    const MAX_WIDTH: u16 = MEDIUM;
    const SCROLLING: Scrolling = Scrolling::Plain;
    /// The action that opens the page, if doing it again should close it.
    const TOGGLED_BY: Option<Action> = None;
    /// Whether the page stays hidden until nothing covers it.
    const WAITS_UNTIL_ON_TOP: bool = false;
    /// See [`Overlay::decides`].
    const DECIDES: bool = false;

    /// Writes the text, and returns the title. It runs before each frame, so the page stays
    /// current.
    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String;

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        default_hints(keymap)
    }

    /// Handles a key of the page's own. `None` leaves it to the pager.
    fn handle_key(&mut self, _key: PageKey, _state: &mut State) -> Option<Response> {
        None
    }

    /// Whether `key`, which the page has handled, calls for its selection to be scrolled into view.
    fn has_moved_selection(&self, key: PageKey) -> bool {
        key.action.is_some_and(Action::moves_selection)
    }

    /// Learns which of the lines that it has written are on screen.
    fn note_visible(&mut self, _rows: Range<usize>) {}

    /// Handles an event that does not come from the user.
    fn on_background_event(&mut self, _event: OverlayEvent, _state: &mut State) {}
}

pub fn default_hints(keymap: &Keymap) -> Vec<Hint> {
    keymap.hints(&[(Action::Down, "scroll"), (Action::Back, "close")])
}

#[derive(PartialEq)]
pub enum Scrolling {
    /// The box is as high as its text.
    Plain,
    /// Like `Plain`, for text that others add to. What is on screen stays where it is.
    KeepsPlace,
    /// The page fills the screen, and stays at its end as it grows, until the user scrolls up.
    FollowsEnd,
    /// The page fills the screen and sees the motion keys first. Its selection is kept in view.
    FollowsSelection,
}

/// A key, with the action that it is bound to.
#[derive(Clone, Copy)]
pub struct PageKey {
    pub code: KeyCode,
    pub action: Option<Action>,
}

impl PageKey {
    pub fn is_enter(self) -> bool {
        self.code == KeyCode::Enter
    }

    pub fn is_back(self) -> bool {
        self.code == KeyCode::Esc || matches!(self.action, Some(Action::Back | Action::Quit))
    }

    fn closes_page(self) -> bool {
        self.is_back() || self.is_enter()
    }

    /// Passes the key's action on to the app if it is one of `allowed`. Enter and Esc are never
    /// passed on, whatever they are bound to.
    pub fn perform_if_in(self, allowed: &[Action]) -> Option<Response> {
        let action = self.action?;
        if self.closes_page() || !allowed.contains(&action) {
            return None;
        }
        Some(Response::Perform(action))
    }
}

pub struct Pager<P> {
    pub page: P,
    title: String,
    lines: Vec<Line<'static>>,
    area: Rect,
    /// The first line on screen.
    top: usize,
    follows_end: bool,
    has_selection_moved: bool,
}

impl<P: Page> Pager<P> {
    pub fn new(page: P) -> Self {
        Self {
            page,
            title: String::new(),
            lines: Vec::new(),
            area: Rect::ZERO,
            top: 0,
            follows_end: P::SCROLLING == Scrolling::FollowsEnd,
            has_selection_moved: false,
        }
    }

    fn visible_rows(&self) -> usize {
        usize::from(self.area.height.saturating_sub(2))
    }

    fn max_top(&self) -> usize {
        self.lines.len().saturating_sub(self.visible_rows())
    }

    fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows).min(self.max_top());
        self.follows_end = P::SCROLLING == Scrolling::FollowsEnd && self.top == self.max_top();
    }

    fn handle_key(&mut self, event: KeyEvent, state: &mut State) -> Response {
        let action = state.model.keymap.action(Key::from(event));
        let key = PageKey {
            code: event.code,
            action,
        };
        let motion = action.and_then(|action| action.rows(self.visible_rows() as isize));

        let is_for_page = motion.is_none() || P::SCROLLING == Scrolling::FollowsSelection;
        if is_for_page && let Some(response) = self.page.handle_key(key, state) {
            if P::SCROLLING == Scrolling::FollowsSelection {
                self.has_selection_moved = self.page.has_moved_selection(key);
            }
            return response;
        }
        if let Some(rows) = motion {
            self.scroll(rows);
            return Response::Stay;
        }

        match action {
            _ if key.closes_page() => Response::Cancel,
            Some(action) if P::TOGGLED_BY == Some(action) => Response::Cancel,
            Some(action @ (Action::Help | Action::Suspend)) => Response::Perform(action),
            _ => Response::Stay,
        }
    }
}

/// Returns the index in `lines` at which most of the `shown` ones are now. Of equally good places,
/// it is the nearest to `top`, where they were.
fn find_again(shown: &[&Line], lines: &[Line], top: usize) -> usize {
    let matches_at = |start: usize| {
        let pairs = shown.iter().zip(lines.iter().skip(start));
        pairs
            .filter(|(old, new)| !old.spans.is_empty() && **old == *new)
            .count()
    };
    let with_text = shown.iter().filter(|line| !line.spans.is_empty()).count();
    if matches_at(top) == with_text {
        return top;
    }
    let best =
        (0..lines.len()).max_by_key(|start| (matches_at(*start), Reverse(start.abs_diff(top))));
    // After a change of width or theme, a few lines may match by chance.
    match best {
        Some(start) if matches_at(start) * 3 >= with_text => start,
        _ => top,
    }
}

impl<P: Page> Overlay for Pager<P> {
    fn handle_event(&mut self, event: OverlayEvent, state: &mut State) -> Response {
        match event {
            OverlayEvent::Key(key) => return self.handle_key(key, state),
            OverlayEvent::Wheel {
                rows,
                forward: true,
            } => self.scroll(rows as isize),
            OverlayEvent::Wheel {
                rows,
                forward: false,
            } => self.scroll(-(rows as isize)),
            OverlayEvent::Paste(_) => {}
            event => self.page.on_background_event(event, state),
        }
        Response::Stay
    }

    fn layout(&mut self, state: &State, is_on_top: bool) {
        if P::WAITS_UNTIL_ON_TOP && !is_on_top {
            return;
        }

        let screen = state.screen;
        let width = screen.width.saturating_sub(2).min(P::MAX_WIDTH);
        let mut out = TextBuilder::new(&state.model.theme, usize::from(width.saturating_sub(4)));
        self.title = self.page.write(state, &mut out);
        if P::SCROLLING == Scrolling::KeepsPlace && self.top > 0 {
            let shown = self.lines.iter().skip(self.top).take(self.visible_rows());
            self.top = find_again(&shown.collect::<Vec<_>>(), &out.lines, self.top);
        }
        self.lines = out.lines;

        let mut height = screen.height.saturating_sub(3);
        let mut y = (screen.height - height) / 2;
        if matches!(P::SCROLLING, Scrolling::Plain | Scrolling::KeepsPlace) {
            height = usize::from(height).min(self.lines.len() + 2) as u16;
        }
        if P::SCROLLING == Scrolling::Plain {
            y = (screen.height - height) / 2;
        }
        self.area = Rect::new((screen.width - width) / 2, y, width, height);

        if std::mem::take(&mut self.has_selection_moved) {
            let min_top = out.selection.end.saturating_sub(self.visible_rows());
            self.top = self.top.max(min_top).min(out.selection.start);
        }
        if self.follows_end || self.top > self.max_top() {
            self.top = self.max_top();
        }
        self.page
            .note_visible(self.top..self.top + self.visible_rows());
    }

    fn draw(&self, state: &State, buffer: &mut Buffer) {
        let note = match self.max_top().saturating_sub(self.top) {
            0 => String::new(),
            below => format!(" {below} more ↓ "),
        };
        let inside = draw_box(&state.model.theme, buffer, self.area, &self.title, &note);
        for (line, row) in self.lines.iter().skip(self.top).zip(rows(inside)) {
            let mut painter = Painter::new(buffer, row);
            for span in &line.spans {
                painter.put(&span.content, span.style);
            }
        }
    }

    fn draw_footer(&self, state: &State, buffer: &mut Buffer) {
        footer::draw(state, buffer, &self.page.hints(&state.model.keymap));
    }

    fn takes_text(&self) -> bool {
        false
    }

    fn decides(&self) -> bool {
        P::DECIDES
    }
}
