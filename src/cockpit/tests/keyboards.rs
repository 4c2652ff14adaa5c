//! Other keyboard layouts, keys that are typed ahead, and Markdown, as the screen shows them.

use crossterm::event::{Event, KeyCode, KeyEvent};

use super::{Harness, finding};
use crate::change::testing::change_of;
use crate::cockpit::app::{Message, TypeAhead};
use crate::cockpit::inbox_actions::InboxAction;
use crate::cockpit::keymap::{Key, Keymap};
use crate::cockpit::state::Effect;
use crate::config::{Config, Document};
use crate::engine::{Command, Proposal, Update};
use crate::model::Mark;

fn before_any_finding() -> Harness {
    Harness::of(&change_of(&[("a.py", "+total = 1\n")]), (80, 24))
}

fn raise(cockpit: &mut Harness) {
    let mut report = finding("warning", "a.py", 1, "# of `items` in __init__ is wrong");
    report["evidence"] = "**Impact:** Vec<String> leaks.<!-- hidden -->".into();
    cockpit.stage.raise(0, report);
    cockpit.sync();
}

fn with_finding() -> Harness {
    let mut cockpit = before_any_finding();
    raise(&mut cockpit);
    cockpit
}

fn typed_ahead(keys: &str) -> TypeAhead {
    let mut type_ahead = TypeAhead::default();
    for name in keys.split_whitespace() {
        let Key(code, modifiers) = Key::parse(name).unwrap();
        type_ahead.hold(Event::Key(KeyEvent::new(code, modifiers)).into(), 0);
    }
    type_ahead
}

fn keymap(keys: &str) -> Result<Keymap, String> {
    let text = format!("[keys]\n{keys}");
    let config = Config::parse(Document::new("config.toml", text.as_bytes())).unwrap();
    Keymap::new(&config).map_err(|error| error.to_string())
}

#[test]
fn a_finding_is_rendered_on_its_card_and_on_its_page() {
    let mut cockpit = with_finding();
    for key in ["n", "enter"] {
        let screen = cockpit.press(key).screen();
        assert!(
            screen.contains("# of items in __init__ is wrong"),
            "{screen}"
        );
        assert!(screen.contains("Impact: Vec<String> leaks."), "{screen}");
        assert!(
            !screen.contains("**") && !screen.contains("<!--"),
            "{screen}"
        );
    }
}

#[test]
fn a_russian_key_marks_when_the_terminal_reports_its_place() {
    let mut cockpit = with_finding();
    for (letter, place) in [('т', 'n'), ('ф', 'a')] {
        let key = KeyCode::Char(letter).into();
        cockpit.app.update(Message::PlacedKey(key, place));
    }
    cockpit.confirm_writes();
    assert_eq!(cockpit.marks(), [Some(Mark::Accept)]);
}

#[test]
fn a_guessed_key_moves_but_says_why_it_does_not_mark() {
    let mut cockpit = with_finding();
    assert!(cockpit.press("т ф").screen().contains("layout"));
    assert_eq!(cockpit.marks(), [None]);
    assert_eq!(cockpit.press("a").marks(), [Some(Mark::Accept)]);
}

#[test]
fn a_text_field_takes_other_scripts_as_text() {
    let mut cockpit = with_finding();
    assert!(cockpit.press("/ фα").screen().contains("фα"));
}

#[test]
fn next_typed_ahead_waits_for_a_finding_and_accept_does_not_mark_it() {
    let mut cockpit = before_any_finding();
    let mut keys = typed_ahead("n a");
    keys.replay(&mut cockpit.app);
    assert!(keys.is_waiting());

    raise(&mut cockpit);
    keys.replay(&mut cockpit.app);
    cockpit.confirm_writes();
    assert!(cockpit.app.state.panes.findings.selected.is_some());
    assert_eq!(cockpit.marks(), [None]);
    assert!(cockpit.screen().contains("so it did nothing"));
}

#[test]
fn a_command_typed_ahead_is_not_run() {
    let mut cockpit = with_finding();
    typed_ahead("n : a c c e p t enter").replay(&mut cockpit.app);
    cockpit.confirm_writes();
    assert_eq!(cockpit.marks(), [None]);
}

#[test]
fn keys_typed_ahead_do_not_answer_the_consent_question() {
    for key in ["enter", "esc"] {
        let mut cockpit = before_any_finding();
        let proposal = Proposal {
            panelists: Vec::new(),
            estimated_tokens: 1,
            run_tokens: 2,
        };
        cockpit
            .app
            .update(Message::Engine(Update::Proposal(proposal)));
        cockpit.app.prepare(0);
        cockpit.app.prepare(1_000);
        typed_ahead(key).replay(&mut cockpit.app);

        let is_answer = |effect: &Effect| matches!(effect, Effect::Engine(Command::Consent(_)));
        assert!(!cockpit.app.state.take_effects().iter().any(is_answer));
        assert!(cockpit.screen().contains("Start this panel?"));
    }
}

#[test]
fn the_keys_of_the_inbox_can_be_changed() {
    let keymap = keymap("inbox-ignore = 'x'\ndown = 'p'\naccept = 'r'").unwrap();
    let action = |key| keymap.inbox_action(Key::parse(key).unwrap());
    assert_eq!(action("x"), Some(InboxAction::Ignore));
    assert_eq!(action("i"), None);
    assert_eq!(action("p"), None);
    assert_eq!(action("r"), Some(InboxAction::Retry));
}

#[test]
fn a_key_cannot_have_two_meanings_in_the_inbox() {
    let error = keymap("inbox-pause = 'J'\ndown = 'J'").unwrap_err();
    assert!(error.contains("both down and inbox-pause"));
}
