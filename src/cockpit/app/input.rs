//! Routes terminal events. The top overlay gets all of them. Without one, a key is looked up in the
//! keymap and performed, and the mouse goes to the pane under it.

use crossterm::event::{Event, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::App;
use super::commands::{self, choices, view};
use crate::cockpit::keyboard::layouts::{self, Binding};
use crate::cockpit::keymap::Key;
use crate::cockpit::overlays::{OverlayEvent, Response, Viewer};
use crate::cockpit::panes::{PaneId, PaneInput};
use crate::model::printable;

/// How many rows of text one notch of the mouse wheel scrolls.
const WHEEL_ROWS: usize = 3;

pub fn handle_event(app: &mut App, event: Event) {
    match event {
        Event::Key(key) if key.kind != KeyEventKind::Release => handle_key(app, key, None),
        Event::Mouse(mouse) => handle_mouse(app, mouse),
        // Only a text field takes a paste. Anywhere else its letters would be taken for marks.
        Event::Paste(text) => {
            let text = text.replace("\r\n", "\n").replace('\r', "\n");
            send_to_overlay(app, OverlayEvent::Paste(&printable(&text)));
        }
        Event::Resize(width, height) => app.state.screen = Rect::new(0, 0, width, height),
        _ => {}
    }
}

pub fn handle_key(app: &mut App, event: KeyEvent, place: Option<char>) {
    app.has_user_acted = true;
    app.state.notice = None;
    app.state.panes.diff.follows_end = false;

    let event = match translate(app, event, place) {
        Ok(event) => event,
        Err(message) => return app.state.warn(message),
    };
    if app.has_overlay() {
        send_to_overlay(app, OverlayEvent::Key(event));
    } else if let Some(action) = app.state.model.keymap.action(Key::from(event)) {
        commands::perform(app, action);
    }
}

/// The key that `event` stands for in the user's keyboard layout, or else what to tell them.
pub fn translate(app: &mut App, event: KeyEvent, place: Option<char>) -> Result<KeyEvent, String> {
    if app.takes_text() {
        return Ok(layouts::in_text_field(event, place));
    }
    let binding = |key| match app.state.model.keymap.action(key) {
        Some(action) if action.decides() => Binding::Decides,
        Some(_) => Binding::Harmless,
        None => Binding::Unbound,
    };
    app.translator.translate(event, place, binding)
}

fn send_to_overlay(app: &mut App, event: OverlayEvent) {
    match app.overlays.handle_event(event, &mut app.state) {
        Response::Stay => {}
        Response::Cancel => app.overlays.cancel_top(&mut app.state),
        Response::Done => app.overlays.pop(),
        Response::DoneWithAll => app.overlays.close_all(&mut app.state),
        Response::Open(overlay) => app.overlays.push(overlay),
        Response::Perform(action) => commands::perform(app, action),
        Response::DoneAndPerform(action) => {
            app.overlays.pop();
            match app.overlays.position::<Viewer>() {
                Some(_) => send_to_overlay(app, event),
                None => commands::perform(app, action),
            }
        }
        Response::Picked { pick, arguments } => {
            app.overlays.pop();
            choices::on_picked(app, pick, &arguments);
        }
    }
}

fn handle_mouse(app: &mut App, mouse: MouseEvent) {
    app.has_user_acted = true;
    let is_wheel = matches!(
        mouse.kind,
        MouseEventKind::ScrollDown | MouseEventKind::ScrollUp
    );
    let forward = mouse.kind == MouseEventKind::ScrollDown;
    if app.has_overlay() {
        if is_wheel {
            send_to_overlay(
                app,
                OverlayEvent::Wheel {
                    rows: WHEEL_ROWS,
                    forward,
                },
            );
        }
        return;
    }

    let panes = &mut app.state.panes;
    if is_wheel
        && panes
            .areas
            .answer
            .contains(Position::new(mouse.column, mouse.row))
    {
        let rows = WHEEL_ROWS as isize;
        return panes.answer.scroll(if forward { rows } else { -rows });
    }
    let is_click = mouse.kind == MouseEventKind::Down(MouseButton::Left);
    if is_click
        && panes
            .areas
            .heat
            .contains(Position::new(mouse.column, mouse.row))
    {
        let column = usize::from(mouse.column);
        if let Some(block) = panes.block_at_heat_column(&app.state.model, column) {
            app.state.show_whole_change();
            app.state.panes.go_to_block(&app.state.model, block);
        }
        return;
    }
    let Some((pane, area)) = panes.areas.pane_at(Position::new(mouse.column, mouse.row)) else {
        return;
    };
    let is_diff = pane == PaneId::Diff;
    let is_drag = mouse.kind == MouseEventKind::Drag(MouseButton::Left);
    let is_sideways = matches!(
        mouse.kind,
        MouseEventKind::ScrollLeft | MouseEventKind::ScrollRight
    );

    if is_wheel {
        panes.focus = pane;
        let rows = if is_diff { WHEEL_ROWS } else { 1 };
        view::send_to_pane(app, PaneInput::Move { rows, forward });
    } else if is_sideways && is_diff && !panes.diff.geometry.wraps {
        panes.focus = pane;
        let right = mouse.kind == MouseEventKind::ScrollRight;
        view::send_to_pane(app, PaneInput::Sideways { right });
    } else if is_click || (is_drag && is_diff) {
        panes.focus = pane;
        app.state.notice = None;
        // A pane's first row is its title.
        if let Some(row) = usize::from(mouse.row - area.y).checked_sub(1) {
            let is_last_column = mouse.column + 1 == area.right();
            view::send_to_pane(
                app,
                PaneInput::Click {
                    row,
                    is_drag,
                    is_last_column,
                },
            );
        }
    }
}
