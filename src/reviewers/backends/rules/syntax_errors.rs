//! Finds the files that a change makes stop parsing.

use std::ops::RangeInclusive;

use super::hit::Hit;
use crate::change::ChangedFileReader;
use crate::model::{Change, DiffLine, FileDiff, FileStatus, LineKind, Place, Side};
use crate::syntax::{Grammar, SyntaxTree};

/// Folders whose files are broken on purpose or are templates. `ui` counts only as `tests/ui/`.
const EXEMPT_FOLDERS: [&str; 7] = [
    "fixtures",
    "__fixtures__",
    "testdata",
    "test_data",
    "templates",
    "ui",
    "corpus",
];

pub fn broken_files(change: &Change) -> Vec<Hit> {
    let mut files: Vec<&FileDiff> = change.reviewable_files().map(|file| &**file).collect();
    files.retain(|file| should_parse(file));
    if files.is_empty() {
        return Vec::new();
    }
    let texts = ChangedFileReader::open(&change.info);
    files
        .into_iter()
        .filter_map(|file| new_syntax_error(file, &texts))
        .collect()
}

fn should_parse(file: &FileDiff) -> bool {
    let Some(grammar) = Grammar::of(&file.path) else {
        return false;
    };
    // A non-strict grammar may reject valid code. It is trusted only if it parsed the old version
    // of the file, which a new file lacks.
    let is_new = file.status == FileStatus::Added;
    (grammar.is_strict() || !is_new) && !is_exempt(&file.path) && file.has_line_changes()
}

fn is_exempt(path: &str) -> bool {
    path.split('/').any(|folder| {
        EXEMPT_FOLDERS.contains(&folder) && (folder != "ui" || path.contains("tests/ui/"))
    })
}

fn new_syntax_error(file: &FileDiff, texts: &ChangedFileReader) -> Option<Hit> {
    let errors_in = |side| SyntaxTree::parse(&file.path, &texts.read(file, side)?.text)?.errors();
    let errors = errors_in(Side::New)?;
    // One error can enclose the rest of the file, and then the smallest inside it is the better
    // guess.
    let end_of_first = errors.first()?.end();
    let error = errors
        .iter()
        .take_while(|error| error.start() <= end_of_first)
        .min_by_key(|error| error.end() - error.start())?;
    // If the old version also has errors, the parser cannot handle this file, so skip it.
    if !errors_in(Side::Old)?.is_empty() {
        return None;
    }
    let line = nearest_changed_line(file, error)?;
    let (side, number) = match line.new {
        Some(number) => (Side::New, number),
        None => (Side::Old, line.old?),
    };
    Some(Hit {
        place: Place {
            path: file.path.clone(),
            side,
            line_start: number,
            line_end: number,
        },
        quote: String::new(),
        subject: format!("line {}", error.start()),
        severity: None,
    })
}

/// The changed line that is nearest to `error`. Of two that are as near, an added one is preferred.
fn nearest_changed_line<'a>(
    file: &'a FileDiff,
    error: &RangeInclusive<u32>,
) -> Option<DiffLine<'a>> {
    let mut changed = Vec::new();
    for hunk in &file.hunks {
        // A removed line counts as being at the new line before it.
        let mut number = hunk.range(Side::New).start;
        for line in hunk.lines() {
            number = line.new.unwrap_or(number);
            if line.kind != LineKind::Context {
                let distance =
                    number.saturating_sub(*error.end()) + error.start().saturating_sub(number);
                changed.push((distance, line));
            }
        }
    }
    let (_, line) = changed
        .into_iter()
        .min_by_key(|(distance, line)| (*distance, line.new.is_none()))?;
    Some(line)
}
