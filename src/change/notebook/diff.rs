//! Compares two versions of a notebook, first cell with cell, and then line with line.
//!
//! So a hunk lies within one cell, and a cell that turns from text into code is shown whole. No
//! line of a cell can pass for the start of another.

use std::collections::HashSet;
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

use super::by_line::read_by_line;
use super::document::{Document, Section};
use super::json::Json;
use super::outputs;
use super::view::place;
use crate::change::error::ChangeError;
use crate::change::text::compare::compare;
use crate::model::{Cell, CellKind, Concern, ConcernKind, FileDiff, Hunk, HunkId};
use crate::model::{LineKind, Notebook};

/// More than git's three, since a cell is short, and has no function around it that could be added.
const CONTEXT_LINES: u32 = 8;
/// How many cells ahead the new version of an edited cell is looked for.
const LOOKAHEAD: usize = 20;

/// Replaces the hunks of `file` with the differences between the cells of its two versions. If
/// either is not a valid notebook, the hunks are [read by line](read_by_line) instead.
pub fn read_as_cells(file: &mut FileDiff, versions: [&str; 2]) -> Result<(), ChangeError> {
    let [old_json, new_json] = versions.map(Json::new);
    let (old, mut new) = match (Document::parse(&old_json), Document::parse(&new_json)) {
        (Ok(old), Ok(new)) => (old, new),
        (_, Err(invalid)) if old_json.text != new_json.text => {
            let concern = Concern {
                kind: ConcernKind::Invalid,
                line: invalid.line,
            };
            read_by_line(file, Some(concern));
            return Ok(());
        }
        _ => {
            read_by_line(file, None);
            return Ok(());
        }
    };
    let outputs = outputs::search((&old_json, &old), (&new_json, &new));
    for secret in outputs.secrets {
        let mut sections = new.sections.iter();
        let next = sections.position(|section| section.lines[0].1 > secret.lines[0].1);
        new.sections
            .insert(next.unwrap_or(new.sections.len()), secret);
    }

    let old = Version::new(old.sections);
    let new = Version::new(new.sections);
    file.hunks = hunks(&old, &new)?;
    let count = |kind| {
        let lines = file.hunks.iter().flat_map(Hunk::lines);
        lines.filter(|line| line.kind == kind).count() as u32
    };
    file.added = count(LineKind::Added);
    file.removed = count(LineKind::Removed);
    file.notebook = Some(Notebook {
        is_read_by_line: false,
        old_cells: old.cells,
        new_cells: new.cells,
        has_new_outputs: outputs.has_any,
        concern: outputs.concern,
    });
    Ok(())
}

struct Version {
    cells: Vec<Cell>,
    /// The text of each cell, with its marker.
    texts: Vec<String>,
}

impl Version {
    fn new(sections: Vec<Section>) -> Self {
        Self {
            cells: place(&sections),
            texts: sections.iter().map(Section::text).collect(),
        }
    }

    /// The last line of the cell before the one at `index`.
    fn line_before(&self, index: usize) -> u32 {
        self.cells[..index]
            .last()
            .map_or(0, |cell| cell.lines.end - 1)
    }

    /// The words of a cell, without its marker.
    fn words(&self, index: usize) -> HashSet<&str> {
        let (_marker, source) = self.texts[index].split_once('\n').unwrap_or_default();
        let words = source.split(|c: char| !c.is_alphanumeric());
        words.filter(|word| !word.is_empty()).collect()
    }
}

fn hunks(old: &Version, new: &Version) -> Result<Vec<Hunk>, ChangeError> {
    let mut input = InternedInput::default();
    input.update_before(old.texts.iter().map(String::as_str));
    input.update_after(new.texts.iter().map(String::as_str));
    let mut hunks = Vec::new();
    for edit in Diff::compute(Algorithm::Histogram, &input).hunks() {
        let removed = edit.before.start as usize..edit.before.end as usize;
        let mut added = edit.after.start as usize..edit.after.end as usize;
        for index in removed.clone() {
            let Some(edited) = find_edited(old, index..removed.end, new, added.clone()) else {
                hunks.push(removal(old, index, new.line_before(added.start)));
                continue;
            };
            for inserted in added.start..edited {
                hunks.push(addition(new, inserted, old.line_before(index)));
            }
            added.start = edited + 1;
            let mut within = compare(&old.texts[index], &new.texts[edited], CONTEXT_LINES)?.hunks;
            for hunk in &mut within {
                hunk.old_start += old.cells[index].lines.start - 1;
                hunk.new_start += new.cells[edited].lines.start - 1;
            }
            hunks.extend(within);
        }
        for inserted in added {
            hunks.push(addition(new, inserted, old.line_before(removed.end)));
        }
    }
    Ok(hunks)
}

/// The cell among `added` that the first of `removed` has become, if any.
fn find_edited(
    old: &Version,
    removed: Range<usize>,
    new: &Version,
    added: Range<usize>,
) -> Option<usize> {
    let kind = old.cells[removed.start].kind;
    let words = old.words(removed.start);
    let mut best = None;
    let mut best_share = 0.4;
    for candidate in added.clone().take(LOOKAHEAD) {
        if new.cells[candidate].kind != kind {
            continue;
        }
        let other = new.words(candidate);
        let shared = words.intersection(&other).count();
        let share = 2.0 * shared as f64 / (words.len() + other.len()).max(1) as f64;
        if share > best_share || kind == CellKind::Metadata && best.is_none() {
            best = Some(candidate);
            best_share = share;
        }
    }
    // Where no cell was added or removed, one that was rewritten is still in its place.
    if best.is_none() && removed.len() == added.len() && new.cells[added.start].kind == kind {
        return Some(added.start);
    }
    best
}

fn addition(new: &Version, index: usize, after_old_line: u32) -> Hunk {
    let lines = &new.cells[index].lines;
    Hunk {
        id: HunkId(0),
        old_start: after_old_line,
        old_lines: 0,
        new_start: lines.start,
        new_lines: lines.len() as u32,
        heading: String::new(),
        body: with_marker(&new.texts[index], "+").into(),
    }
}

fn removal(old: &Version, index: usize, after_new_line: u32) -> Hunk {
    let lines = &old.cells[index].lines;
    Hunk {
        id: HunkId(0),
        old_start: lines.start,
        old_lines: lines.len() as u32,
        new_start: after_new_line,
        new_lines: 0,
        heading: String::new(),
        body: with_marker(&old.texts[index], "-").into(),
    }
}

fn with_marker(text: &str, marker: &str) -> String {
    let lines = text.split_inclusive('\n');
    lines.flat_map(|line| [marker, line]).collect()
}
