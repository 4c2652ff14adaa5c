//! Redacts the hunks of one file.
//!
//! What shows a value to be a secret may be on an earlier line, which may be in an earlier hunk,
//! with lines of the other side in between. So each side of the file is put together and searched
//! as one text. That line may also be in no hunk at all, so the search is made again with the
//! unchanged lines around each.

use std::collections::BTreeMap;
use std::ops::Range;

use super::detect::{Basis, Secret};
use super::diff_text;
use super::key_files::{self, is_or_was_key_file};
use super::placeholder::{PLACEHOLDER, replace};
use super::redactor::Redactor;
use crate::model::{FileDiff, LineKind, Place, RedactedLineHash, Side};

/// Git may have cut a hunk's heading short if it has more bytes than this.
const MAX_WHOLE_HEADING: usize = 70;

/// What is to be hidden in one line.
#[derive(Default)]
struct LineSecrets {
    /// Byte ranges in the line's text.
    ranges: Vec<Range<usize>>,
    has_random_string: bool,
    has_reported_secret: bool,
}

/// The key is the index of the hunk, and the position of the line in it.
type SecretsByLine = BTreeMap<(usize, usize), LineSecrets>;

impl Redactor {
    /// Returns the redacted file, and the added lines in which something was hidden only because it
    /// looks random.
    pub(super) fn hide_in_hunks(
        &self,
        file: &FileDiff,
        old_text: Option<&str>,
    ) -> (FileDiff, Vec<Place>) {
        let is_withheld = file.is_encrypted() || is_or_was_key_file(file);
        let mut by_line = if is_withheld {
            SecretsByLine::new()
        } else {
            self.secrets_by_line(file, old_text)
        };

        let mut redacted = file.clone();
        let mut random_strings = Vec::new();
        for (index, hunk) in file.hunks.iter().enumerate() {
            redacted.hunks[index].heading = if is_withheld {
                String::new()
            } else {
                self.hide_in_heading(&hunk.heading)
            };
            let has_secrets = by_line.range((index, 0)..(index + 1, 0)).next().is_some();
            if !is_withheld && !has_secrets {
                continue;
            }

            let mut body = String::with_capacity(hunk.body.len());
            let mut copied_up_to = 0;
            for (position, line) in hunk.lines().enumerate() {
                let secrets = by_line.remove(&(index, position)).unwrap_or_default();
                let text = if file.is_encrypted() {
                    PLACEHOLDER.to_owned()
                } else if is_withheld {
                    key_files::hide_line(line.text)
                } else {
                    replace(line.text, secrets.ranges).into_owned()
                };
                if text == line.text {
                    continue;
                }

                body.push_str(&hunk.body[copied_up_to..line.offset]);
                body.push_str(&text);
                copied_up_to = line.offset + line.text.len();
                redacted.redacted_lines.push(RedactedLineHash {
                    hunk: hunk.id,
                    position,
                    digest: self.digest(line.text),
                });

                let is_new = line.kind == LineKind::Added || hunk.is_file_hunk();
                if is_new && secrets.has_random_string && !secrets.has_reported_secret {
                    add_line(
                        &mut random_strings,
                        &file.path,
                        line.new.unwrap_or_default(),
                    );
                }
            }
            body.push_str(&hunk.body[copied_up_to..]);
            redacted.hunks[index].body = body.into();
        }
        (redacted, random_strings)
    }

    fn secrets_by_line(&self, file: &FileDiff, old_text: Option<&str>) -> SecretsByLine {
        let mut by_line = self.search_hunks(file, &diff_text::gaps_without_text(file));
        let Some(old_text) = old_text.filter(|text| !text.is_empty()) else {
            return by_line;
        };

        let with_context = self.search_hunks(file, &diff_text::gaps_with_text(file, old_text));
        for (line, more) in with_context {
            // The rules see only the hunks and will not report this secret. Counting it as a random
            // string tells the user to read the line.
            let unreported = LineSecrets {
                has_random_string: true,
                ..LineSecrets::default()
            };
            by_line
                .entry(line)
                .or_insert(unreported)
                .ranges
                .extend(more.ranges);
        }
        by_line
    }

    fn search_hunks(&self, file: &FileDiff, gaps: &[String]) -> SecretsByLine {
        let mut by_line = SecretsByLine::new();
        for side in diff_text::sides(file) {
            let secrets = self.secrets(&diff_text::join_hunks(file, side, gaps));
            assign_to_lines(file, side, gaps, secrets, &mut by_line);
        }
        by_line
    }

    fn hide_in_heading(&self, heading: &str) -> String {
        // Git truncates a long heading, and half a secret may not be recognised. So cut such a
        // heading where a value may start.
        let value_starts = [heading.find(['"', '\'', '=']), heading.find("://")];
        match value_starts.into_iter().flatten().min() {
            Some(start) if heading.len() > MAX_WHOLE_HEADING => {
                self.text(&heading[..start]).into_inner()
            }
            _ => self.text(heading).into_inner(),
        }
    }
}

/// Records `secrets`, which are in the [joined text](diff_text::join_hunks) of `side`, under the
/// lines that they touch.
fn assign_to_lines(
    file: &FileDiff,
    side: Side,
    gaps: &[String],
    secrets: Vec<Secret>,
    by_line: &mut SecretsByLine,
) {
    if secrets.is_empty() {
        return;
    }

    let mut lines = Vec::new();
    let mut offset = 0;
    for (index, hunk) in file.hunks.iter().enumerate() {
        offset += gaps[index].len();
        for (position, line) in diff_text::lines_on_side(hunk, side) {
            lines.push((offset..offset + line.text.len(), (index, position)));
            offset += line.text.len() + 1;
        }
    }

    for secret in secrets {
        let first = lines.partition_point(|(span, _)| span.end <= secret.range.start);
        for (span, key) in &lines[first..] {
            if span.start >= secret.range.end {
                break;
            }
            let start = secret.range.start.saturating_sub(span.start);
            let end = secret.range.end.min(span.end) - span.start;

            let line = by_line.entry(*key).or_default();
            line.ranges.push(start..end);
            line.has_random_string |= secret.basis == Basis::Randomness;
            line.has_reported_secret |= secret.should_report;
        }
    }
}

/// Adds a line to `places`, extending the last place if the line follows it directly.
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
