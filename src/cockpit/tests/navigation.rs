//! Follows code with real keys, the real navigator and a real repository.

use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::Harness;
use crate::change::testing::{change_from, change_of};
use crate::cockpit::app::Message;
use crate::cockpit::highlight;
use crate::cockpit::keymap::Key;
use crate::cockpit::navigator::{Navigator, Reply};
use crate::cockpit::state::Effect;
use crate::model::{Change, Head};
use crate::syntax::highlight::Token;

const SIZE: (u16, u16) = (80, 24);
const TAX: &str = "from rates import RATE\n\ndef vat(amount):\n    return amount * RATE\n";
const OLD_CART: &str = "from tax import vat\ndef gone():\n    pass\n";
const CART: &str = "from tax import vat\ndef total(price):\n    return price + vat(price)\n\
                    total(1)\ngone()\ntwin()\nprint(2)\nmoved()\n";

/// The cockpit on a change to `cart.py`, after every file on disk has been overwritten.
struct Scene {
    cockpit: Harness,
    change: Change,
    navigator: Navigator,
    replies: Receiver<Reply>,
    _folder: tempfile::TempDir,
}

impl Scene {
    fn new(head: fn(String) -> Head) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let git = |args: &str| {
            let mut git = Command::new("git");
            git.env_clear()
                .env("PATH", std::env::var_os("PATH").unwrap())
                .current_dir(&root);
            git.args(["-c", "user.name=Dev", "-c", "user.email=dev@example.test"]);
            let output = git.args(args.split(' ')).output().unwrap();
            assert!(output.status.success(), "git {args}");
            String::from_utf8(output.stdout).unwrap()
        };
        let long: String = (1..=5_000)
            .map(|number| format!("row {number}.\n"))
            .collect();
        let wide = format!("{}needle\n", "wide ".repeat(5_000));
        let files: [(&str, &[u8]); 12] = [
            ("old_name.py", b"def moved():\n    pass\n"),
            ("cart.py", OLD_CART.as_bytes()),
            ("tax.py", TAX.as_bytes()),
            ("rates.py", b"RATE = 19\n"),
            ("one.py", b"def twin():\n    vat(1)  # first\n"),
            ("two.py", b"def twin():\n    pass  # vat\n"),
            ("logo.png", b"\x89PNG\0\0\x01\x02"),
            (
                "latin.txt",
                b"Le caf\xe9 est tr\xe8s bon \xe0 Paris \x1b[2J\r\n",
            ),
            ("long.txt", long.as_bytes()),
            ("wide.txt", wide.as_bytes()),
            ("empty.txt", b""),
            (".env", b"TOKEN=1\n"),
        ];
        git("init -q");
        for (path, bytes) in files {
            std::fs::write(root.join(path), bytes).unwrap();
        }
        git("add -A");
        git("commit -qm base");
        std::fs::write(root.join("cart.py"), CART).unwrap();
        git("mv old_name.py renamed.py");
        git("commit -qam change");
        for (path, _) in files {
            std::fs::write(root.join(path), "overwritten = 1\n").unwrap();
        }
        git("add -A");

        let id = |name: &str| git(&format!("rev-parse {name}")).trim().to_owned();
        let mut change = change_from(&git("diff --full-index HEAD~ HEAD"));
        Arc::make_mut(&mut change.files[0]).old_blob = Some(id("HEAD~:cart.py"));
        change.info.base = Some(id("HEAD~"));
        change.info.head = head(id("HEAD"));
        change.info.root = Some(root.clone());

        let (sender, replies) = channel();
        Self {
            cockpit: Harness::of(&change, SIZE),
            change,
            navigator: Navigator::spawn(move |reply| sender.send(reply).unwrap()),
            replies,
            _folder: folder,
        }
    }

    /// Presses keys, lets the navigator answer after each, and returns the screen.
    fn press(&mut self, keys: &str) -> String {
        for key in keys.split_whitespace() {
            self.cockpit.press(key);
            self.deliver_answers();
        }
        self.cockpit.screen()
    }

    fn deliver_answers(&mut self) {
        let mut is_waiting = true;
        while std::mem::take(&mut is_waiting) {
            self.cockpit.app.prepare(0);
            for effect in self.cockpit.app.state.take_effects() {
                if let Effect::Navigator(request) = effect {
                    self.navigator.send(request);
                    self.cockpit
                        .app
                        .update(Message::Navigator(self.replies.recv().unwrap()));
                    is_waiting = true;
                } else {
                    self.cockpit.effects.push(effect);
                }
            }
        }
    }

    /// The text of the line under the diff's cursor.
    fn diff_line(&self) -> String {
        let row = self.cockpit.app.state.panes.diff.cursor_row().unwrap();
        row.layout
            .code_lines(row.at.row)
            .next()
            .unwrap()
            .text()
            .into()
    }
}

#[track_caller]
fn assert_shows(screen: &str, text: &str) {
    assert!(screen.contains(text), "no {text:?} on\n{screen}");
}

#[test]
fn jumps_lead_through_the_reviewed_revision_and_back_step_by_step() {
    let heads: [fn(String) -> Head; 3] = [Head::Commit, |_| Head::Index, |_| Head::WorkTree];
    for head in heads {
        let mut scene = Scene::new(head);
        let start = scene.press("/ vat(p enter esc");
        assert_shows(&scene.press("ctrl-]"), "the definition of which name?");
        assert_shows(&scene.press("enter"), "▌3   def vat(amount):");
        assert_shows(&scene.press("j ctrl-] RATE enter"), "▌1   RATE = 19");
        assert_shows(&scene.press("ctrl-o"), "▌4       return amount * RATE");
        assert_eq!(scene.press("ctrl-o"), start);
        assert_shows(&scene.press("ctrl-o"), "no jump to go back from");
    }
}

#[test]
fn a_target_in_a_hunk_is_shown_in_the_diff() {
    let mut scene = Scene::new(Head::Commit);
    assert!(!scene.press("/ total(1 enter ctrl-]").contains("read-only"));
    assert_eq!(scene.diff_line(), "def total(price):");
    scene.press("ctrl-o");
    assert_eq!(scene.diff_line(), "total(1)");
}

#[test]
fn a_parameter_leads_to_its_signature() {
    let mut scene = Scene::new(Head::Commit);
    scene.press("/ vat(p enter ctrl-] price enter");
    assert_eq!(scene.diff_line(), "def total(price):");
}

#[test]
fn a_removed_or_missing_definition_is_reported() {
    let mut scene = Scene::new(Head::Commit);
    assert_shows(
        &scene.press("/ total(1 enter j ctrl-]"),
        "removes this definition of `gone`",
    );
    assert_eq!(scene.diff_line(), "def gone():");
    assert_shows(
        &scene.press("/ print enter ctrl-]"),
        "No definition of `print`",
    );
}

#[test]
fn a_definition_is_found_in_a_file_that_is_only_renamed() {
    let heads: [fn(String) -> Head; 2] = [Head::Commit, |_| Head::WorkTree];
    for head in heads {
        let screen = Scene::new(head).press("/ moved( enter ctrl-]");
        assert_shows(&screen, "renamed.py");
        assert_shows(&screen, "▌1   def moved():");
    }
}

#[test]
fn several_definitions_are_offered() {
    let mut scene = Scene::new(Head::Commit);
    let screen = scene.press("/ twin enter ctrl-]");
    assert_shows(&screen, "one.py:1");
    assert_shows(&screen, "two.py:1");
    assert_shows(&scene.press("down enter"), "pass  # vat");
}

#[test]
fn uses_leave_out_comments_and_lead_from_the_viewer_into_the_diff() {
    let mut scene = Scene::new(|_| Head::WorkTree);
    let screen = scene.press("ctrl-p tax.py enter j j * enter");
    assert_shows(&screen, "uses of vat");
    assert_shows(&screen, "one.py:2");
    assert!(
        !screen.contains("two.py") && !screen.contains("tax.py:3"),
        "{screen}"
    );
    assert!(!scene.press("cart.py:3 enter").contains("read-only"));
    assert_eq!(scene.diff_line(), "    return price + vat(price)");
    assert_shows(&scene.press("ctrl-o"), "▌3   def vat(amount):");
}

#[test]
fn the_other_files_arrive_below_the_changed_ones_while_the_user_types() {
    let mut scene = Scene::new(Head::Commit);
    scene.cockpit.type_keys("ctrl-p py");
    assert_shows(&scene.cockpit.screen(), "listing the other files");
    scene.deliver_answers();
    let screen = scene.cockpit.screen();
    assert_shows(&screen, "▌ cart.py");
    assert_shows(&screen, "rates.py");
}

#[test]
fn an_enter_before_the_files_arrive_is_kept() {
    let mut scene = Scene::new(Head::Commit);
    scene.cockpit.type_keys("ctrl-p rates enter");
    scene.deliver_answers();
    assert_shows(&scene.cockpit.screen(), "RATE = 19");
}

#[test]
fn an_answer_after_escape_moves_nothing() {
    let mut scene = Scene::new(Head::Commit);
    let before = scene.press("/ total(1 enter");
    scene.cockpit.press("ctrl-] esc");
    scene.deliver_answers();
    assert_eq!(scene.cockpit.screen(), before);
}

#[test]
fn odd_files_are_shown_as_text_or_explained() {
    let mut scene = Scene::new(Head::Commit);
    assert_shows(&scene.press("ctrl-p logo enter"), "logo.png is binary");
    assert_shows(&scene.press("ctrl-p .env enter"), "may hold keys");
    assert_shows(
        &scene.press(": files_../x enter"),
        "not in the reviewed revision",
    );
    assert_shows(
        &scene.press("ctrl-p latin enter"),
        "café est très bon à Paris ^[[2J",
    );
    assert_shows(&scene.press("ctrl-p empty enter G / x enter"), "· empty");
    assert_shows(
        &scene.press("ctrl-p wide enter / needl enter"),
        "wide needle",
    );
}

#[test]
fn the_viewer_moves_searches_and_marks_nothing() {
    let mut scene = Scene::new(Head::Commit);
    assert_shows(&scene.press("ctrl-p long enter G"), "▌5000   row 5000.");
    assert_shows(&scene.press("/ 777. enter"), "line 777/5000");
    assert_shows(&scene.press("n"), "line 1777/5000");
    assert_shows(&scene.press("N N"), "line 4777/5000");
    assert_shows(&scene.press("/ nowhere enter"), "No match for nowhere");
    assert_shows(&scene.press("a"), "That key works in the diff");
    for (width, height) in [(1, 1), (5, 2), (200, 50), SIZE] {
        scene.cockpit.resize(width, height);
        scene.press("ctrl-d w l k");
    }
    assert_shows(&scene.press("esc"), "def total(price):");
}

#[test]
fn the_viewer_gets_syntax_colours() {
    let mut scene = Scene::new(Head::Commit);
    scene.press("ctrl-p tax.py enter");
    let (sender, replies) = channel();
    let worker = highlight::spawn(scene.change.info, move |reply| sender.send(reply).unwrap());
    for effect in scene.cockpit.effects.drain(..) {
        if let Effect::Highlighter(request @ highlight::Request::ViewedColours(..)) = effect {
            worker.send(request).unwrap();
        }
    }
    drop(worker);
    for reply in replies {
        scene.cockpit.app.update(Message::Highlighter(reply));
    }
    let view = scene.cockpit.app.state.navigation.view.unwrap();
    assert_eq!(view.tokens(1).first(), Some(&(0, Token::Keyword)));
}

#[test]
fn a_patch_says_why_its_code_cannot_be_followed() {
    let mut cockpit = Harness::of(&change_of(&[("a.py", "+f()\n")]), SIZE);
    assert_shows(
        &cockpit.press("j j *").screen(),
        "A patch holds only its changed lines",
    );
}

#[test]
fn ctrl_bracket_is_one_key_however_it_is_sent() {
    let control = KeyModifiers::CONTROL;
    for (character, modifiers) in [(']', control), ('5', control), ('\x1d', KeyModifiers::NONE)] {
        let key = Key::from(KeyEvent::new(KeyCode::Char(character), modifiers));
        assert_eq!(Some(key), Key::parse("ctrl-]"));
    }
    assert_eq!(Key::parse("ctrl-5"), Key::parse("ctrl-]"));
    assert_ne!(Key::parse("5"), Key::parse("]"));
}
