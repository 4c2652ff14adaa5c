//! Names each hunk after the innermost function, type or heading that it changes.
//!
//! Git's own heading for a hunk names the outermost one, such as the class of a method. To do
//! better takes the whole file, so the highlighter's thread does it for the files on screen.

use crate::engine::FileText;
use crate::model::{FileDiff, Hunk, LineKind, Side};
use crate::syntax::{LanguageGroup, MAX_PARSED_SIZE, guess_items, mask};

/// A name for each hunk of `file`, whose new version is `text`. A name is empty if the hunk is in
/// nothing that has one.
pub fn of_file(file: &FileDiff, text: &FileText) -> Vec<String> {
    let lines = file.hunks.iter().map(first_changed_line);
    // The hunks of a notebook are named by their cells.
    if text.text.len() > MAX_PARSED_SIZE || file.notebook.is_some() {
        return Vec::new();
    }
    if file.path.ends_with(".md") || file.path.ends_with(".rst") {
        return lines.map(|line| heading_above(text, line)).collect();
    }
    let group = LanguageGroup::of(&file.path);
    if !group.is_code() {
        return Vec::new();
    }

    let items = guess_items(&group, &mask(&group, &text.text));
    let name_at = |line: u32| {
        // Items count their lines from 0, and outer ones come first.
        let index = line.saturating_sub(1) as usize;
        let innermost = items.iter().rfind(|item| item.lines.contains(&index));
        innermost.map(|item| item.name.clone()).unwrap_or_default()
    };
    lines.map(name_at).collect()
}

/// The line of the new version at which `hunk` first changes more than a blank line.
fn first_changed_line(hunk: &Hunk) -> u32 {
    let mut next_line = hunk.range(Side::New).start;
    for line in hunk.lines() {
        if line.kind != LineKind::Context && !line.text.trim().is_empty() {
            break;
        }
        if let Some(number) = line.new {
            next_line = number + 1;
        }
    }
    next_line
}

/// The nearest heading at or above `line`: `## Title`, or a title with a row of signs under it.
fn heading_above(text: &FileText, line: u32) -> String {
    let is_underline = |row: &str| {
        row.len() >= 3
            && ['=', '-', '~']
                .iter()
                .any(|sign| row.trim_end().chars().all(|c| c == *sign))
    };
    for number in (1..=line).rev() {
        let row = text.line(number).unwrap_or_default().trim_end();
        if row.starts_with('#') {
            return row.trim_start_matches(['#', ' ']).to_owned();
        }
        if !row.is_empty() && text.line(number + 1).is_some_and(is_underline) {
            return row.to_owned();
        }
    }
    String::new()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;

    /// The name of a hunk that adds the last line of `text`.
    fn name_of_last_line(path: &str, text: &str) -> String {
        let (before, last) = text.trim_end().rsplit_once('\n').unwrap();
        let context: String = before.lines().map(|line| format!(" {line}\n")).collect();
        let change = change_of(&[(path, &format!("{context}+{last}\n"))]);
        of_file(&change.files[0], &FileText::new(text.into())).remove(0)
    }

    #[test]
    fn a_hunk_in_a_method_is_named_after_the_method() {
        let text = "class Cart:\n    def total(self):\n        x = 1\n        return x\n";

        assert_eq!(name_of_last_line("cart.py", text), "total");
    }

    #[test]
    fn a_hunk_in_prose_is_named_after_its_heading() {
        assert_eq!(
            name_of_last_line("a.md", "# Shop\n\n## Coupons\n\nOne each.\n"),
            "Coupons"
        );
        assert_eq!(
            name_of_last_line("a.rst", "Version 3\n---------\n\n- A fix.\n"),
            "Version 3"
        );
    }
}
