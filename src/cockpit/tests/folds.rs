//! Moved blocks, white space and renames, by their keys and screens.

use proptest::prelude::*;
use regex::Regex;

use super::{Harness, finding};
use crate::change::Folds;
use crate::change::testing::{change_from, change_of, seeded};
use crate::cockpit::app::Message;
use crate::cockpit::panes::diff::RowKey;
use crate::cockpit::state::Effect;
use crate::model::{Change, Side};

const SIZE: (u16, u16) = (80, 50);
const BLOCK: &str = "alpha = load(path)\nbeta = parse(alpha)\ngamma = check(beta, 10)\n\
    delta = merge(gamma)\nomega = store(delta)\n";

fn marked(prefix: &str, text: &str) -> String {
    text.lines()
        .map(|line| format!("{prefix}{line}\n"))
        .collect()
}

fn deliver_folds(cockpit: &mut Harness, change: &Change) {
    let folds = Folds::find(&change.info, &change.files, &mut |_, _| None);
    cockpit.app.update(Message::Folds(folds));
}

fn open(change: &Change) -> Harness {
    let mut cockpit = Harness::of(change, SIZE);
    assert!(
        cockpit
            .app
            .state
            .take_effects()
            .contains(&Effect::FindFolds)
    );
    deliver_folds(&mut cockpit, change);
    cockpit
}

fn edited_move() -> Change {
    let arrived = marked("+", &BLOCK.replace("10", "99"));
    change_of(&[("a.py", &marked("-", BLOCK)), ("b.py", &arrived)])
}

fn wrapped(path: &str) -> Change {
    let body = format!(
        "{}+if ready:\n{}",
        marked("-", BLOCK),
        marked("+    ", BLOCK)
    );
    change_of(&[(path, &body)])
}

#[track_caller]
fn expect(cockpit: &mut Harness, shown: &[&str], hidden: &[&str]) {
    let screen = cockpit.screen();
    for text in shown {
        assert!(screen.contains(text), "`{text}` is missing:\n{screen}");
    }
    for text in hidden {
        assert!(!screen.contains(text), "`{text}` shows:\n{screen}");
    }
}

#[test]
fn a_move_shows_only_its_edits_in_both_views() {
    let mut cockpit = open(&edited_move());
    let shown = [
        "▸ 5 lines moved to b.py:1, 1 edited or dropped",
        "▸ 5 lines moved from a.py:1, with these edits:",
        "check(beta, 10)",
        "check(beta, 99)",
    ];
    for _ in ["unified", "side by side"] {
        expect(&mut cockpit, &shown, &["load(path)", "store(delta)"]);
        cockpit.press("s");
    }
}

#[test]
fn a_fold_opens_and_closes_on_its_row_and_closes_from_inside() {
    let mut cockpit = open(&edited_move());
    expect(
        cockpit.press("j j o"),
        &["▾ 5 lines moved to", "load(path)"],
        &[],
    );
    expect(
        cockpit.press("enter"),
        &["▸ 5 lines moved to"],
        &["load(path)"],
    );
    expect(cockpit.press("enter j j"), &["load(path)"], &[]);
    expect(cockpit.press("o"), &["▸ 5 lines moved to"], &["load(path)"]);
}

#[test]
fn a_finding_unfolds_even_what_the_user_has_closed() {
    let mut cockpit = open(&edited_move());
    expect(cockpit.press("} j j o o"), &[], &["store(delta)"]);
    cockpit
        .stage
        .raise(0, finding("warning", "b.py", 5, "It is stored twice"));
    cockpit.sync();
    expect(&mut cockpit, &["▾ 5 lines moved from", "store(delta)"], &[]);
    expect(
        cockpit.press("o"),
        &["It is stored twice"],
        &["store(delta)"],
    );
}

#[test]
fn a_search_match_unfolds_and_takes_the_cursor() {
    let mut cockpit = open(&edited_move());
    expect(
        cockpit.press("/ omega enter"),
        &["▾ 5 lines moved to", "▸ 5 lines moved from"],
        &[],
    );
    expect(cockpit.press("n y"), &["▾ 5 lines moved from"], &[]);
    assert!(
        cockpit
            .effects
            .contains(&Effect::Copy("omega = store(delta)".into()))
    );
}

#[test]
fn a_fold_that_matched_only_the_start_of_a_search_closes_again() {
    let mut cockpit = open(&edited_move());
    expect(cockpit.press("/ load"), &["load(path)"], &[]);
    expect(cockpit.press("ed"), &[], &["load(path)"]);
}

#[test]
fn going_to_a_line_unfolds_it() {
    let mut cockpit = open(&edited_move());
    let state = &mut cockpit.app.state;
    state
        .panes
        .diff
        .go_to(&state.model, 1, &RowKey::Line(Side::New, 4, 0));
    expect(&mut cockpit, &["merge(gamma)"], &[]);
}

#[test]
fn a_closed_fold_is_copied_and_commented_on_as_a_whole() {
    let mut cockpit = open(&edited_move());
    cockpit.press("j j y");
    assert!(
        cockpit
            .effects
            .contains(&Effect::Copy(BLOCK.trim_end().into()))
    );
    expect(cockpit.press("c Why? esc"), &["Why?", "load(path)"], &[]);
}

#[test]
fn a_block_shows_what_it_lost_where_its_arrival_is_out_of_view() {
    let mut cockpit = open(&edited_move());
    expect(
        cockpit.press("} o"),
        &["check(beta, 10)"],
        &["check(beta, 99)", "load(path)"],
    );
}

#[test]
fn harmless_indentation_is_folded_under_the_line_that_caused_it() {
    let mut cockpit = open(&wrapped("a.rs"));
    expect(&mut cockpit, &["▸ 5 lines re-indented"], &["load(path)"]);
    let screen = cockpit.screen();
    assert!(
        screen.find("+ if ready") < screen.find("re-indented"),
        "{screen}"
    );
    expect(cockpit.press("W W"), &["load(path)"], &["re-indented"]);
    expect(cockpit.press("W"), &["re-indented"], &["load(path)"]);
}

#[test]
fn blank_lines_do_not_break_a_reindented_block() {
    let part = marked("-", BLOCK) + &marked("+  ", BLOCK);
    let change = change_of(&[("a.rs", &format!("{part} \n{part}"))]);
    expect(
        &mut open(&change),
        &["▸ 10 lines re-indented"],
        &["load(path)"],
    );
}

#[test]
fn white_space_with_a_meaning_shows_until_it_is_hidden() {
    let shifted = change_of(&[
        ("a.py", &marked("-", BLOCK)),
        ("b.py", &marked("+    ", BLOCK)),
    ]);
    let in_string = change_of(&[("a.rs", "-load(path, \"a b\")\n+load(path, \"a  b\")\n")]);
    for (change, label) in [
        (wrapped("a.py"), "5 lines changed only in white space"),
        (shifted, "5 lines moved to b.py:1, re-indented"),
        (in_string, "1 line changed only in white space"),
    ] {
        let mut cockpit = open(&change);
        expect(&mut cockpit, &["load(path"], &[label]);
        expect(cockpit.press("W"), &[label, "SPACE HIDDEN"], &["load(path"]);
        expect(cockpit.press("W"), &["load(path"], &[label]);
    }
}

#[test]
fn a_late_answer_leaves_the_screen_as_it_is() {
    let change = edited_move();
    let mut cockpit = Harness::of(&change, SIZE);
    let before = cockpit.press("j j j").screen();
    deliver_folds(&mut cockpit, &change);
    assert_eq!(cockpit.screen(), before);
    expect(
        cockpit.press("o"),
        &["▸ 5 lines moved to", "check(beta, 10)"],
        &[],
    );
}

#[test]
fn a_pure_rename_takes_one_row_until_it_is_opened_or_has_a_finding() {
    let rename =
        |n| format!("diff --git a/old{n} b/new{n}\nrename from old{n}\nrename to new{n}\n");
    let mut cockpit = open(&change_from(&(rename(1) + &rename(2))));
    let screen = cockpit.screen();
    let row = |text| screen.lines().position(|row| row.contains(text)).unwrap();
    assert_eq!(
        row("only renamed from old1") + 1,
        row("only renamed from old2")
    );

    expect(cockpit.press("enter"), &["old1 to new1"], &["old2 to new2"]);
    cockpit
        .stage
        .raise(0, finding("warning", "new2", 0, "It is no longer found"));
    cockpit.sync();
    expect(&mut cockpit, &["old2 to new2"], &[]);
}

/// A line of a generated change: its file, its marker, its number and its text.
#[derive(Clone, Debug, PartialEq)]
struct Changed {
    file: usize,
    marker: char,
    number: usize,
    text: String,
}

/// A moved block, as the screen shows it at its new place.
struct Arrival {
    from_file: usize,
    from_line: usize,
    is_shifted: bool,
    lines: Vec<Changed>,
    /// What the edited lines said before the move.
    former: Vec<String>,
}

const PATHS: [&str; 3] = ["a.rs", "b.rs", "c.py"];

/// A run of lines from one shared text, with some indentation and a few slips.
fn run_of_lines() -> impl Strategy<Value = Vec<String>> {
    let slips = prop::collection::vec(0..24_usize, 0..10);
    (0..4_usize, 0..3_usize, slips).prop_map(|(start, depth, slips)| {
        let indent = "  ".repeat(depth / 2);
        let line = |(n, slip)| match slip {
            0 => format!("{indent}call_number{n}(a, other)"),
            1 => format!("{indent}call_number{n}(a,  b)"),
            2 => format!("{indent}  call_number{n}(a, b)"),
            3 => "}".to_owned(),
            _ => format!("{indent}call_number{n}(a, b)"),
        };
        (start..).zip(slips).map(line).collect()
    })
}

/// Reads the diff off the screen alone, and strikes out each changed line that is shown, or that a
/// fold's row makes a true claim about. Returns the lines that are left.
fn unaccounted(screen: &str, mut left: Vec<Changed>) -> Vec<Changed> {
    let header = Regex::new(r"▾ \w (\S+)").unwrap();
    let code = Regex::new(r"^..([ \d]{4})([ \d]{4})([-+]) (.*?)\s*[^ -~]?$").unwrap();
    let moved = Regex::new(
        r"▸ (\d+) lines? moved (to|from) (\S+):(\d+)(, re-indented)?(?:, (\d+) edited)?",
    )
    .unwrap();
    let reindented = Regex::new(r"▸ (\d+) lines re-indented").unwrap();
    let file_of = |path: &str| PATHS.iter().position(|known| *known == path).unwrap();

    // Rows come in the order of their lines, so a fold starts at the next line of its side.
    let take = |left: &mut Vec<Changed>, file, marker, count: usize| -> Vec<Changed> {
        let is_next = |line: &Changed| line.file == file && line.marker == marker;
        let first = left.iter().position(is_next).unwrap();
        let taken: Vec<_> = left.drain(first..first + count).collect();
        assert!(taken.iter().all(is_next), "{screen}");
        taken
    };
    let mut departures = Vec::new();
    let mut arrivals: Vec<Arrival> = Vec::new();
    let mut file = 0;
    for row in screen.lines() {
        if let Some(found) = header.captures(row) {
            file = file_of(&found[1]);
        } else if let Some(found) = reindented.captures(row) {
            let count = found[1].parse().unwrap();
            let old = take(&mut left, file, '-', count);
            let new = take(&mut left, file, '+', count);
            assert!(PATHS[file].ends_with(".rs"), "{screen}");
            for (old, new) in old.iter().zip(&new) {
                assert_eq!(old.text.trim_start(), new.text.trim_start(), "{screen}");
            }
        } else if let Some(found) = moved.captures(row) {
            let count = found[1].parse().unwrap();
            let other = file_of(&found[3]);
            let line: usize = found[4].parse().unwrap();
            let is_shifted = found.get(5).is_some();
            assert!(!is_shifted || PATHS[file].ends_with(".rs"), "{screen}");
            if &found[2] == "to" {
                let edits = found
                    .get(6)
                    .map_or(0, |count| count.as_str().parse().unwrap());
                departures.push((other, line, edits, take(&mut left, file, '-', count)));
            } else {
                arrivals.push(Arrival {
                    from_file: other,
                    from_line: line,
                    is_shifted,
                    lines: take(&mut left, file, '+', count),
                    former: Vec::new(),
                });
            }
        } else if let Some(found) = code.captures(row) {
            let marker = found[3].chars().next().unwrap();
            let text = found[4].to_owned();
            let Ok(number) = found[if marker == '-' { 1 } else { 2 }].trim().parse() else {
                arrivals.last_mut().unwrap().former.push(text);
                continue;
            };
            let shown = Changed {
                file,
                marker,
                number,
                text,
            };
            match arrivals.last_mut() {
                Some(Arrival { lines, .. }) if lines.contains(&shown) => {
                    // An edit is blanked, and keeps its place.
                    lines
                        .iter_mut()
                        .find(|line| **line == shown)
                        .unwrap()
                        .text
                        .clear();
                }
                _ => assert_eq!(take(&mut left, file, marker, 1), [shown], "{screen}"),
            }
        }
    }

    // What left must be exactly what arrived unseen, with the former lines that are shown.
    assert_eq!(departures.len(), arrivals.len(), "{screen}");
    for arrival in arrivals {
        let new = arrival.lines;
        let former = arrival.former;
        let is_shifted = arrival.is_shifted;
        let starts_there = |old: &[Changed]| {
            old[0].file == arrival.from_file && old[0].number == arrival.from_line
        };
        let (to, line, edits, old) = departures
            .iter()
            .find(|(.., old)| starts_there(old))
            .unwrap();
        assert_eq!((*to, *edits), (new[0].file, former.len()), "{screen}");
        assert!(new.iter().any(|new| new.number == *line), "{screen}");

        let normal = |text: &str| if is_shifted { text.trim_start() } else { text }.to_owned();
        let kept: Vec<_> = new
            .iter()
            .filter(|line| !line.text.is_empty())
            .map(|line| normal(&line.text))
            .collect();
        let old: Vec<_> = old.iter().map(|line| normal(&line.text)).collect();
        let former: Vec<_> = former.iter().map(|text| normal(text)).collect();
        assert!(interleaves(&old, &kept, &former), "{screen}");
    }
    left
}

/// Whether `whole` is the lines of `a` and of `b`, each in their order.
fn interleaves(whole: &[String], a: &[String], b: &[String]) -> bool {
    let Some((first, rest)) = whole.split_first() else {
        return a.is_empty() && b.is_empty();
    };
    (a.first() == Some(first) && interleaves(rest, &a[1..], b))
        || (b.first() == Some(first) && interleaves(rest, a, &b[1..]))
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn what_is_shown_and_what_the_folds_claim_account_for_every_changed_line(
        runs in prop::collection::vec(run_of_lines(), 12),
    ) {
        let mut changed = Vec::new();
        let mut bodies = Vec::new();
        for (file, runs) in runs.chunks(4).enumerate() {
            let mut body = String::new();
            let mut numbers = [1, 1];
            for (index, run) in runs.iter().enumerate() {
                let side = index % 2;
                let marker = ['-', '+'][side];
                for text in run {
                    body += &format!("{marker}{text}\n");
                    let number = numbers[side];
                    changed.push(Changed { file, marker, number, text: text.clone() });
                    numbers[side] += 1;
                }
                if marker == '+' {
                    body += " unchanged\n";
                    numbers = numbers.map(|number| number + 1);
                }
            }
            bodies.push(body);
        }
        changed.sort_by_key(|line| (line.file, line.marker, line.number));

        let files: Vec<_> = PATHS.into_iter().zip(bodies.iter().map(String::as_str)).collect();
        let change = change_of(&files);
        let mut cockpit = Harness::of(&change, (80, 170));
        deliver_folds(&mut cockpit, &change);
        let screen = cockpit.screen();
        prop_assert_eq!(unaccounted(&screen, changed), [], "{}", screen);
    }
}
