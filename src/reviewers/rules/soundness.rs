//! Finds the files that a change makes stop parsing.

use super::finders::Hit;
use crate::change::Texts;
use crate::model::{Change, FileDiff, FileStatus, LineKind, Place, Side};
use crate::syntax::{Grammar, Tree};

/// Folders that hold code which is broken on purpose, or is no code yet.
const EXEMPT: [&str; 7] = [
    "fixtures",
    "__fixtures__",
    "testdata",
    "test_data",
    "templates",
    "ui",
    "corpus",
];

pub fn broken_files(change: &Change) -> Vec<Hit> {
    let is_checked = |file: &&FileDiff| {
        let (path, is_new) = (&file.path, file.status == FileStatus::Added);
        let is_exempt = path.split('/').any(|folder| {
            EXEMPT.contains(&folder) && (folder != "ui" || path.contains("tests/ui/"))
        });
        Grammar::of(path).is_some_and(|grammar| grammar.is_strict() || !is_new)
            && !is_exempt
            && file.has_line_changes()
    };
    let files: Vec<&FileDiff> = change
        .reviewable()
        .map(|file| &**file)
        .filter(is_checked)
        .collect();
    let Some(texts) = files.first().map(|_| Texts::open(&change.info)) else {
        return Vec::new();
    };
    files
        .into_iter()
        .filter_map(|file| breakage(file, &texts))
        .collect()
}

/// A file that had errors before is beyond the parser, and says nothing of the change.
fn breakage(file: &FileDiff, texts: &Texts) -> Option<Hit> {
    let errors = |side| Tree::parse(&file.path, &texts.read(file, side)?.text)?.errors();
    let new = errors(Side::New)?;
    // One error can enclose the rest of the file, and then the smallest inside it is the better
    // guess.
    let first = new
        .iter()
        .take_while(|error| error.start() <= new[0].end())
        .min_by_key(|error| error.end() - error.start())?;
    if !errors(Side::Old)?.is_empty() {
        return None;
    }
    let mut changed = Vec::new();
    for hunk in &file.hunks {
        let mut at = hunk.range(Side::New).start;
        for line in hunk.lines() {
            at = line.new.unwrap_or(at);
            changed.extend((line.kind != LineKind::Context).then_some((at, line)));
        }
    }
    let distance = |at: u32| at.saturating_sub(*first.end()) + first.start().saturating_sub(at);
    let (_, line) = changed
        .into_iter()
        .min_by_key(|(at, line)| (distance(*at), line.new.is_none()))?;
    let (side, number) = line
        .new
        .map(|number| (Side::New, number))
        .or(line.old.map(|number| (Side::Old, number)))?;
    let place = Place {
        path: file.path.clone(),
        side,
        line_start: number,
        line_end: number,
    };
    Some(Hit {
        place,
        quote: String::new(),
        subject: format!("line {}", first.start()),
        severity: None,
    })
}
