//! The screen on which pull requests are picked.

use std::collections::BTreeSet;

use crossterm::event::{Event, EventStream, KeyCode, KeyEventKind, MouseEventKind};
use futures_util::StreamExt;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::actions::Action;
use super::draw::{Pen, signs};
use super::keymap::Key;
use super::terminal::Screen;
use super::text::width;
use super::theme::{Role, Theme};
use super::tree::scrolled;
use super::{Keymap, Signals, block_on, broken, starting_theme};
use crate::config::{Config, Folders};
use crate::model::{PullId, UserError, count};
use crate::queue::{Desk, Entry, Inbox, Steering};
use crate::store::JobState;

const HINTS: [(&str, &str); 7] = [
    ("Enter", "review"),
    ("Space", "pick"),
    ("i", "ignore"),
    ("r", "retry"),
    ("p", "pause"),
    ("R", "refresh"),
    ("q", "quit"),
];

/// What the user has left the screen for.
pub enum Errand {
    Review(Vec<PullId>),
    Refresh,
    Quit,
}

/// What lasts from one visit to the next.
#[derive(Default)]
pub struct InboxPlace {
    selected: Option<PullId>,
    pub trouble: Option<UserError>,
}

struct View<'a> {
    inbox: &'a mut Inbox,
    theme: Theme,
    selected: usize,
    top: usize,
    picked: BTreeSet<usize>,
    trouble: Option<UserError>,
}

pub fn inbox(
    inbox: &mut Inbox,
    desk: &mut Desk,
    place: &mut InboxPlace,
    config: &Config,
    folders: &Folders,
) -> Result<Errand, UserError> {
    let (keymap, theme) = (Keymap::new(config)?, starting_theme(config, folders)?.1);
    let selected = inbox
        .pulls
        .iter()
        .position(|entry| Some(&entry.pull.id) == place.selected.as_ref())
        .unwrap_or(0);
    let mut view = View {
        inbox,
        theme,
        selected,
        top: 0,
        picked: BTreeSet::new(),
        trouble: place.trouble.take(),
    };
    let errand = block_on(async {
        let (mut signals, mut screen, mut input) = (
            Signals::listen()?,
            Screen::take().map_err(broken)?,
            EventStream::new(),
        );
        while screen.draw(|frame| view.draw(frame.buffer_mut())).is_ok() {
            let event = tokio::select! {
                () = signals.next() => None,
                event = input.next() => event.and_then(Result::ok),
            };
            match event.map_or(Ok(Some(Errand::Quit)), |event| {
                view.take(&event, &keymap, desk)
            }) {
                Ok(Some(errand)) => return Ok(errand),
                Ok(None) => {}
                Err(error) => view.trouble = Some(error),
            }
        }
        Ok(Errand::Quit)
    });
    place.selected = view
        .inbox
        .pulls
        .get(view.selected)
        .map(|entry| entry.pull.id.clone());
    errand
}

impl View<'_> {
    fn take(
        &mut self,
        event: &Event,
        keymap: &Keymap,
        desk: &mut Desk,
    ) -> Result<Option<Errand>, UserError> {
        let (code, action) = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => (
                key.modifiers
                    .difference(crossterm::event::KeyModifiers::SHIFT)
                    .is_empty()
                    .then_some(key.code),
                keymap.action(Key::from(*key)),
            ),
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => {
                (None, Some(Action::Down))
            }
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => {
                (None, Some(Action::Up))
            }
            _ => return Ok(None),
        };
        self.trouble = None;
        let numbers = if self.picked.is_empty() {
            BTreeSet::from([self.selected])
        } else {
            self.picked.clone()
        };
        let mut orders = Vec::new();
        let meant = numbers
            .iter()
            .filter_map(|number| Some(&self.inbox.pulls.get(*number)?.pull));
        match (code, action) {
            (Some(KeyCode::Enter), _) => {
                return Ok(Some(Errand::Review(
                    meant.map(|pull| pull.id.clone()).collect(),
                )));
            }
            (Some(KeyCode::Char('R')), _) => return Ok(Some(Errand::Refresh)),
            (Some(KeyCode::Char('i')), _) => {
                orders.extend(meant.map(|pull| Steering::Ignore(pull.id.clone())))
            }
            (Some(KeyCode::Char('r')), _) => {
                orders.extend(meant.map(|pull| Steering::Retry(pull.id.clone())))
            }
            (Some(KeyCode::Char('p')), _) => orders.push(Steering::Paused(!self.inbox.paused)),
            (Some(KeyCode::Char(' ')), _) => {
                self.picked = &self.picked ^ &BTreeSet::from([self.selected]);
                self.selected += 1;
            }
            (_, Some(Action::Back)) if !self.picked.is_empty() => self.picked.clear(),
            (_, Some(Action::Quit | Action::Back)) => return Ok(Some(Errand::Quit)),
            (_, Some(action)) => {
                self.selected = self
                    .selected
                    .saturating_add_signed(action.rows(20).unwrap_or(0))
            }
            _ => {}
        }
        self.selected = self.selected.min(self.inbox.pulls.len().saturating_sub(1));
        for order in &orders {
            // A request to a server blocks, which the screen's runtime does not allow on its own
            // thread.
            let queue = std::thread::scope(|scope| scope.spawn(|| desk.steer(order)).join());
            self.inbox
                .take_queue(&queue.map_err(|_| super::engine_gone())??);
        }
        Ok(None)
    }

    fn draw(&mut self, buffer: &mut Buffer) {
        let (area, theme, pulls) = (buffer.area, &self.theme, &self.inbox.pulls);
        let row = |y: usize| Rect {
            y: y as u16,
            height: 1,
            ..area
        };
        let height = usize::from(area.height);
        buffer.set_style(area, theme.style(Role::Text));
        let mut pen = Pen::new(buffer, row(0));
        pen.wash(theme.style(Role::Bar));
        pen.spans_at_end(
            &[Span::styled(
                if self.inbox.paused {
                    "watching is paused "
                } else {
                    ""
                },
                theme.style(Role::Warning),
            )],
            20,
        );
        pen.put(" Inbox", theme.style(Role::Text).bold());
        let waiting = pulls.iter().filter(|entry| entry.waits_for_me).count();
        pen.put_clipped(
            &format!(
                " · {} open · {waiting} for you",
                count(pulls.len(), "pull request")
            ),
            theme.style(Role::Dim),
        );
        let room = height.saturating_sub(2) / 2;
        self.top = scrolled(self.top, self.selected, room, pulls.len());
        for (slot, (number, entry)) in pulls
            .iter()
            .enumerate()
            .skip(self.top)
            .take(room)
            .enumerate()
        {
            for line in 0..2 {
                let mut pen = Pen::new(buffer, row(1 + 2 * slot + line));
                if number == self.selected {
                    pen.wash(theme.style(Role::Selection));
                }
                pen.put(
                    if number == self.selected { "▌" } else { " " },
                    theme.style(Role::Accent),
                );
                pen.put(
                    if line == 0 && self.picked.contains(&number) {
                        "✓ "
                    } else {
                        "  "
                    },
                    theme.style(Role::Key),
                );
                if line == 0 {
                    headline(&mut pen, entry, theme)
                } else {
                    details(&mut pen, entry, theme)
                }
            }
        }
        let mut pen = Pen::new(buffer, row(height.saturating_sub(1)));
        let hints = HINTS.iter().flat_map(|(key, what)| {
            [
                (format!(" {key}"), Role::Key),
                (format!(" {what} "), Role::Dim),
            ]
        });
        match &self.trouble {
            Some(error) => pen.put_clipped(&format!(" {error}"), theme.style(Role::Warning)),
            None => hints.for_each(|(text, role)| pen.put(&text, theme.style(role))),
        }
    }
}

fn headline(pen: &mut Pen, entry: &Entry, theme: &Theme) {
    let role = entry
        .decision
        .filter(|_| !entry.stale && !entry.partial)
        .map_or(Role::Dim, |decision| signs::decision(decision, false).1);
    pen.spans_at_end(
        &[Span::styled(
            format!(" {} ", entry.outcome()),
            theme.style(role),
        )],
        20,
    );
    let title = theme.style(if entry.pull.draft {
        Role::Dim
    } else {
        Role::Text
    });
    pen.put_clipped(
        &entry.pull.title,
        if entry.waits_for_me {
            title.bold()
        } else {
            title
        },
    );
}

fn details(pen: &mut Pen, entry: &Entry, theme: &Theme) {
    let heat = entry.heat.iter().map(|(state, hunks)| {
        Span::styled(
            format!(" {} {hunks} ", signs::state(*state)),
            theme.style(if entry.stale {
                Role::Dim
            } else {
                (*state).into()
            }),
        )
    });
    let id = entry.pull.id.to_string();
    pen.spans_at_end(&heat.collect::<Vec<_>>(), width(&id));
    let failure = entry
        .job
        .as_ref()
        .filter(|job| job.state == JobState::Failed && !job.ignored)
        .and_then(|job| job.detail.as_ref());
    let parts = [
        (format!("{id} · {}", entry.pull.author), Role::Dim),
        (
            if entry.pull.draft { "draft" } else { "" }.into(),
            Role::Dim,
        ),
        (
            if entry.waits_for_me {
                "waits for you"
            } else {
                ""
            }
            .into(),
            Role::Key,
        ),
        failure.map_or((entry.queued(), Role::Accent), |why| {
            (format!("failed: {why}"), Role::Warning)
        }),
    ];
    for (number, (text, role)) in parts
        .iter()
        .filter(|(text, _)| !text.is_empty())
        .enumerate()
    {
        pen.put(if number > 0 { " · " } else { "" }, theme.style(Role::Dim));
        pen.put_clipped(text, theme.style(*role));
    }
}
