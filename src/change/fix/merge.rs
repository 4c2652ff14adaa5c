//! Carries an edit over to another version of its file, which may have been edited elsewhere.
//!
//! Lines are compared without their endings. The file keeps its own endings, its byte order mark,
//! and its final newline or the lack of one.

use super::lines::{Edit, Lines, diff};

/// Both sides have changed the file at this line, which is counted from 1 in its present version.
#[derive(Debug, PartialEq)]
pub struct Conflict {
    pub line: usize,
}

/// `current` with the edits that turn `old` into `new`. An edit that it has already is skipped.
pub fn merge(old: &[&str], new: &[&str], current: &Lines) -> Result<String, Conflict> {
    let other_edits = diff(old, &current.texts);
    let mut merged: Vec<(&str, &str)> = Vec::new();
    let kept = |index: usize| (current.texts[index], current.endings[index]);
    let mut next = 0;
    for edit in diff(old, new) {
        let added = &new[edit.after.clone()];
        if let Some(other) = other_edits.iter().find(|other| collide(&edit, other)) {
            if other.before == edit.before && current.texts[other.after.clone()] == *added {
                continue;
            }
            return Err(Conflict {
                line: other.after.start + 1,
            });
        }
        let mut above = other_edits.iter();
        let start = match above.rfind(|other| other.before.end <= edit.before.start) {
            Some(other) => edit.before.start - other.before.end + other.after.end,
            None => edit.before.start,
        };
        let end = start + edit.before.len();
        merged.extend((next..start).map(kept));
        for (offset, text) in added.iter().enumerate() {
            // The line that this one replaces, or else the one above.
            let model = (start + offset).min(end.saturating_sub(1));
            merged.push((text, ending_near(current, model)));
        }
        next = end;
    }
    merged.extend((next..current.texts.len()).map(kept));
    Ok(join(&merged, current))
}

/// Whether `other` changes lines that `edit` replaces. Lines that are only inserted have no place
/// of their own, so for them the lines on both sides must be as they were.
fn collide(edit: &Edit, other: &Edit) -> bool {
    if edit.before.is_empty() {
        other.before.start <= edit.before.start && edit.before.start <= other.before.end
    } else {
        other.before.start < edit.before.end && edit.before.start < other.before.end
    }
}

/// The ending of the line at `index`, or of the nearest one above that has an ending.
fn ending_near<'a>(lines: &Lines<'a>, index: usize) -> &'a str {
    let mut endings = lines.endings.iter().take(index + 1);
    endings.rfind(|ending| !ending.is_empty()).unwrap_or(&"\n")
}

fn join(merged: &[(&str, &str)], current: &Lines) -> String {
    let lacks_final_newline = current.endings.last() == Some(&"");
    let mut text = current.byte_order_mark.to_owned();
    for (index, (line, ending)) in merged.iter().enumerate() {
        text.push_str(line);
        // An empty last line exists only through its ending.
        if index + 1 == merged.len() && lacks_final_newline && !line.is_empty() {
            break;
        }
        if ending.is_empty() {
            text.push_str(ending_near(current, current.endings.len()));
        } else {
            text.push_str(ending);
        }
    }
    text
}

/// Like [`merge`], for whole texts.
pub fn merge_texts(old: &str, new: &str, current: &str) -> Result<String, Conflict> {
    merge(
        &Lines::of(old).texts,
        &Lines::of(new).texts,
        &Lines::of(current),
    )
}
