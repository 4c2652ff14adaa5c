//! The read-only viewer, which fills the screen with a file of the reviewed revision.
//!
//! The file and the cursor are in `State::navigation`, where the search prompt and the jumps can
//! reach them. This file has the keys and the drawing.

use std::ops::Range;

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::{Clear, Widget};

use super::prompt::{Prompt, PromptLine};
use super::{Overlay, OverlayEvent, Response};
use crate::cockpit::actions::Action;
use crate::cockpit::bars::footer;
use crate::cockpit::keymap::Key;
use crate::cockpit::panes::diff::Search;
use crate::cockpit::render::text::{clip_start, glyphs};
use crate::cockpit::render::{Painter, rows};
use crate::cockpit::state::{Effect, FileView, State, ViewPosition};
use crate::cockpit::theme::{Role, Theme};
use crate::model::{ChangeInfo, Head, Side, printable};

const SHORT_COMMIT_LENGTH: usize = 7;
/// The title leaves out its note unless this many columns remain for the path.
const MIN_PATH_COLUMNS: usize = 20;

pub struct Viewer;

impl Viewer {
    /// The rows between the title and the footer.
    pub fn text_area(state: &State) -> Rect {
        let screen = state.screen;
        let height = screen
            .height
            .saturating_sub(1 + state.panes.areas.footer.height);
        let mut area = Rect::new(0, 1, screen.width, height);
        let answer = state.panes.areas.answer;
        if answer.x > 0 {
            area.width = answer.x;
        } else if !answer.is_empty() {
            area.height = answer.y.saturating_sub(1);
        }
        area
    }
}

impl Overlay for Viewer {
    fn handle_event(&mut self, event: OverlayEvent, state: &mut State) -> Response {
        match event {
            OverlayEvent::Key(key) => match state.model.keymap.action(Key::from(key)) {
                Some(action) => perform(action, state),
                None if key.code == KeyCode::Esc => perform(Action::Back, state),
                None => Response::Stay,
            },
            OverlayEvent::Wheel { rows, forward } => {
                if let Some(view) = &mut state.navigation.view {
                    view.move_by(if forward {
                        rows as isize
                    } else {
                        -(rows as isize)
                    });
                }
                Response::Stay
            }
            _ => Response::Stay,
        }
    }

    fn draw(&self, state: &State, buffer: &mut Buffer) {
        let Some(view) = &state.navigation.view else {
            return;
        };
        let theme = &state.model.theme;
        Clear.render(buffer.area, buffer);
        buffer.set_style(buffer.area, theme.style(Role::Text));
        draw_title(state, view, buffer);
        state
            .panes
            .answer
            .draw(&state.model, state.panes.areas.answer, buffer);

        let mut screen_rows = rows(view.area);
        for number in view.position.top..=view.last_line() {
            for bytes in view.rows_of(number) {
                let Some(row) = screen_rows.next() else {
                    return;
                };
                let mut painter = Painter::new(buffer, row);
                draw_gutter(theme, view, number, bytes.start == 0, &mut painter);
                draw_code(theme, view, number, bytes, &mut painter);
            }
        }
    }

    fn draw_footer(&self, state: &State, buffer: &mut Buffer) {
        let view = state.navigation.view.as_ref();
        let actions: &[_] = if view.is_some_and(|view| view.search.is_some()) {
            &[
                (Action::Next, "next match"),
                (Action::Previous, "previous"),
                (Action::Back, "end the search"),
            ]
        } else {
            &[
                (Action::Definition, "definition"),
                (Action::Uses, "uses"),
                (Action::JumpBack, "back"),
                (Action::Search, "search"),
                (Action::Files, "files"),
                (Action::Back, "to the diff"),
                (Action::Edit, "editor"),
                (Action::Ask, "ask"),
            ]
        };
        footer::draw(state, buffer, &state.model.keymap.hints(actions));
    }

    fn takes_text(&self) -> bool {
        false
    }

    fn on_cancel(&mut self, state: &mut State) {
        state.navigation.close_view();
    }
}

fn perform(action: Action, state: &mut State) -> Response {
    let keymap = &state.model.keymap;
    let Some(view) = &mut state.navigation.view else {
        return Response::Cancel;
    };
    let page = view.area.height.saturating_sub(2).max(2);
    if let Some(lines) = action.rows(page as isize) {
        view.move_by(lines);
        return Response::Stay;
    }

    match action {
        Action::Definition
        | Action::Uses
        | Action::JumpBack
        | Action::Files
        | Action::Edit
        | Action::Ask
        | Action::Help
        | Action::Suspend => return Response::Perform(action),
        Action::Back if view.search.is_some() => view.search = None,
        Action::Back | Action::Quit => return Response::Cancel,
        Action::Search => {
            let prompt = FileSearchPrompt {
                origin: view.position,
                wrapped: view.wraps,
            };
            return Response::Open(Box::new(PromptLine::new(prompt)));
        }
        Action::Next | Action::Previous if view.search.is_none() => {
            let key = keymap.label(Action::Search);
            state.inform(format!("There is no search to repeat; {key} starts one"));
        }
        Action::Next | Action::Previous => go_to_match(state, action == Action::Next),
        Action::Wrap => view.toggle_wrap(),
        Action::Left | Action::Right if view.wraps => {
            let key = keymap.label(Action::Wrap);
            state.inform(format!("Lines are wrapped; {key} unwraps them"));
        }
        Action::Left | Action::Right => view.scroll_sideways(action == Action::Right),
        Action::Copy => {
            let line = printable(view.line(view.position.line)).to_string();
            state.emit(Effect::Copy(line));
            state.inform("Copied 1 line");
        }
        _ => {
            let key = keymap.label(Action::Back);
            state.inform(format!("That key works in the diff; {key} returns to it"));
        }
    }
    Response::Stay
}

fn go_to_match(state: &mut State, forward: bool) {
    if let Some(view) = &mut state.navigation.view
        && !view.go_to_match(forward)
        && let Some(search) = &view.search
    {
        let message = format!("No match for {}", search.text);
        state.warn(message);
    }
}

fn draw_title(state: &State, view: &FileView, buffer: &mut Buffer) {
    let theme = &state.model.theme;
    let mut painter = Painter::new(buffer, Rect::new(0, 0, view.area.width, 1));
    painter.set_base_style(theme.style(Role::Bar));

    let version = match view.side {
        Side::Old => "before the change".into(),
        Side::New => version_name(&state.model.review.info),
    };
    let place = match view.file.text.line_count() {
        0 => "empty".into(),
        lines => format!("line {}/{lines}", view.position.line),
    };
    let note = format!(" read-only · {version} · {place} ");
    painter.spans_at_end(&[theme.span(note, Role::Dim)], MIN_PATH_COLUMNS);
    painter.skip(1);
    let path = clip_start(&view.file.path, painter.remaining());
    painter.put(&path, theme.style(Role::Accent));
}

fn version_name(info: &ChangeInfo) -> String {
    match &info.head {
        Head::Commit(id) => format!("at {}", id.get(..SHORT_COMMIT_LENGTH).unwrap_or(id)),
        Head::Index => "staged".into(),
        Head::WorkTree | Head::Patch => "work tree".into(),
    }
}

fn draw_gutter(theme: &Theme, view: &FileView, number: u32, is_first: bool, painter: &mut Painter) {
    if number == view.position.line {
        painter.set_base_style(theme.style(Role::Selection));
        painter.put("▌", theme.style(Role::Accent));
    } else {
        painter.skip(1);
    }

    let digits = view.digits();
    if is_first {
        painter.put(
            &format!("{number:>digits$} "),
            theme.style(Role::LineNumber),
        );
    } else {
        painter.skip(digits + 1);
    }
    let sign = if view.added_lines.contains(&number) {
        "+ "
    } else {
        "  "
    };
    painter.put(sign, theme.style(Role::AddedSign));
}

fn draw_code(
    theme: &Theme,
    view: &FileView,
    number: u32,
    bytes: Range<usize>,
    painter: &mut Painter,
) {
    let line = view.line(number);
    let tokens = view.tokens(number);
    let scroll_x = view.position.scroll_x;
    let mut matches = None;
    let mut column = 0;
    for glyph in glyphs(&line[bytes.clone()]) {
        let is_scrolled_off = column < scroll_x;
        column += glyph.width;
        if is_scrolled_off {
            painter.skip(column.saturating_sub(scroll_x));
            continue;
        }

        // The last cell of a line that is cut off says so.
        let at = bytes.start + glyph.at;
        let has_more = at + glyph.symbol.len() < bytes.end;
        if glyph.width > painter.remaining() || (has_more && glyph.width == painter.remaining()) {
            painter.take_end(1).put("›", theme.style(Role::Accent));
            return;
        }

        let started = tokens.partition_point(|(start, _)| *start as usize <= at);
        let mut style = match tokens[..started].last() {
            Some((_, token)) => theme.token(*token),
            None => Style::new(),
        };
        if glyph.is_stand_in {
            style = style.patch(theme.style(Role::Warning));
        }
        if let Some(search) = &view.search {
            let matches =
                matches.get_or_insert_with(|| search.matches_near(line, &(at..bytes.end)));
            if matches.iter().any(|range| range.contains(&at)) {
                style = style.patch(theme.style(Role::Search));
            }
        }
        painter.glyph(&glyph, style);
    }
}

/// Searches the viewer's file as the user types.
struct FileSearchPrompt {
    /// The place that each search starts from, and that cancelling returns to.
    origin: ViewPosition,
    /// Whether lines were wrapped there. A match far along a line unwraps them.
    wrapped: bool,
}

impl Prompt for FileSearchPrompt {
    const LABEL: &'static str = " /";

    fn on_change(&mut self, text: &str, state: &mut State) {
        if let Some(view) = &mut state.navigation.view {
            view.position = self.origin;
            view.wraps = self.wrapped;
            view.search = Search::new(text);
        }
        go_to_match(state, true);
    }

    fn on_submit(&mut self, text: &str, state: &mut State) {
        self.on_change(text, state);
        if state.notice.is_some() {
            self.on_cancel(state);
        }
    }

    fn on_cancel(&mut self, state: &mut State) {
        self.on_change("", state);
    }

    fn warning(&self, state: &State) -> Option<&'static str> {
        if state.notice.is_some() {
            Some("no match ")
        } else {
            None
        }
    }
}
