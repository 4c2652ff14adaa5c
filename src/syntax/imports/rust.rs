//! Reads Rust's `use`, with its nested braces.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::reader::{Reader, pattern, split_alias};

static STATEMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t]*(?:pub(?:\([^)]*\))? +)?use +(?<tree>[^;]+);"));
static INLINE_MODULE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?ms)^(?:pub\S* )?mod [^\s;]+ \{$.*?^\}"));

pub fn read(reader: &mut Reader) {
    let inline_modules: Vec<Range<usize>> = INLINE_MODULE
        .find_iter(reader.code)
        .map(|found| found.range())
        .collect();
    for found in STATEMENT.captures_iter(reader.code) {
        reader.start_statement(&found);
        let start = found.get_match().start();
        let is_in_inline_module = inline_modules.iter().any(|module| module.contains(&start));
        read_tree(reader, &found["tree"], is_in_inline_module);
    }
}

fn read_tree(reader: &mut Reader, tree: &str, is_in_inline_module: bool) {
    // The path that leads to each open brace.
    let mut prefixes: Vec<Vec<&str>> = vec![Vec::new()];
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let (written, alias) = split_alias(piece.trim_end_matches(['{', '}', ',']));
        let parts: Vec<&str> = written
            .split("::")
            .map(str::trim)
            .filter(|part| !part.is_empty())
            .collect();
        let mut path = prefixes.last().cloned().unwrap_or_default();
        path.extend(&parts);
        // Inside `mod tests { … }`, the parent module is this file.
        if is_in_inline_module && path.first() == Some(&"super") {
            path[0] = "self";
        }

        if piece.ends_with('{') {
            prefixes.push(path);
            continue;
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
        if parts.is_empty() {
            continue;
        }

        if path.len() > 1 && path.last() == Some(&"self") {
            path.pop();
        }
        match path.split_last() {
            Some((&"*", module)) => reader.add(None, &module.join("::"), None),
            Some((last, [])) => reader.add(alias.or(Some(last)), last, None),
            Some((last, module)) => {
                reader.add(alias.or(Some(last)), &module.join("::"), Some(last))
            }
            None => {}
        }
    }
}
