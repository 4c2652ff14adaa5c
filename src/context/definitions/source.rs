//! A file's text with its guessed structure. Finds the lines that belong together, and hashes them.
//!
//! Lines are counted from 0.

use std::ops::Range;

use sha2::{Digest, Sha256};

use crate::syntax::{
    Import, Item, ItemKind, LanguageGroup, block_end, guess_items, imports, indent_of,
    open_brackets,
};

pub type Hash = [u8; 32];

/// The size limit for an unnamed block, such as a test suite. If a block is longer, the blocks
/// inside it are used instead.
const MAX_BLOCK_LINES: usize = 120;

pub struct ParsedFile<'a> {
    pub path: &'a str,
    pub group: LanguageGroup,
    /// The original lines, which are what gets hashed.
    pub lines: Vec<&'a str>,
    /// The same lines, with their comments and strings masked.
    pub masked_lines: Vec<&'a str>,
    /// The file's definitions, outer ones first.
    pub items: Vec<Item>,
    pub imports: Vec<Import>,
    /// For each line, the innermost item that has it, by its position in `items`.
    innermost: Vec<Option<usize>>,
    /// For each line, the nearest line above it that is indented less.
    parents: Vec<Option<usize>>,
}

impl<'a> ParsedFile<'a> {
    /// Analyses `text`. `code` must be the same text with its comments and strings masked.
    pub fn new(path: &'a str, text: &'a str, code: &'a str) -> Self {
        let group = LanguageGroup::of(path);
        let items = guess_items(&group, code);
        let imports = imports(&group, text, code);
        let code: Vec<&str> = code.lines().collect();
        let mut innermost = vec![None; code.len()];
        for (position, item) in items.iter().enumerate() {
            innermost[item.lines.clone()].fill(Some(position));
        }
        Self {
            path,
            group,
            lines: text.lines().collect(),
            parents: parents(&code),
            masked_lines: code,
            items,
            imports,
            innermost,
        }
    }

    fn item_at(&self, line: usize) -> Option<&Item> {
        let position = (*self.innermost.get(line)?)?;
        Some(&self.items[position])
    }

    /// Returns the item that contains `line`, and the item that contains its parent line.
    pub fn items_around(&self, line: usize) -> Vec<&Item> {
        let parent = self.parents.get(line).copied().flatten();
        let outer = parent.and_then(|parent| self.item_at(parent));
        self.item_at(line).into_iter().chain(outer).collect()
    }

    /// The type that `self` or `this` means on this line.
    pub fn owner_at(&self, line: usize) -> Option<&str> {
        self.item_at(line)?.owner.as_deref()
    }

    /// Returns the block that contains `line`, or `None` if the line is an import or out of range.
    ///
    /// Inside a type, a method or a top-level definition, the block is that definition. Otherwise
    /// it is the largest enclosing block of at most `MAX_BLOCK_LINES` lines, such as a callback or
    /// a loop in a script.
    pub fn block_at(&self, line: usize) -> Option<Range<usize>> {
        if line >= self.masked_lines.len()
            || self
                .imports
                .iter()
                .any(|import| import.lines.contains(&line))
        {
            return None;
        }
        let item = self.item_at(line);
        if let Some(item) = item
            && self.stands_alone(item)
        {
            return Some(item.lines.clone());
        }

        // Grow outward, for as long as the blocks are short.
        let mut block = item.map_or(line..line + 1, |item| item.lines.clone());
        let mut start = if self.is_blank(line) {
            self.parents[line]
        } else {
            Some(line)
        };
        while let Some(first) = start {
            let within_limit =
                &self.masked_lines[..self.masked_lines.len().min(first + MAX_BLOCK_LINES + 1)];
            let end = block_end(&self.group, within_limit, first) + 1;
            if end - first > MAX_BLOCK_LINES || first + MAX_BLOCK_LINES < line {
                break;
            }
            block = block.start.min(first)..block.end.max(end);
            start = self.parents[first];
        }
        Some(block)
    }

    /// Whether `item` is a type, a member of one, or at the top of the file.
    fn stands_alone(&self, item: &Item) -> bool {
        item.kind == ItemKind::Type
            || item.owner.is_some()
            || indent_of(self.masked_lines[item.declaration_line]).is_empty()
    }

    fn is_blank(&self, line: usize) -> bool {
        self.masked_lines[line].trim().is_empty()
    }

    /// Returns the block that some removed lines belonged to. They had the indentation `indent`,
    /// and came just before the line `next`.
    pub fn block_of_removed(&self, next: usize, indent: usize) -> Option<Range<usize>> {
        let previous = (0..next.min(self.masked_lines.len())).rfind(|line| !self.is_blank(*line));
        if let Some(block) = previous.and_then(|line| self.block_at(line))
            && indent_of(self.masked_lines[block.start]).len() < indent
        {
            return Some(block);
        }
        // Otherwise they belong to what follows, like a decorator or an old signature.
        self.block_at(next)
    }

    /// The lines that declare an item, up to the end of its parameters or its base classes.
    pub fn signature_lines(&self, item: &Item) -> Range<usize> {
        let mut depth = 0;
        for line in item.declaration_line..item.lines.end {
            depth += open_brackets(self.masked_lines[line].trim_end().trim_end_matches('{'));
            if depth <= 0 || item.kind == ItemKind::Value {
                return item.lines.start..line + 1;
            }
        }
        item.lines.start..item.declaration_line + 1
    }

    /// Returns the lines of a block that matter to code which uses it.
    ///
    /// For a type, these are its signature, fields and constructors. Its plain methods are left
    /// out, because they only matter to code that calls them by name. For any other block, all
    /// lines are returned.
    pub fn relevant_lines(&self, lines: &Range<usize>) -> Vec<usize> {
        let is_type = self
            .item_at(lines.start)
            .is_some_and(|item| item.kind == ItemKind::Type && item.lines == *lines);
        if !is_type {
            return lines.clone().collect();
        }

        let is_in_method = |line: usize| {
            self.item_at(line)
                .is_some_and(|inner| self.is_plain_method(inner))
        };
        lines
            .clone()
            .filter(|line| !self.is_blank(*line) && !is_in_method(*line))
            .collect()
    }

    /// Whether `item` is a method that only matters to code which calls it by name.
    ///
    /// Constructors and operators are not plain, because they run implicitly when the type is used.
    /// Abstract methods are not plain, because every subclass must implement them.
    fn is_plain_method(&self, item: &Item) -> bool {
        // `__eq__`, `constructor`, or `Cart` in the class `Cart`.
        let is_called_implicitly = item.name.starts_with("__")
            || ["constructor", "initialize", "init"].contains(&item.name.as_str())
            || item.owner.as_ref() == Some(&item.name);
        // `fn total(&self);`, or a method marked `abstract` or `@abstractmethod`.
        let is_abstract = self.masked_lines[item.lines.end - 1]
            .trim_end()
            .ends_with(';')
            || self.masked_lines[item.lines.start..=item.declaration_line]
                .iter()
                .any(|line| line.contains("abstract"));
        item.kind == ItemKind::Function && !is_called_implicitly && !is_abstract
    }

    pub fn hash_of(&self, lines: &Range<usize>) -> Hash {
        let lines = self.relevant_lines(lines);
        hash_lines(lines.into_iter().map(|line| self.lines[line]))
    }

    /// The masked text of `lines`.
    pub fn masked_text(&self, lines: impl IntoIterator<Item = usize>) -> String {
        lines
            .into_iter()
            .flat_map(|line| [self.masked_lines[line], "\n"])
            .collect()
    }
}

/// Returns, for each line, the nearest line above it that is indented less.
fn parents(code: &[&str]) -> Vec<Option<usize>> {
    let mut parents = Vec::new();
    // The lines that are still open, each indented further than the one before.
    let mut open: Vec<usize> = Vec::new();
    for (at, line) in code.iter().enumerate() {
        if line.trim().is_empty() {
            parents.push(open.last().copied());
            continue;
        }

        let indent = indent_of(line).len();
        while open
            .last()
            .is_some_and(|last| indent_of(code[*last]).len() >= indent)
        {
            open.pop();
        }
        parents.push(open.last().copied());
        open.push(at);
    }
    parents
}

/// Hashes lines without their line endings, so that a CRLF checkout matches its commit.
pub fn hash_lines<'a>(lines: impl IntoIterator<Item = &'a str>) -> Hash {
    let mut hash = Sha256::new();
    for line in lines {
        hash.update(line);
        hash.update("\n");
    }
    hash.finalize().into()
}
