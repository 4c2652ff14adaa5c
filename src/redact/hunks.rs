//! Redacts the hunks of one file.
//!
//! What shows a value to be a secret may be on an earlier line, which may be in an earlier hunk,
//! with lines of the other side in between. So each side of the file is put together and searched
//! as one text. That line may also be in no hunk at all, so the search is made again with the
//! unchanged lines around each.

use std::collections::BTreeMap;
use std::ops::Range;

use super::secrets::{Basis, Secret};
use super::{PLACEHOLDER, Redactor, holds_keys, key_files, replace};
use crate::model::{DiffLine, FileDiff, HiddenLine, Hunk, LineKind, Place, Side};

/// Stands between two hunks that do not touch. No value continues across it.
const GAP: &str = ";\n";

/// How many unchanged lines on either side of a hunk are searched with it.
const NEARBY_LINES: usize = 60;

/// What is to be hidden in one line.
#[derive(Default)]
struct Marks {
    /// In the line's text.
    ranges: Vec<Range<usize>>,
    has_random_string: bool,
    has_plausible_secret: bool,
}

/// By the number of the hunk, and the position of the line in it.
type MarkedLines = BTreeMap<(usize, usize), Marks>;

impl Redactor {
    /// Also returns the added lines in which something is hidden only for its randomness.
    pub(super) fn hunks(&self, file: &FileDiff, old_text: Option<&str>) -> (FileDiff, Vec<Place>) {
        let is_withheld = file.is_encrypted() || holds_keys(file);
        let mut marked = if is_withheld {
            MarkedLines::new()
        } else {
            self.marked_lines(file, old_text)
        };
        let mut redacted = file.clone();
        let mut random_strings = Vec::new();
        for (number, hunk) in file.hunks.iter().enumerate() {
            redacted.hunks[number].heading = if is_withheld {
                String::new()
            } else {
                self.heading(&hunk.heading)
            };
            if !is_withheld && marked.range((number, 0)..(number + 1, 0)).next().is_none() {
                continue;
            }
            let mut body = String::with_capacity(hunk.body.len());
            let mut done = 0;
            for (position, line) in hunk.lines().enumerate() {
                let marks = marked.remove(&(number, position)).unwrap_or_default();
                let text = if file.is_encrypted() {
                    PLACEHOLDER.to_owned()
                } else if is_withheld {
                    key_files::hide_line(line.text)
                } else {
                    replace(line.text, marks.ranges).into_owned()
                };
                if text == line.text {
                    continue;
                }
                body.push_str(&hunk.body[done..line.offset]);
                body.push_str(&text);
                done = line.offset + line.text.len();
                redacted.hidden.push(HiddenLine {
                    hunk: hunk.id,
                    position,
                    digest: self.digest(line.text),
                });
                let is_new = line.kind == LineKind::Added || hunk.is_file_hunk();
                if is_new && marks.has_random_string && !marks.has_plausible_secret {
                    add_line(
                        &mut random_strings,
                        &file.path,
                        line.new.unwrap_or_default(),
                    );
                }
            }
            body.push_str(&hunk.body[done..]);
            redacted.hunks[number].body = body.into();
        }
        (redacted, random_strings)
    }

    fn marked_lines(&self, file: &FileDiff, old_text: Option<&str>) -> MarkedLines {
        let search = |gaps: &[String]| {
            let mut marked = MarkedLines::new();
            for side in sides(file) {
                mark(
                    file,
                    side,
                    gaps,
                    self.secrets(&text_of(file, side, gaps)),
                    &mut marked,
                );
            }
            marked
        };
        let mut marked = search(&bare_gaps(file));
        let Some(old_text) = old_text.filter(|text| !text.is_empty()) else {
            return marked;
        };
        for (line, more) in search(&gaps_with_text(file, old_text)) {
            // The rules see only the hunks and will not report it, so the person is told to read
            // that line.
            let unreported = || Marks {
                has_random_string: true,
                ..Marks::default()
            };
            marked
                .entry(line)
                .or_insert_with(unreported)
                .ranges
                .extend(more.ranges);
        }
        marked
    }

    fn heading(&self, heading: &str) -> String {
        // Git cuts a long heading short, and half a secret may be beyond recognition.
        let openings = [heading.find(['"', '\'', '=']), heading.find("://")];
        match openings.into_iter().flatten().min() {
            Some(opening) if heading.len() > 70 => self.text(&heading[..opening]).into_inner(),
            _ => self.text(heading).into_inner(),
        }
    }
}

/// The old side has nothing of its own unless a line was removed.
pub(super) fn sides(file: &FileDiff) -> Vec<Side> {
    if file.removed > 0 {
        vec![Side::New, Side::Old]
    } else {
        vec![Side::New]
    }
}

/// `gaps` are what stands before each hunk, and after the last.
pub(super) fn text_of(file: &FileDiff, side: Side, gaps: &[String]) -> String {
    let mut text = gaps[0].clone();
    for (hunk, gap) in file.hunks.iter().zip(&gaps[1..]) {
        for (_, line) in lines_of(hunk, side) {
            text.push_str(line.text);
            text.push('\n');
        }
        text.push_str(gap);
    }
    text
}

pub(super) fn bare_gaps(file: &FileDiff) -> Vec<String> {
    let mut gaps = vec![String::new(); file.hunks.len() + 1];
    for (number, pair) in file.hunks.windows(2).enumerate() {
        if pair[0].range(Side::New).end != pair[1].range(Side::New).start {
            gaps[number + 1] = GAP.to_owned();
        }
    }
    gaps
}

fn gaps_with_text(file: &FileDiff, old_text: &str) -> Vec<String> {
    let lines: Vec<&str> = old_text.split_inclusive('\n').collect();
    let shortened = |between: Range<usize>| {
        let between = lines.get(between).unwrap_or_default();
        if between.len() <= 2 * NEARBY_LINES {
            return between.concat();
        }
        [
            &between[..NEARBY_LINES],
            &[GAP],
            &between[between.len() - NEARBY_LINES..],
        ]
        .concat()
        .concat()
    };
    let mut gaps = Vec::new();
    let mut done = 0;
    for hunk in &file.hunks {
        // A hunk with no old lines names the line before it.
        let start = (hunk.old_start as usize).saturating_sub(usize::from(hunk.old_lines > 0));
        gaps.push(shortened(done..start));
        done = done.max(start + hunk.old_lines as usize);
    }
    gaps.push(shortened(done..lines.len()));
    gaps
}

/// Each with its position among all lines of the hunk.
fn lines_of(hunk: &Hunk, side: Side) -> impl Iterator<Item = (usize, DiffLine<'_>)> {
    hunk.lines()
        .enumerate()
        .filter(move |(_, line)| line.number(side).is_some())
}

/// Spreads `secrets`, which are in the [text](text_of) of `side`, over its lines.
fn mark(
    file: &FileDiff,
    side: Side,
    gaps: &[String],
    secrets: Vec<Secret>,
    marked: &mut MarkedLines,
) {
    if secrets.is_empty() {
        return;
    }
    let mut lines = Vec::new();
    let mut start = 0;
    for (number, hunk) in file.hunks.iter().enumerate() {
        start += gaps[number].len();
        for (position, line) in lines_of(hunk, side) {
            lines.push((start..start + line.text.len(), (number, position)));
            start += line.text.len() + 1;
        }
    }
    for secret in secrets {
        let first = lines.partition_point(|(span, _)| span.end <= secret.range.start);
        for (span, key) in lines[first..]
            .iter()
            .take_while(|(span, _)| span.start < secret.range.end)
        {
            let marks = marked.entry(*key).or_default();
            marks.ranges.push(
                secret.range.start.saturating_sub(span.start)
                    ..secret.range.end.min(span.end) - span.start,
            );
            marks.has_random_string |= secret.basis == Basis::Randomness;
            marks.has_plausible_secret |= secret.is_plausible;
        }
    }
}

/// Lines that follow each other make one place.
fn add_line(places: &mut Vec<Place>, path: &str, line: u32) {
    match places.last_mut() {
        Some(last) if !last.is_whole_file() && last.line_end + 1 == line => last.line_end = line,
        _ => places.push(Place {
            path: path.to_owned(),
            side: Side::New,
            line_start: line,
            line_end: line,
        }),
    }
}
