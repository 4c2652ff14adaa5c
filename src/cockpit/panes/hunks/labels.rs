//! A hunk's name as guessed from its own text. It is shown until `hunk_names` has the real one, and
//! where the whole file cannot be read, as in a patch.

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

#[cfg(test)]
mod tests {
    use super::*;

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
