//! Feeds keys to the real state, and looks at the real screen.

use std::sync::Arc;

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use proptest::prelude::*;
use ratatui::backend::TestBackend;
use serde_json::{Value, json};

use super::actions::Action;
use super::app::{App, Effect, Message};
use super::keymap::{Key, Keymap};
use super::theme::Themes;
use crate::change::testing::{change_from, change_of, seeded};
use crate::engine::{Command, Proposal, ProposedSeat, Update};
use crate::model::*;
use crate::review::testing::{Stage, voter};

const NARROW: (u16, u16) = (80, 24);
const WIDE: (u16, u16) = (170, 40);

/// The cockpit, with a stand-in for the engine that confirms each write when asked to.
struct Desk {
    app: App,
    stage: Stage,
    size: (u16, u16),
    sent: (usize, usize),
    effects: Vec<Effect>,
}

fn finding(severity: &str, path: &str, line: u32, claim: &str) -> Value {
    json!({"severity": severity, "category": "correctness", "path": path, "line_start": line, "claim": claim,
           "evidence": "It follows from the cited line.", "suggestion": "mended()", "confidence": 0.8})
}

impl Desk {
    fn of(change: &Change, size: (u16, u16)) -> Self {
        let change = Change {
            info: ChangeInfo {
                revision: "1".into(),
                ..change.info.clone()
            },
            files: change.files.clone(),
        };
        let theme = Themes {
            folder: "/nonexistent".into(),
            true_colour: true,
        }
        .load("dark")
        .unwrap();
        let mut app = App::new(
            Keymap::new(&Default::default()).unwrap(),
            theme,
            vec!["dark".into(), "light".into()],
            Default::default(),
            size,
        );
        let files = change
            .files
            .iter()
            .map(|file| Update::File(Arc::clone(file)));
        files
            .chain([Update::Loaded(Box::new(change.info.clone()))])
            .for_each(|update| app.update(Message::Engine(update)));
        let stage = Stage::new(
            &change,
            vec![
                voter("ann", "anthropic"),
                voter("oli", "openai"),
                voter("gus", "google"),
            ],
        );
        let mut desk = Self {
            app,
            stage,
            size,
            sent: (0, 0),
            effects: Vec::new(),
        };
        desk.sync();
        desk
    }

    /// The sample change, reviewed.
    fn reviewed(size: (u16, u16)) -> Self {
        let mut desk = Self::of(
            &change_from(include_str!("../engine/demo/sample.patch")),
            size,
        );
        desk.stage.raise(
            0,
            finding(
                "critical",
                "api/coupons.py",
                27,
                "SQL injection through the coupon code",
            ),
        );
        desk.stage.raise(
            1,
            finding(
                "warning",
                "api/coupons.py",
                27,
                "The coupon code is formatted into SQL",
            ),
        );
        desk.stage.raise(
            0,
            finding("warning", "api/checkout.py", 14, "One query for each item"),
        );
        desk.stage.raise(
            1,
            finding("nit", "api/routes.py", 16, "This route has no test"),
        );
        desk.stage
            .raise(1, finding("warning", "ghost.py", 1, "The ghost leaks"));
        (0..2).for_each(|seat| desk.stage.finish(seat));
        desk.stage.fail(2, "rate limit");
        desk.sync();
        desk
    }

    fn sync(&mut self) {
        let events = self.stage.log[self.sent.0..]
            .chunks(usize::MAX)
            .map(|events| Update::Events(events.to_vec()));
        let updates = events.chain(
            self.stage.annotations[self.sent.1..]
                .iter()
                .cloned()
                .map(Update::Annotated),
        );
        updates.for_each(|update| self.app.update(Message::Engine(update)));
        self.sent = (self.stage.log.len(), self.stage.annotations.len());
        self.app.prepare(0);
    }

    /// Presses keys, by their names, without storing anything.
    fn type_keys(&mut self, keys: &str) {
        for name in keys.split_whitespace() {
            let typed = || {
                name.chars()
                    .map(|c| {
                        Key(
                            KeyCode::Char(if c == '_' { ' ' } else { c }),
                            KeyModifiers::NONE,
                        )
                    })
                    .collect()
            };
            for Key(code, modifiers) in Key::parse(name)
                .filter(|_| name != "_")
                .map_or_else(typed, |key| vec![key])
            {
                self.app
                    .update(Message::Input(Event::Key(KeyEvent::new(code, modifiers))));
            }
        }
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.split_whitespace() {
            self.type_keys(key);
            self.serve();
        }
        self
    }

    fn serve(&mut self) {
        while let Some(effects) =
            Some(self.app.take_effects()).filter(|effects| !effects.is_empty())
        {
            for effect in effects {
                let Effect::Engine(Command::Annotate(annotations)) = effect else {
                    self.effects.push(effect);
                    continue;
                };
                annotations
                    .into_iter()
                    .for_each(|annotation| self.stage.say(annotation));
                self.sync();
                self.app.update(Message::Engine(Update::Stored(Ok(()))));
            }
        }
    }

    fn mouse(&mut self, kind: MouseEventKind, column: u16, row: u16) {
        self.app.update(Message::Input(Event::Mouse(MouseEvent {
            kind,
            column,
            row,
            modifiers: KeyModifiers::NONE,
        })));
    }

    fn screen(&mut self) -> String {
        self.app.prepare(0);
        let mut terminal =
            ratatui::Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        let buffer = terminal
            .draw(|frame| super::draw::draw(&self.app, frame))
            .unwrap()
            .buffer;
        let row = |cells: &[ratatui::buffer::Cell]| {
            cells
                .iter()
                .map(|cell| cell.symbol())
                .collect::<String>()
                .trim_end()
                .to_owned()
                + "\n"
        };
        buffer
            .content
            .chunks(usize::from(self.size.0).max(1))
            .map(row)
            .collect()
    }

    fn marks(&self) -> Vec<Option<Mark>> {
        self.stage
            .review
            .findings
            .ranked()
            .iter()
            .map(|finding| finding.mark)
            .collect()
    }

    fn row_of(&mut self, text: &str) -> Option<usize> {
        self.screen().lines().position(|row| row.contains(text))
    }
}

#[test]
fn every_pane_and_overlay_narrow_and_wide() {
    let scenes = [
        ("diff", "n"),
        ("side_by_side", "s n"),
        ("hunks", "backtab j j h"),
        ("findings", "tab j a H"),
        ("triage", "E x"),
        ("triage_done", "E a a"),
        ("finding", "n enter"),
        ("summary", "i"),
        ("help", "?"),
        ("log", "L enter"),
        ("files", "ctrl-p chk"),
        ("commands", ": fi"),
        ("filter", ": filter_severity:warning enter f"),
        ("comment", "] j v j c Why_here?"),
        ("search", "/ redeem"),
    ];
    for (name, keys) in scenes {
        let screens = [NARROW, WIDE].map(|size| Desk::reviewed(size).press(keys).screen());
        insta::assert_snapshot!(name, screens.join("\n"), keys);
    }
}

#[test]
fn the_questions_before_spending_and_before_leaving() {
    let screens = [NARROW, WIDE].map(|size| {
        let mut desk = Desk::of(&change_of(&[("a.py", "+x = 1\n")]), size);
        let leaving = desk.press("q").screen();
        let seats = vec![ProposedSeat {
            name: "codex".into(),
            duty: "security".into(),
            destination: "chatgpt.com".into(),
            payer: "your ChatGPT plan".into(),
        }];
        desk.press("esc")
            .app
            .update(Message::Engine(Update::Proposal(Proposal {
                seats,
                estimated_tokens: 31_000,
                run_tokens: 2_000_000,
            })));
        let asking = desk.screen();
        let consent = Effect::Engine(Command::Consent(true));
        assert!(
            !desk.press("enter").effects.contains(&consent),
            "an Enter that was already on its way is no answer"
        );
        desk.app.prepare(1_000);
        assert!(desk.press("enter").effects.contains(&consent));
        leaving + &asking
    });
    insta::assert_snapshot!(screens.join("\n"));
}

#[test]
fn odd_characters_stay_text_and_keep_the_columns() {
    let body = "-a\tb\n+a\tb\r\n+日本語 🧀 \x1b[2J \u{202e}end\n";
    let screen = Desk::of(&change_of(&[("a.txt", body)]), NARROW)
        .press("s")
        .screen();
    assert!(
        screen.contains("a   b^M") && screen.contains("^[[2J") && screen.contains("<U+202E>end"),
        "{screen}"
    );
}

#[test]
fn an_arrival_moves_neither_the_cursor_nor_the_selection() {
    let mut desk = Desk::reviewed(WIDE);
    let before = desk.press("n n").row_of("┏");
    desk.stage.raise(
        1,
        finding("critical", "api/checkout.py", 12, "A late and worse one"),
    );
    desk.sync();
    assert_eq!(desk.row_of("┏"), before);
    desk.press("x");
    let marked: Vec<_> = desk
        .stage
        .review
        .findings
        .all()
        .filter(|it| it.mark.is_some())
        .map(|it| it.said().claim.as_str())
        .collect();
    assert_eq!(marked, ["One query for each item"]);
}

#[test]
fn a_verdict_key_never_acts_on_a_finding_out_of_sight() {
    assert_eq!(Desk::reviewed(NARROW).press("n G a").marks(), [None; 3]);
    assert_eq!(
        Desk::reviewed(WIDE).press("n j j j j j j a").marks(),
        [None; 3],
        "nor on one in another hunk"
    );
}

#[test]
fn a_second_verdict_that_outruns_the_store_does_not_overwrite_the_first() {
    let mut desk = Desk::reviewed(NARROW);
    desk.type_keys("n a x");
    desk.serve();
    assert_eq!(desk.marks(), [Some(Mark::Accept), None, None]);
}

#[test]
fn a_mark_shows_and_advances_only_once_it_is_stored() {
    let mut desk = Desk::reviewed(NARROW);
    desk.type_keys("n a");
    assert!(!desk.screen().contains("accept)") && desk.screen().contains("┃ SQL injection"));
    desk.app
        .update(Message::Engine(Update::Stored(Err(UserError::new(
            "the disk is full",
            "make room",
        )))));
    assert!(
        desk.screen().contains("NOT saved: the disk is full")
            && desk.screen().contains("┃ SQL injection")
    );
}

#[test]
fn undo_walks_back_through_marks_grades_and_splits() {
    let mut desk = Desk::reviewed(WIDE);
    assert_eq!(
        desk.press("n a F C wrong enter").marks(),
        [Some(Mark::Accept), Some(Mark::FalsePositive), None]
    );
    assert_eq!(
        desk.stage.review.findings.ranked()[1]
            .mark_reason
            .as_deref(),
        Some("wrong")
    );
    assert_eq!(desk.press("U U").marks(), [None; 3]);
    assert_eq!(desk.press(": split_oli enter").marks().len(), 4);
    assert_eq!(
        desk.press(": severity_nit enter")
            .stage
            .review
            .findings
            .ranked()[0]
            .severity,
        Severity::Warning
    );
    assert_eq!(desk.press("U U").marks().len(), 3);
    assert_eq!(
        desk.stage.review.findings.ranked()[0].severity,
        Severity::Critical
    );
}

#[test]
fn triage_has_an_end_even_under_a_filter() {
    let mut desk = Desk::reviewed(NARROW);
    assert!(
        desk.press(": filter_severity:critical enter E x x")
            .screen()
            .contains("Triage is done")
    );
}

#[test]
fn unreviewed_hunks_leave_the_queue_when_seen_and_seen_files_fold() {
    let mut desk = Desk::of(
        &change_of(&[("a.py", "+first = 1\n"), ("b.py", "+second = 2\n")]),
        NARROW,
    );
    (0..3).for_each(|seat| desk.stage.fail(seat, "crashed"));
    desk.sync();
    assert!(desk.press("E").screen().contains("2 of 2 left"));
    assert!(desk.press("R R").screen().contains("Triage is done"));
    assert!(!desk.press("E").screen().contains("second = 2"));
    assert!(
        desk.press("/ second enter")
            .screen()
            .contains("+ second = 2"),
        "a search unfolds"
    );
    assert_eq!(
        desk.stage.review.outcome().decision,
        Decision::Incomplete,
        "seen is no vote"
    );
}

#[test]
fn comments_are_edited_deleted_and_brought_back() {
    let mut desk = Desk::reviewed(NARROW);
    let texts = |desk: &mut Desk| {
        desk.stage
            .review
            .said
            .comments
            .values()
            .map(|it| format!("{} {}", it.place, it.comment.text))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        texts(desk.press("] j v j c Hm esc")),
        ["api/checkout.py:1-2 Hm"]
    );
    assert_eq!(texts(desk.press("j c backspace backspace esc")), [""; 0]);
    assert_eq!(texts(desk.press("U")), ["api/checkout.py:1-2 Hm"]);
}

#[test]
fn the_mouse_selects_lines_and_y_copies_them() {
    let mut desk = Desk::of(&change_of(&[("a.py", "+one\n+two\n+three\n")]), NARROW);
    let row = desk.row_of("two").unwrap() as u16;
    desk.mouse(MouseEventKind::Down(MouseButton::Left), 20, row);
    desk.mouse(MouseEventKind::Drag(MouseButton::Left), 20, row + 1);
    assert!(
        desk.press("y")
            .effects
            .contains(&Effect::Copy("two\nthree".into()))
    );
}

#[test]
fn without_wrapping_a_search_scrolls_sideways_to_its_match() {
    let mut desk = Desk::of(
        &change_of(&[("a.js", &format!("+{}needle\n", "x=1;".repeat(8_000)))]),
        NARROW,
    );
    assert!(desk.press("w").screen().contains('›'));
    assert!(desk.press("/ needle enter").screen().contains("x=1;needle"));
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn any_keys_at_any_size_leave_a_cursor_on_screen(
        steps in prop::collection::vec((prop::sample::select(Action::ALL), 0..8u8, 0..140u16, 0..45u16), 60),
    ) {
        let mut desk = Desk::reviewed(WIDE);
        for (action, besides, x, y) in steps {
            match besides {
                0 | 1 => {
                    desk.size = if besides == 0 { (x, y) } else { (x % 12, y % 7) };
                    desk.app.update(Message::Input(Event::Resize(desk.size.0, desk.size.1)));
                }
                2 => desk.mouse(MouseEventKind::Down(MouseButton::Left), x, y),
                3 => desk.mouse(MouseEventKind::Drag(MouseButton::Left), x, y),
                4 => _ = desk.press("enter"),
                _ => _ = desk.press("esc"),
            }
            desk.press(&action.default_keys().next().map_or(format!(": {action} enter"), str::to_owned)).screen();
            prop_assert!(desk.app.diff.here().is_some());
        }
    }
}

#[test]
fn a_verdict_on_a_page_is_for_that_page_whatever_is_searched() {
    let mut desk = Desk::reviewed(WIDE);
    let screen = desk.press("n / coupon enter tab enter n").screen();
    desk.press("a");
    let marked = desk
        .stage
        .review
        .findings
        .all()
        .find(|finding| finding.mark.is_some())
        .unwrap();
    assert!(screen.contains(&marked.said().claim), "{screen}");
}

#[test]
fn a_mistyped_filter_is_refused() {
    for facet in ["category:securty", "reviewer:nobody"] {
        let screen = Desk::reviewed(WIDE)
            .press(&format!(": filter_{facet} enter"))
            .screen();
        assert!(
            screen.contains(&format!("`{facet}` is not one of the choices")),
            "{screen}"
        );
    }
}

#[test]
fn a_filter_does_not_pass_for_the_end_of_the_work() {
    let screen = Desk::reviewed(WIDE)
        .press(": filter_severity:critical enter n a")
        .screen();
    assert!(
        screen.contains("The filter hides 1 open finding"),
        "{screen}"
    );
}

#[test]
fn an_undo_that_cannot_be_stored_can_be_tried_again() {
    let mut desk = Desk::reviewed(WIDE);
    desk.press("n a a").type_keys("U");
    desk.app.take_effects();
    desk.app
        .update(Message::Engine(Update::Stored(Err(UserError::new(
            "the disk is full",
            "make room",
        )))));
    assert_eq!(desk.press("U").marks(), [Some(Mark::Accept), None, None]);
}
