//! Collects the imports of one file, and keeps track of the lines that they are on.

use std::ops::Range;

use regex::{Captures, Regex};

#[derive(Clone, Debug, PartialEq)]
pub struct Import {
    /// The name that the import binds in this file. `None` for a wildcard import.
    pub name: Option<String>,
    /// The module's path as written, with the language's own separators.
    pub module: String,
    /// The item taken from the module. `None` if the module itself is imported.
    pub item: Option<String>,
    /// The lines of its statement, counted from 0.
    pub lines: Range<usize>,
}

pub struct Reader<'a> {
    text: &'a str,
    /// The text, masked.
    pub code: &'a str,
    /// The bytes of the statement that is being read.
    statement: Range<usize>,
    /// The line on which that statement starts.
    first_line: usize,
    imports: Vec<Import>,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, code: &'a str) -> Self {
        Self {
            text,
            code,
            statement: 0..0,
            first_line: 0,
            imports: Vec::new(),
        }
    }

    /// Moves on to a statement that a pattern has found in the code.
    pub fn start_statement(&mut self, found: &Captures) {
        let statement = found.get_match().range();
        self.first_line += self.code[self.statement.start..statement.start]
            .matches('\n')
            .count();
        self.statement = statement;
    }

    /// Returns the original, unmasked text of a capture, or "" if the capture did not match.
    pub fn unmasked(&self, found: &Captures, capture: &str) -> &'a str {
        found
            .name(capture)
            .map_or("", |part| &self.text[part.range()])
    }

    /// Adds an import of the current statement.
    pub fn add(&mut self, name: Option<&str>, module: &str, item: Option<&str>) {
        let line_count = self.code[self.statement.clone()].lines().count();
        self.imports.push(Import {
            name: name.map(str::to_owned),
            module: module.to_owned(),
            item: item.map(str::to_owned),
            lines: self.first_line..self.first_line + line_count,
        });
    }

    pub fn finish(self) -> Vec<Import> {
        self.imports
    }
}

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Splits `path as alias`.
pub fn split_alias(entry: &str) -> (&str, Option<&str>) {
    match entry.split_once(" as ") {
        Some((path, alias)) => (path.trim(), Some(alias.trim())),
        None => (entry.trim(), None),
    }
}
