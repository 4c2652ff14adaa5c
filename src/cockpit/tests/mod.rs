//! Feeds keys to the real state, and looks at the real screen.

mod fixing;
mod folds;
mod keyboards;
mod merged;
mod navigation;
mod proof;
mod questions;
mod reading;
mod real_terminal;
mod threads;
mod writing;

use std::sync::Arc;

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use proptest::prelude::*;
use ratatui::backend::TestBackend;
use serde_json::{Value, json};

use crate::change::testing::{change_from, change_of, seeded};
use crate::cockpit::actions::Action;
use crate::cockpit::app::{App, Message};
use crate::cockpit::keymap::{Key, Keymap};
use crate::cockpit::state::Effect;
use crate::cockpit::theme::Themes;
use crate::cockpit::view_model::ViewModel;
use crate::engine::{Command, Proposal, ProposedPanelist, Update};
use crate::model::*;
use crate::review::testing::{TestRun, voter};

const NARROW: (u16, u16) = (80, 24);
const MEDIUM: (u16, u16) = (120, 35);
const WIDE: (u16, u16) = (200, 50);

/// The cockpit, with a stand-in for the engine that confirms each write when asked to.
struct Harness {
    app: App,
    stage: TestRun,
    size: (u16, u16),
    events_sent: usize,
    annotations_sent: usize,
    /// The effects other than writes to the store.
    effects: Vec<Effect>,
}

fn finding(severity: &str, path: &str, line: u32, claim: &str) -> Value {
    json!({
        "severity": severity,
        "category": "correctness",
        "path": path,
        "line_start": line,
        "claim": claim,
        "evidence": "It follows from the cited line.",
        "suggestion": "mended()",
        "confidence": 0.8,
    })
}

/// Reads a key's name, or else a word to type, in which `_` stands for a space.
fn parse_keys(word: &str) -> Vec<Key> {
    let word = word.replace('_', " ");
    match Key::parse(&word) {
        Some(key) => vec![key],
        None => word
            .chars()
            .map(|c| Key(KeyCode::Char(c), KeyModifiers::NONE))
            .collect(),
    }
}

impl Harness {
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
        let keymap = Keymap::new(&Default::default()).unwrap();
        let model = ViewModel::new(keymap, theme, Default::default());
        let mut app = App::new(model, vec!["dark".into(), "light".into()], size);
        // A frame can come between any two updates, as it does when a stored run is opened.
        app.update(Message::Engine(Update::Opened(
            Box::new(change.info.clone()),
            Vec::new(),
        )));
        for file in &change.files {
            app.prepare(0);
            app.update(Message::Engine(Update::File(Arc::clone(file))));
        }
        app.update(Message::Engine(Update::Loaded(Box::new(
            change.info.clone(),
        ))));

        let stage = TestRun::new(
            &change,
            vec![
                voter("ann", "anthropic"),
                voter("oli", "openai"),
                voter("gus", "google"),
            ],
        );
        let mut cockpit = Self {
            app,
            stage,
            size,
            events_sent: 0,
            annotations_sent: 0,
            effects: Vec::new(),
        };
        cockpit.sync();
        cockpit
    }

    /// The sample change, reviewed.
    fn reviewed(size: (u16, u16)) -> Self {
        let mut cockpit = Self::of(&change_from(include_str!("sample.patch")), size);
        cockpit.stage.raise(
            0,
            finding(
                "critical",
                "api/coupons.py",
                27,
                "SQL injection through the coupon code",
            ),
        );
        cockpit.stage.raise(
            1,
            finding(
                "warning",
                "api/coupons.py",
                27,
                "The coupon code is formatted into SQL",
            ),
        );
        cockpit.stage.raise(
            0,
            finding("warning", "api/checkout.py", 14, "One query for each item"),
        );
        cockpit.stage.raise(
            1,
            finding("nit", "api/routes.py", 16, "This route has no test"),
        );
        cockpit
            .stage
            .raise(1, finding("warning", "ghost.py", 1, "The ghost leaks"));
        cockpit.stage.finish(0);
        cockpit.stage.finish(1);
        cockpit.stage.fail(2, "rate limit");
        cockpit.sync();
        cockpit
    }

    /// Sends the app the events and annotations that it has not had yet.
    fn sync(&mut self) {
        let events = self.stage.log[self.events_sent..].to_vec();
        if !events.is_empty() {
            self.app.update(Message::Engine(Update::Events(events)));
        }
        for annotation in &self.stage.annotations[self.annotations_sent..] {
            self.app
                .update(Message::Engine(Update::Annotated(annotation.clone())));
        }
        self.events_sent = self.stage.log.len();
        self.annotations_sent = self.stage.annotations.len();
        self.app.prepare(self.app.state.now);
    }

    /// Presses keys without confirming any write.
    fn type_keys(&mut self, keys: &str) {
        for Key(code, modifiers) in keys.split_whitespace().flat_map(parse_keys) {
            self.app
                .update(Message::Input(Event::Key(KeyEvent::new(code, modifiers))));
        }
    }

    /// Presses keys, and confirms the writes after each.
    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.split_whitespace() {
            self.type_keys(key);
            self.confirm_writes();
            self.app.prepare(self.app.state.now);
        }
        self
    }

    fn confirm_writes(&mut self) {
        loop {
            let effects = self.app.state.take_effects();
            if effects.is_empty() {
                return;
            }
            for effect in effects {
                let Effect::Engine(Command::Annotate(annotations)) = effect else {
                    self.effects.push(effect);
                    continue;
                };
                for annotation in annotations {
                    self.stage.annotate(annotation);
                }
                self.sync();
                self.app.update(Message::Engine(Update::Stored(Ok(()))));
            }
        }
    }

    fn resize(&mut self, width: u16, height: u16) {
        self.size = (width, height);
        self.app
            .update(Message::Input(Event::Resize(width, height)));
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
        self.app.prepare(self.app.state.now);
        let mut terminal =
            ratatui::Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        let buffer = terminal
            .draw(|frame| self.app.draw(frame.buffer_mut()))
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

    /// Lets enough time pass for a question on screen to have been read.
    fn read(&mut self) -> &mut Self {
        self.app.prepare(self.app.state.now + 1_000);
        self
    }

    fn tell(&mut self, update: Update) -> &mut Self {
        self.app.update(Message::Engine(update));
        self.app.prepare(self.app.state.now);
        self
    }

    /// The commands that have gone to the engine, other than writes to the store.
    fn commands(&mut self) -> Vec<&Command> {
        self.confirm_writes();
        let mut commands = Vec::new();
        for effect in &self.effects {
            if let Effect::Engine(command) = effect {
                commands.push(command);
            }
        }
        commands
    }

    fn row_of(&mut self, text: &str) -> Option<usize> {
        self.screen().lines().position(|row| row.contains(text))
    }
}

#[test]
fn every_pane_and_overlay_narrow_and_wide() {
    let scenes = [
        ("first_screen", ""),
        ("diff", "n"),
        ("side_by_side", "s n"),
        ("hunks", "backtab j j h"),
        ("findings", "tab j a H"),
        ("triage", "E x"),
        ("triage_holes", "E a a"),
        ("triage_done", "E a a R"),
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
        let screens =
            [NARROW, MEDIUM, WIDE].map(|size| Harness::reviewed(size).press(keys).screen());
        insta::assert_snapshot!(name, screens.join("\n"), keys);
    }
}

#[test]
fn the_questions_before_spending_and_before_leaving() {
    let screens = [NARROW, WIDE].map(|size| {
        let mut cockpit = Harness::of(&change_of(&[("a.py", "+x = 1\n")]), size);
        let leaving = cockpit.press("q").screen();
        let panelists = vec![ProposedPanelist {
            name: "codex".into(),
            role: "security".into(),
            destination: "chatgpt.com".into(),
            payer: "your ChatGPT plan".into(),
        }];
        cockpit
            .press("esc")
            .app
            .update(Message::Engine(Update::Proposal(Proposal {
                panelists,
                estimated_tokens: 31_000,
                run_tokens: 2_000_000,
            })));
        let asking = cockpit.screen();
        let consent = Effect::Engine(Command::Consent(true));
        assert!(
            !cockpit.press("enter").effects.contains(&consent),
            "an Enter that was already on its way is no answer"
        );
        cockpit.app.prepare(1_000);
        assert!(cockpit.press("enter").effects.contains(&consent));
        leaving + &asking
    });
    insta::assert_snapshot!(screens.join("\n"));
}

#[test]
fn odd_characters_stay_text_and_keep_the_columns() {
    let body = "-a\tb\n+a\tb\r\n+日本語 🧀 \x1b[2J \u{202e}end\n";
    let screen = Harness::of(&change_of(&[("a.txt", body)]), NARROW)
        .press("s")
        .screen();
    assert!(
        screen.contains("a   b^M") && screen.contains("^[[2J") && screen.contains("<U+202E>end"),
        "{screen}"
    );
}

#[test]
fn an_arrival_moves_neither_the_cursor_nor_the_selection() {
    let mut cockpit = Harness::reviewed(WIDE);
    let before = cockpit.press("n n").row_of("┏");
    cockpit.stage.raise(
        1,
        finding("critical", "api/checkout.py", 12, "A late and worse one"),
    );
    cockpit.sync();
    assert_eq!(cockpit.row_of("┏"), before);
    cockpit.press("x");
    let marked: Vec<_> = cockpit
        .stage
        .review
        .findings
        .all()
        .filter(|finding| finding.mark.is_some())
        .map(|finding| finding.details().claim.as_str())
        .collect();
    assert_eq!(marked, ["One query for each item"]);
}

#[test]
fn a_verdict_key_never_acts_on_a_finding_out_of_sight() {
    assert_eq!(Harness::reviewed(NARROW).press("n G a").marks(), [None; 3]);
    assert_eq!(
        Harness::reviewed(WIDE).press("n ] ] a").marks(),
        [None; 3],
        "nor on one in another hunk"
    );
}

#[test]
fn a_second_verdict_that_outruns_the_store_does_not_overwrite_the_first() {
    let mut cockpit = Harness::reviewed(NARROW);
    cockpit.press("n").type_keys("a x");
    cockpit.confirm_writes();
    assert_eq!(cockpit.marks(), [Some(Mark::Accept), None, None]);
}

#[test]
fn a_mark_shows_and_advances_only_once_it_is_stored() {
    let mut cockpit = Harness::reviewed(NARROW);
    cockpit.press("n").type_keys("a");
    assert!(!cockpit.screen().contains("accepted") && cockpit.screen().contains("┃ SQL injection"));
    cockpit
        .app
        .update(Message::Engine(Update::Stored(Err(UserError::new(
            "the disk is full",
            "make room",
        )))));
    assert!(
        cockpit.screen().contains("NOT saved: the disk is full")
            && cockpit.screen().contains("┃ SQL injection")
    );
}

#[test]
fn undo_walks_back_through_marks_grades_and_splits() {
    let mut cockpit = Harness::reviewed(WIDE);
    assert_eq!(
        cockpit.press("n a F C wrong enter").marks(),
        [Some(Mark::Accept), Some(Mark::FalsePositive), None]
    );
    assert_eq!(
        cockpit.stage.review.findings.ranked()[1]
            .mark_reason
            .as_deref(),
        Some("wrong")
    );
    assert_eq!(cockpit.press("U U").marks(), [None; 3]);
    assert_eq!(cockpit.press(": split_oli enter").marks().len(), 4);
    assert_eq!(
        cockpit
            .press(": severity_nit enter")
            .stage
            .review
            .findings
            .ranked()[0]
            .severity,
        Severity::Warning
    );
    assert_eq!(cockpit.press("U U").marks().len(), 3);
    assert_eq!(
        cockpit.stage.review.findings.ranked()[0].severity,
        Severity::Critical
    );
}

#[test]
fn triage_has_an_end_even_under_a_filter() {
    let mut cockpit = Harness::reviewed(NARROW);
    assert!(
        cockpit
            .press(": filter_severity:critical enter E x x R")
            .screen()
            .contains("Triage is done")
    );
}

#[test]
fn unreviewed_hunks_leave_the_queue_when_seen_and_seen_files_fold() {
    let mut cockpit = Harness::of(
        &change_of(&[("a.py", "+first = 1\n"), ("b.py", "+second = 2\n")]),
        NARROW,
    );
    for reviewer in 0..3 {
        cockpit.stage.fail(reviewer, "crashed");
    }
    cockpit.sync();
    assert!(cockpit.press("E").screen().contains("3 left"));
    assert!(cockpit.press("R R R").screen().contains("Triage is done"));
    assert!(!cockpit.press("E").screen().contains("second = 2"));
    assert!(
        cockpit
            .press("/ second enter")
            .screen()
            .contains("+ second = 2"),
        "a search unfolds"
    );
    assert_eq!(
        cockpit.stage.review.outcome().decision,
        Decision::Incomplete,
        "seen is no vote"
    );
}

#[test]
fn comments_are_edited_deleted_and_brought_back() {
    let mut cockpit = Harness::reviewed(NARROW);
    let texts = |cockpit: &mut Harness| {
        cockpit
            .stage
            .review
            .annotations
            .comments
            .values()
            .map(|placed| format!("{} {}", placed.place, placed.comment.text))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        texts(cockpit.press("] j v j c Hm esc")),
        ["api/checkout.py:1-2 Hm"]
    );
    assert_eq!(texts(cockpit.press("j c backspace backspace esc")), [""; 0]);
    assert_eq!(texts(cockpit.press("U")), ["api/checkout.py:1-2 Hm"]);
}

#[test]
fn the_mouse_selects_lines_and_y_copies_them() {
    let mut cockpit = Harness::of(&change_of(&[("a.py", "+one\n+two\n+three\n")]), NARROW);
    let row = cockpit.row_of("two").unwrap() as u16;
    cockpit.mouse(MouseEventKind::Down(MouseButton::Left), 20, row);
    cockpit.mouse(MouseEventKind::Drag(MouseButton::Left), 20, row + 1);
    assert!(
        cockpit
            .press("y")
            .effects
            .contains(&Effect::Copy("two\nthree".into()))
    );
}

#[test]
fn without_wrapping_a_search_scrolls_sideways_to_its_match() {
    let mut cockpit = Harness::of(
        &change_of(&[("a.js", &format!("+{}needle\n", "x=1;".repeat(8_000)))]),
        NARROW,
    );
    assert!(cockpit.press("w").screen().contains('›'));
    assert!(
        cockpit
            .press("/ needle enter")
            .screen()
            .contains("x=1;needle")
    );
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn any_keys_at_any_size_leave_a_cursor_on_screen(
        steps in prop::collection::vec(
            (prop::sample::select(Action::ALL), 0..8u8, 0..140u16, 0..45u16),
            60,
        ),
    ) {
        let mut cockpit = Harness::reviewed(WIDE);
        for (action, extra_input, x, y) in steps {
            match extra_input {
                0 => cockpit.resize(x, y),
                1 => cockpit.resize(x % 12, y % 7),
                2 => cockpit.mouse(MouseEventKind::Down(MouseButton::Left), x, y),
                3 => cockpit.mouse(MouseEventKind::Drag(MouseButton::Left), x, y),
                4 => {
                    cockpit.press("enter");
                }
                _ => {
                    cockpit.press("esc");
                }
            }
            let command = format!(": {action} enter");
            cockpit.press(action.default_keys().next().unwrap_or(&command)).screen();
            prop_assert!(cockpit.app.state.panes.diff.cursor_row().is_some());
        }
    }
}

#[test]
fn a_long_error_wraps_and_hides_nothing() {
    let mut cockpit = Harness::reviewed(NARROW);
    let error = UserError::new("the disk is full ".repeat(12), "make room");
    cockpit.app.update(Message::Engine(Update::Refused(error)));

    let screen = cockpit.screen();
    let words = screen.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(words.matches("the disk is full").count(), 12, "{screen}");
    assert!(words.ends_with("make room"), "{screen}");
    assert!(screen.contains("✓ ann"), "the status bar stays: {screen}");
}

#[test]
fn a_verdict_on_a_page_is_for_that_page_whatever_is_searched() {
    let mut cockpit = Harness::reviewed(WIDE);
    let screen = cockpit.press("n / coupon enter tab enter n").screen();
    cockpit.press("a");
    let marked = cockpit
        .stage
        .review
        .findings
        .all()
        .find(|finding| finding.mark.is_some())
        .unwrap();
    assert!(screen.contains(&marked.details().claim), "{screen}");
}

#[test]
fn a_mistyped_filter_is_refused() {
    for facet in ["category:securty", "reviewer:nobody"] {
        let screen = Harness::reviewed(WIDE)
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
    let screen = Harness::reviewed(WIDE)
        .press(": filter_severity:critical enter n a")
        .screen();
    assert!(
        screen.contains("The filter hides 1 open finding"),
        "{screen}"
    );
}

#[test]
fn an_undo_that_cannot_be_stored_can_be_tried_again() {
    let mut cockpit = Harness::reviewed(WIDE);
    cockpit.press("n a a").type_keys("U");
    cockpit.app.state.take_effects();
    cockpit
        .app
        .update(Message::Engine(Update::Stored(Err(UserError::new(
            "the disk is full",
            "make room",
        )))));
    assert_eq!(cockpit.press("U").marks(), [Some(Mark::Accept), None, None]);
}
