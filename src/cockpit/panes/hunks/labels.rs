//! Short names for hunks and reviewers, since the pane is narrow. They are guesses from the text
//! alone, because parsing each file would be too slow for drawing.

use crate::model::{Hunk, LineKind, Side};

const IMPORT_PREFIXES: [&str; 5] = ["import ", "from ", "use ", "package ", "#include"];

/// The line at which a hunk starts to differ, and the declaration that this line is in or begins.
pub fn first_change(hunk: &Hunk) -> (u32, &str) {
    let mut declaration = hunk.heading.as_str();
    for line in hunk.lines().filter(|line| !line.text.trim().is_empty()) {
        if line.text.starts_with(char::is_alphabetic) && line.text.contains(['(', '{', ':', '=']) {
            declaration = line.text;
        }
        if line.kind != LineKind::Context {
            return (line.new.or(line.old).unwrap_or(1), declaration);
        }
    }
    (hunk.range(Side::New).start, declaration)
}

/// The name in a declaration: `total` of `pub fn total(lines: &[Line])`.
pub fn declared_name(mut declaration: &str) -> &str {
    // A Go method names its receiver first.
    if let Some(method) = declaration.strip_prefix("func (")
        && let Some((_, rest)) = method.split_once(") ")
    {
        declaration = rest;
    }
    if IMPORT_PREFIXES
        .iter()
        .any(|prefix| declaration.starts_with(prefix))
    {
        return "";
    }

    let without_visibility = declaration
        .trim_start_matches("pub(crate)")
        .trim_start_matches("pub(super)");
    let start = without_visibility
        .split(['(', '{', '=', ':', '<'])
        .next()
        .unwrap_or_default();
    if start.len() == declaration.len() {
        // It is not code, but something like a Markdown heading.
        return declaration;
    }
    start.split_whitespace().last().unwrap_or_default()
}

/// Column labels of `length` characters that differ from each other where they can.
pub fn abbreviate(names: &[&str], length: usize) -> Vec<String> {
    let prefix = |name: &str, length: usize| -> String { name.chars().take(length).collect() };
    let mut labels = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let label = prefix(name, length);
        let is_taken = names[..index]
            .iter()
            .any(|other| prefix(other, length) == label);
        if !is_taken {
            labels.push(label);
            continue;
        }

        let suffix = match name.rsplit_once(['-', '_']) {
            Some((_, last_word)) => prefix(last_word, 1),
            None => (index + 1).to_string(),
        };
        labels.push(prefix(name, length - 1) + &suffix);
    }
    labels
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_tell_reviewers_apart() {
        assert_eq!(
            abbreviate(&["claude", "claude-2", "codex", "coder"], 3),
            ["cla", "cl2", "cod", "co4"]
        );
    }

    #[test]
    fn a_heading_is_cut_to_its_name() {
        let headings = [
            "pub(crate) fn total(a: u8) {",
            "class Cart:",
            "func (c *Cart) Add(x int) {",
            "import os",
            "## Read me",
        ];
        assert_eq!(
            headings.map(declared_name),
            ["total", "Cart", "Add", "", "## Read me"]
        );
    }
}
