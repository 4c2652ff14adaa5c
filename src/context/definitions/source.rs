//! The text of one file while it is being read: which lines belong together, and their hashes.
//!
//! Lines are counted from 0.

use std::ops::Range;

use sha2::{Digest, Sha256};

use crate::syntax::{
    Import, Item, ItemKind, Kin, block_end, guess_items, imports, indent_of, open_brackets,
};

pub type Hash = [u8; 32];

/// A block without a name that has more lines than this, such as a suite of tests, gives way to the
/// blocks inside it.
const MAX_BLOCK_LINES: usize = 120;

pub struct Source<'a> {
    pub path: &'a str,
    pub kin: Kin,
    pub lines: Vec<&'a str>,
    /// The same lines, with their comments and strings masked.
    pub code: Vec<&'a str>,
    /// Outer ones first.
    pub items: Vec<Item>,
    pub imports: Vec<Import>,
    /// For each line, the innermost item that has it, by its position in `items`.
    innermost: Vec<Option<usize>>,
    /// For each line, the nearest line above it that is indented less.
    parents: Vec<Option<usize>>,
}

impl<'a> Source<'a> {
    /// `code` is `text`, masked.
    pub fn new(path: &'a str, text: &'a str, code: &'a str) -> Self {
        let kin = Kin::of(path);
        let items = guess_items(&kin, code);
        let imports = imports(&kin, text, code);
        let code: Vec<&str> = code.lines().collect();
        let mut innermost = vec![None; code.len()];
        for (position, item) in items.iter().enumerate() {
            innermost[item.lines.clone()].fill(Some(position));
        }
        Self {
            path,
            kin,
            lines: text.lines().collect(),
            parents: parents(&code),
            code,
            items,
            imports,
            innermost,
        }
    }

    fn item_at(&self, line: usize) -> Option<&Item> {
        Some(&self.items[(*self.innermost.get(line)?)?])
    }

    /// The item that has this line, and the type that it belongs to.
    pub fn items_around(&self, line: usize) -> Vec<&Item> {
        let outer = self
            .parents
            .get(line)
            .copied()
            .flatten()
            .and_then(|parent| self.item_at(parent));
        self.item_at(line).into_iter().chain(outer).collect()
    }

    /// The type that `self` or `this` means on this line.
    pub fn owner_at(&self, line: usize) -> Option<&str> {
        self.item_at(line)?.owner.as_deref()
    }

    /// The lines that run as one piece with this one: its definition, or else the block around it,
    /// such as a callback or a script's loop. An import has none.
    pub fn home(&self, line: usize) -> Option<Range<usize>> {
        if line >= self.code.len()
            || self
                .imports
                .iter()
                .any(|import| import.lines.contains(&line))
        {
            return None;
        }
        let item = self.item_at(line);
        let stands_alone = |item: &&Item| {
            item.kind == ItemKind::Type
                || item.owner.is_some()
                || indent_of(self.code[item.head]).is_empty()
        };
        if let Some(item) = item.filter(stands_alone) {
            return Some(item.lines.clone());
        }
        let mut home = item.map_or(line..line + 1, |item| item.lines.clone());
        let mut start = Some(line)
            .filter(|line| !self.code[*line].trim().is_empty())
            .or(self.parents[line]);
        while let Some(first) = start {
            let near = &self.code[..self.code.len().min(first + MAX_BLOCK_LINES + 1)];
            let end = block_end(&self.kin, near, first) + 1;
            if end - first > MAX_BLOCK_LINES || first + MAX_BLOCK_LINES < line {
                break;
            }
            home = home.start.min(first)..home.end.max(end);
            start = self.parents[first];
        }
        Some(home)
    }

    /// The home of lines with this indentation that stood before the line `next`.
    pub fn home_of_removed(&self, next: usize, indent: usize) -> Option<Range<usize>> {
        let before =
            (0..next.min(self.code.len())).rfind(|line| !self.code[*line].trim().is_empty());
        let home = before.and_then(|line| self.home(line));
        // Otherwise they led up to what follows them, as a decorator or a function's old head does.
        home.filter(|home| indent_of(self.code[home.start]).len() < indent)
            .or_else(|| self.home(next))
    }

    /// The lines that declare an item, up to the end of its parameters or its base classes.
    pub fn head_of(&self, item: &Item) -> Range<usize> {
        let mut depth = 0;
        for line in item.head..item.lines.end {
            depth += open_brackets(self.code[line].trim_end().trim_end_matches('{'));
            if depth <= 0 || item.kind == ItemKind::Value {
                return item.lines.start..line + 1;
            }
        }
        item.lines.start..item.head + 1
    }

    /// Of a type, its head, its fields and its constructors, since each other method counts only
    /// where it is named. Of anything else, all of these lines.
    pub fn own_lines(&self, lines: &Range<usize>) -> Vec<usize> {
        if !self
            .item_at(lines.start)
            .is_some_and(|item| item.kind == ItemKind::Type && item.lines == *lines)
        {
            return lines.clone().collect();
        }
        let is_in_method = |line: usize| {
            self.item_at(line)
                .is_some_and(|inner| self.is_plain_method(inner))
        };
        lines
            .clone()
            .filter(|line| !self.code[*line].trim().is_empty() && !is_in_method(*line))
            .collect()
    }

    /// Using a type runs its constructors and operators, and extending it takes all of its abstract
    /// methods.
    fn is_plain_method(&self, item: &Item) -> bool {
        let is_called_unnamed = item.name.starts_with("__")
            || ["constructor", "initialize", "init"].contains(&item.name.as_str())
            || item.owner.as_ref() == Some(&item.name);
        let is_abstract = self.code[item.lines.end - 1].trim_end().ends_with(';')
            || self.code[item.lines.start..=item.head]
                .iter()
                .any(|line| line.contains("abstract"));
        item.kind == ItemKind::Function && !is_called_unnamed && !is_abstract
    }

    pub fn hash_of(&self, lines: &Range<usize>) -> Hash {
        hash_lines(
            self.own_lines(lines)
                .into_iter()
                .map(|line| self.lines[line]),
        )
    }

    pub fn code_of(&self, lines: impl IntoIterator<Item = usize>) -> String {
        lines
            .into_iter()
            .flat_map(|line| [self.code[line], "\n"])
            .collect()
    }
}

fn parents(code: &[&str]) -> Vec<Option<usize>> {
    let mut parents = Vec::new();
    // The lines that are still open, each indented further than the one before.
    let mut open: Vec<usize> = Vec::new();
    for (at, line) in code.iter().enumerate() {
        if line.trim().is_empty() {
            parents.push(open.last().copied());
            continue;
        }
        while open
            .last()
            .is_some_and(|last| indent_of(code[*last]).len() >= indent_of(line).len())
        {
            open.pop();
        }
        parents.push(open.last().copied());
        open.push(at);
    }
    parents
}

/// Line ends do not count, so a checkout with CRLF gives the same hash as its commit.
pub fn hash_lines<'a>(lines: impl IntoIterator<Item = &'a str>) -> Hash {
    let mut hash = Sha256::new();
    for line in lines {
        hash.update(line);
        hash.update("\n");
    }
    hash.finalize().into()
}
