//! The rules that the fuzzer checks on the way from an agent's edit to the real file.
//!
//! An input is three versions of one file, so that a mutation leaves them alike. Its first line
//! names the encoding. Each later line begins with a marker: `-` and `+` for what the agent removes
//! and adds, `<` and `>` for what the user does meanwhile, and anything else for a line that stays.

use std::collections::BTreeSet;

use super::lines::{Lines, with_endings};
use super::merge::merge_texts;
use super::translate::translate;
use super::{UnifiedDiff, patch_hunks, patch_warnings, select_hunks};
use crate::change::notebook;
use crate::change::text::reader::DeclaredEncoding;
use crate::change::work_tree::EditableText;
use crate::encoding::{self, Encoding, UTF_8};
use crate::model::{FileEdit, LineKind, Patch, is_notebook_path};
use crate::redact::{PLACEHOLDER, Redactor, secrets_in};

/// A shorter secret can turn up in other text by chance.
const MIN_SECRET_BYTES: usize = 9;

/// Panics unless the edit in `input` is either refused, or reaches the file and harms nothing else.
pub fn check_edits(input: &str) {
    let Some((name, marked)) = input.split_once('\n') else {
        return;
    };
    if marked.contains('\0') {
        return;
    }
    let real = version(marked, ['+', '>']);
    let edited = version(marked, ['-', '>']);
    let current = version(marked, ['+', '<']);
    check_merge(&real, &edited, &current);

    let redactor = Redactor::default();
    let copy_of = |json| notebook::compact_copy(&notebook::unchanged_copy(json, &redactor));
    let (path, old, new) = if notebook::cell_texts(&real).is_some() {
        let old = copy_of(&real).expect("the copy of a notebook is a notebook");
        assert_eq!(notebook::compact_copy(&old).as_ref(), Some(&old));
        let Some(new) = copy_of(&edited) else { return };
        ("a.ipynb", old, new)
    } else {
        let old = redactor.text(&real).into_inner();
        let new = edited_copy(marked, &old);
        ("tests/test_a.py", old, new)
    };
    let edit = Edit {
        path,
        encoding: encoding::by_name(name).unwrap_or(UTF_8),
        old: &old,
        new: &new,
    };
    edit.check_hunks();
    if let Some(fixed) = edit.apply_to(&real) {
        edit.check_arrival(&fixed);
        edit.check_diff(&real, &fixed);
    }
    if current != real {
        edit.apply_to(&current);
    }
}

/// The file without the lines that have one of the `absent` markers.
fn version(marked: &str, absent: [char; 2]) -> String {
    let mut text = String::new();
    for line in with_endings(marked) {
        if !line.starts_with(absent) {
            text += line.strip_prefix(['-', '+', '<', '>']).unwrap_or(line);
        }
    }
    text
}

/// The agent's version of `copy`, which has the real file's lines without their secrets.
fn edited_copy(marked: &str, copy: &str) -> String {
    let mut old_lines = with_endings(copy).into_iter();
    let mut text = String::new();
    for line in with_endings(marked) {
        if let Some(added) = line.strip_prefix('+') {
            text += added;
        } else if !line.starts_with('>')
            && let Some(old) = old_lines.next()
            && !line.starts_with('-')
        {
            text += old;
        }
    }
    text
}

/// The lines of `text`, without what counts as an ending or a byte order mark in another place.
fn lines_of(text: &str) -> Vec<&str> {
    let lines = Lines::of(text).texts.into_iter();
    let mut lines: Vec<&str> = lines
        .map(|line| line.trim_matches(['\r', '\u{feff}']))
        .collect();
    while lines.last() == Some(&"") {
        lines.pop();
    }
    lines
}

fn check_merge(old: &str, new: &str, current: &str) {
    assert_eq!(merge_texts(old, old, current).as_deref(), Ok(current));
    assert_eq!(merge_texts(old, new, new).as_deref(), Ok(new));
    let applied = merge_texts(old, new, old).expect("nothing else has changed");
    assert_eq!(lines_of(&applied), lines_of(new));
    let undone = merge_texts(&applied, old, &applied).expect("nothing else has changed");
    assert_eq!(lines_of(&undone), lines_of(old));

    let Ok(merged) = merge_texts(old, new, current) else {
        return;
    };
    let [old, new, current, merged] =
        [old, new, current, &merged].map(|text| BTreeSet::from_iter(lines_of(text)));
    for line in new.union(&current) {
        let is_new = !old.contains(line) && !line.is_empty();
        assert!(!is_new || merged.contains(line), "a new line is lost");
    }
}

/// An edit of the agent's copy.
struct Edit<'a> {
    path: &'a str,
    encoding: &'static Encoding,
    old: &'a str,
    new: &'a str,
}

impl Edit<'_> {
    fn check_hunks(&self) {
        if self.old == self.new {
            return;
        }
        let edits = vec![FileEdit {
            path: self.path.into(),
            old: Some(self.old.into()),
            new: Some(self.new.into()),
        }];
        let patch = Patch { edits };
        let hunks = patch_hunks(&patch);
        assert_eq!(select_hunks(&patch, &(0..hunks.len()).collect()), patch);
        assert_eq!(select_hunks(&patch, &BTreeSet::new()), Patch::default());
        for warning in patch_warnings(&patch, &[], &[]) {
            assert!(!warning.text.contains('\n'));
        }

        // What is taken is what was shown.
        let number = hunks.len() / 2;
        let hunk = &hunks[number];
        let side = |other: LineKind| {
            let lines = hunk.lines.iter().filter(move |(kind, _)| *kind != other);
            lines.map(|(_, text)| text.as_str())
        };
        let start = hunk.old_start as usize - 1;
        let shown = start..start + side(LineKind::Added).count();
        let mut expected: Vec<&str> = self.old.lines().collect();
        let replaced = expected.splice(shown, side(LineKind::Removed));
        assert!(replaced.eq(side(LineKind::Added)));
        let taken = select_hunks(&patch, &BTreeSet::from([number]));
        let taken = taken.edits[0].new.as_deref().unwrap_or_default();
        assert!(taken.lines().eq(expected));
    }

    /// The text of a file that held `real`, after the edit. None if it is refused.
    fn apply_to(&self, real: &str) -> Option<String> {
        let declared = || DeclaredEncoding::Known(self.encoding);
        let bytes = encoding::encode(real, self.encoding)?;
        let file = EditableText::decode(self.path, &bytes, declared(), None).ok()?;
        if file.text != real {
            return None;
        }
        let redactor = Redactor::default();
        let change_to = |new| translate(self.path, self.old, Some(new), &file, &redactor).ok()?;
        if let Some(unchanged) = change_to(self.old) {
            assert_eq!(unchanged, bytes, "an empty edit changes the file");
        }
        let fixed = encoding::decode_as(&change_to(self.new)?, self.encoding).text;
        let count = |text: &str| self.readable(text).matches(PLACEHOLDER).count();
        assert!(count(&fixed) <= count(real), "a placeholder comes out");
        Some(fixed)
    }

    /// `fixed` has the agent's lines, with something in the place of each placeholder.
    fn check_arrival(&self, fixed: &str) {
        if self.encoding != UTF_8 {
            // Some characters read back as others.
            return;
        }
        let fixed = self.readable(fixed);
        let new = self.readable(self.new);
        let [mut fixed, mut new] = [&fixed, &new].map(|text| lines_of(text));
        fixed.retain(|line| !line.is_empty());
        new.retain(|line| !line.is_empty());
        assert_eq!(fixed.len(), new.len(), "lines are lost or added");
        for (fixed, new) in fixed.into_iter().zip(new) {
            let are_alike = if new.contains(PLACEHOLDER) {
                new.split(PLACEHOLDER).all(|part| fixed.contains(part))
            } else {
                fixed == new
            };
            assert!(are_alike, "{new:?} has become {fixed:?}");
        }
    }

    fn check_diff(&self, real: &str, fixed: &str) {
        let redactor = Redactor::default();
        let mut diff = UnifiedDiff::default();
        let hunks = diff.hunks(self.path, real, fixed, &redactor);
        let next_copy = redactor.text(&self.readable(fixed));
        let is_notebook = is_notebook_path(self.path);
        let secrets = secrets_in(&self.readable(real)).join(" ");
        // A part of a secret is enough, since the rest may be escaped.
        for secret in secrets.split(|c: char| !c.is_ascii_alphanumeric()) {
            let is_public = self.old.contains(secret) || self.new.contains(secret);
            // The diff of a notebook can show what is beside its cells.
            let is_repeated = is_notebook && real.matches(secret).count() != 1;
            if secret.len() >= MIN_SECRET_BYTES && !is_public && !is_repeated {
                assert!(!hunks.contains(secret), "the diff shows a secret");
                assert!(!next_copy.contains(secret), "a secret is exposed");
            }
        }
        if diff.notes.is_empty() && real != fixed {
            let patch = diffy::Patch::from_str(&hunks).expect("the diff can be read");
            assert_eq!(diffy::apply(real, &patch).ok().as_deref(), Some(fixed));
        }
    }

    /// `text`, or for a notebook the text of its cells.
    fn readable(&self, text: &str) -> String {
        if !is_notebook_path(self.path) {
            return text.to_owned();
        }
        let cells = notebook::cell_texts(text).expect("it is still a notebook");
        let texts: Vec<String> = cells.into_iter().map(|cell| cell.text).collect();
        texts.join("\n")
    }
}
