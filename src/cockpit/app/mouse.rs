//! The wheel and clicks.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::{App, Pane};
use crate::cockpit::actions::Action;
use crate::cockpit::overlay::Overlay;

const WHEEL_ROWS: usize = 3;

impl App {
    pub(super) fn take_mouse(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        let panes = [
            (Pane::Hunks, self.areas.hunks),
            (Pane::Diff, self.areas.diff),
            (Pane::Findings, self.areas.findings),
        ];
        let pane = panes.into_iter().find(|(_, area)| area.contains(at));
        let is_down = mouse.kind == MouseEventKind::ScrollDown;
        self.has_acted = true;
        match (mouse.kind, self.overlays.last_mut(), pane) {
            (
                MouseEventKind::ScrollDown | MouseEventKind::ScrollUp,
                Some(Overlay::Page(page)),
                _,
            ) => {
                (0..WHEEL_ROWS)
                    .for_each(|_| _ = page.scroll(if is_down { Action::Down } else { Action::Up }));
            }
            (_, Some(_), _) | (_, _, None) => {}
            (MouseEventKind::ScrollDown | MouseEventKind::ScrollUp, _, Some((pane, _))) => {
                self.focus = pane;
                self.go(if pane == Pane::Diff { WHEEL_ROWS } else { 1 }, is_down);
            }
            (
                MouseEventKind::ScrollLeft | MouseEventKind::ScrollRight,
                _,
                Some((Pane::Diff, _)),
            ) if !self.diff.geometry.wraps => {
                self.focus = Pane::Diff;
                self.go_sideways(mouse.kind == MouseEventKind::ScrollRight);
            }
            (MouseEventKind::Down(MouseButton::Left), _, Some((pane, area))) => {
                self.click(pane, area, at, false)
            }
            (MouseEventKind::Drag(MouseButton::Left), _, Some((Pane::Diff, area))) => {
                self.click(Pane::Diff, area, at, true)
            }
            _ => {}
        }
    }

    fn click(&mut self, pane: Pane, area: Rect, at: Position, is_drag: bool) {
        (self.focus, self.notice) = (pane, None);
        // A pane's first row is its title.
        let Some(row) = usize::from(at.y - area.y).checked_sub(1) else {
            return;
        };
        match pane {
            Pane::Hunks if self.tree.top + row == self.tree.selected => {
                self.tree.fold(&self.model, None)
            }
            Pane::Hunks if self.tree.top + row < self.tree.rows.len() => {
                self.select_in_tree(self.tree.top + row)
            }
            Pane::Findings if row / 2 < self.areas.list_entries() => {
                self.model
                    .listed
                    .get(self.list_top + row / 2)
                    .cloned()
                    .into_iter()
                    .for_each(|id| self.go_to_finding(&id));
            }
            Pane::Diff if at.x + 1 == area.right() => {
                self.diff.go_to_share(
                    &self.model,
                    row as f64 / self.diff.height.saturating_sub(1).max(1) as f64,
                );
                self.follow_cursor();
            }
            Pane::Diff => {
                if let Some(target) = self.diff.visible.get(row).map(|visible| visible.at) {
                    self.diff.selection = self
                        .diff
                        .selection
                        .or(Some(self.diff.cursor))
                        .filter(|_| is_drag);
                    self.diff.put(&self.model, target, row);
                    self.follow_cursor();
                }
            }
            Pane::Hunks | Pane::Findings => {}
        }
    }
}
