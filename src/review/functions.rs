//! Hashes the function that a critical finding is in, and those of its callers and callees that the
//! change edits.
//!
//! A person who calls an injection a false positive has usually looked at where its value comes
//! from. That verdict must not outlive an edit which leaves the cited line alone and changes the
//! value.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;

use super::Review;
use super::cited::{self, short_hash};
use crate::change::{Contents, FileText};
use crate::model::{CodeHash, FileDiff, FunctionHash, LineKind, Observation, Severity, Side};
use crate::syntax::{Language, Tree};

/// Words that open a block which is no function, in the languages that have no grammar here.
const CONTROL_WORDS: [&str; 14] = [
    "if", "elseif", "elif", "else", "for", "foreach", "while", "switch", "when", "match", "catch",
    "using", "lock", "guard",
];

/// Words that stand before the name in an assignment.
const DECLARING_WORDS: [&str; 10] = [
    "const", "let", "var", "val", "static", "final", "export", "pub", "public", "private",
];

/// Works out the hashes of findings in one change. It reads and parses a file at most once, and
/// only for a critical.
pub struct CodeHasher {
    files: Vec<FileCache>,
}

#[derive(Default)]
struct FileCache {
    text: OnceCell<Option<FileText>>,
    edits: OnceCell<Vec<EditedCode>>,
}

/// A function that the change edits, or a changed line outside any.
struct EditedCode {
    lines: RangeInclusive<u32>,
    is_function: bool,
    hash: String,
    words: HashSet<String>,
    /// The function's name, or those that the line assigns to.
    defines: HashSet<String>,
}

struct Function {
    name: Option<String>,
    lines: RangeInclusive<u32>,
}

impl CodeHasher {
    pub fn new(review: &Review) -> Self {
        Self {
            files: review
                .index
                .files()
                .iter()
                .map(|_| FileCache::default())
                .collect(),
        }
    }

    /// `review` is the one that this was made for, and must hold the redacted change.
    pub fn hash(&self, review: &Review, contents: &dyn Contents, said: &Observation) -> CodeHash {
        let Some(hunk) = said.hunks.iter().find_map(|id| review.index.number(*id)) else {
            return CodeHash::default();
        };
        let mut hash = cited::hash(review.index.file(hunk), said);
        if said.severity == Severity::Critical {
            hash.function =
                Some(self.function_hash(review, contents, review.index.file_number(hunk), said));
        }
        hash
    }

    fn function_hash(
        &self,
        review: &Review,
        contents: &dyn Contents,
        own: usize,
        said: &Observation,
    ) -> FunctionHash {
        let files = review.index.files();
        let file = &files[own];
        let is_whole = review.info.is_whole;
        let Some(text) = self.text(contents, own, file) else {
            // All that is known of the function is in its hunks.
            let hunks = file
                .hunks
                .iter()
                .filter(|hunk| said.hunks.contains(&hunk.id));
            let bodies: String = hunks.map(|hunk| &*hunk.body).collect();
            return FunctionHash {
                text: short_hash(&bodies),
                callers: BTreeSet::new(),
                is_whole,
            };
        };
        let tree = Tree::parse(&file.path, &text.text);
        let function =
            new_line_of(file, said).and_then(|line| function_at(text, tree.as_ref(), line));
        let mut callers = BTreeSet::new();

        let cited_text = cited::text(file, said).join("\n");
        let cited_words = words(&cited_text);
        for edit in self.edits(contents, own, file) {
            let is_cited =
                said.place.side == Side::New && said.place.lines().contains(edit.lines.start());
            if !edit.is_function && !is_cited && !edit.words.is_disjoint(&cited_words) {
                callers.insert(edit.hash.clone());
            }
        }

        // The sanitizer that made a value harmless may be in any file.
        let body = function
            .as_ref()
            .map_or(cited_text, |function| text_of(text, &function.lines));
        let mut used = called_names(&body);
        used.extend(
            cited_words
                .iter()
                .filter(|word| !word.contains(char::is_lowercase))
                .cloned(),
        );
        for (number, other) in files.iter().enumerate() {
            let is_code = Language::of(&other.path) != Language::Prose;
            let has_a_name = |text: &FileText| used.iter().any(|name| text.text.contains(name));
            if !is_code || !self.text(contents, number, other).is_some_and(has_a_name) {
                continue;
            }
            for edit in self.edits(contents, number, other) {
                let is_itself = number == own
                    && function
                        .as_ref()
                        .is_some_and(|function| edit.lines == function.lines);
                if !is_itself && !edit.defines.is_disjoint(&used) {
                    callers.insert(edit.hash.clone());
                }
            }
        }

        let Some(function) = function else {
            return FunctionHash {
                text: String::new(),
                callers,
                is_whole,
            };
        };
        if let Some(name) = &function.name {
            for (number, other) in files.iter().enumerate() {
                let is_code = Language::of(&other.path) != Language::Prose;
                if !is_code
                    || !self
                        .text(contents, number, other)
                        .is_some_and(|text| text.text.contains(name))
                {
                    continue;
                }
                for edit in self.edits(contents, number, other) {
                    let is_itself = number == own && edit.lines == function.lines;
                    if !is_itself && edit.words.contains(name) {
                        callers.insert(edit.hash.clone());
                    }
                }
            }
        }
        FunctionHash {
            text: short_hash(&body),
            callers,
            is_whole,
        }
    }

    fn text(&self, contents: &dyn Contents, number: usize, file: &FileDiff) -> Option<&FileText> {
        self.files[number]
            .text
            .get_or_init(|| contents.version(file, Side::New))
            .as_ref()
    }

    fn edits(&self, contents: &dyn Contents, number: usize, file: &FileDiff) -> &[EditedCode] {
        self.files[number]
            .edits
            .get_or_init(|| match self.text(contents, number, file) {
                Some(text) => edited_code(file, text),
                None => Vec::new(),
            })
    }
}

fn edited_code(file: &FileDiff, text: &FileText) -> Vec<EditedCode> {
    let tree = Tree::parse(&file.path, &text.text);
    let mut edits: Vec<EditedCode> = Vec::new();
    for hunk in &file.hunks {
        // A removed line counts for the line above it.
        let mut number = hunk.range(Side::New).start.saturating_sub(1);
        for line in hunk.lines() {
            number = line.new.unwrap_or(number);
            let is_covered = edits
                .last()
                .is_some_and(|last| last.is_function && last.lines.contains(&number));
            if line.kind == LineKind::Context || line.text.trim().is_empty() || is_covered {
                continue;
            }
            let function = function_at(text, tree.as_ref(), number);
            let code = match &function {
                Some(function) => text_of(text, &function.lines),
                None => format!("{}{}", line.kind.marker(), line.text),
            };
            let defines = match &function {
                Some(function) => function.name.iter().cloned().collect(),
                None => assigned_names(line.text),
            };
            edits.push(EditedCode {
                defines,
                is_function: function.is_some(),
                lines: function.map_or(number..=number, |function| function.lines),
                hash: short_hash(&code),
                words: words(&code),
            });
        }
    }
    edits
}

fn assigned_names(line: &str) -> HashSet<String> {
    let mut names = line
        .split_once('=')
        .map(|(target, _)| words(target))
        .unwrap_or_default();
    names.retain(|name| !DECLARING_WORDS.contains(&name.as_str()));
    names
}

/// The names that stand before a parenthesis.
fn called_names(code: &str) -> HashSet<String> {
    let heads = code
        .split_inclusive('(')
        .filter_map(|piece| piece.strip_suffix('('));
    let names = heads.filter_map(|head| head.rsplit(|c| !is_name_character(c)).next());
    names
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}

/// The first cited line, or for lines that were removed, the one above them.
fn new_line_of(file: &FileDiff, said: &Observation) -> Option<u32> {
    let hunk = file
        .hunks
        .iter()
        .find(|hunk| said.hunks.contains(&hunk.id))?;
    let mut number = hunk.range(Side::New).start.saturating_sub(1);
    for line in hunk.lines() {
        number = line.new.unwrap_or(number);
        if line.number(said.place.side) == Some(said.place.line_start) {
            return Some(number);
        }
    }
    None
}

/// The function that holds `line`, with its decorators.
fn function_at(text: &FileText, tree: Option<&Tree>, line: u32) -> Option<Function> {
    let is_decorator = |number: u32| {
        let line = text.line(number).unwrap_or_default().trim_start();
        line.starts_with('@') || line.starts_with("#[")
    };
    let mut inside = line;
    while is_decorator(inside) {
        inside += 1;
    }
    let function = match tree {
        Some(tree) => {
            let lines = tree.function_at(inside, u32::MAX)?;
            let mut definitions = tree.definitions().into_iter();
            let named = definitions
                .find(|definition| definition.is_function && definition.lines.contains(&inside));
            // A constructor is called by the name of its class.
            let name = named.map(|definition| match definition.name.as_str() {
                "__init__" | "constructor" | "initialize" => {
                    definition.owner.unwrap_or(definition.name)
                }
                _ => definition.name,
            });
            Function { name, lines }
        }
        None => function_by_indentation(text, inside)?,
    };
    let mut first = *function.lines.start();
    while first > 1 && is_decorator(first - 1) {
        first -= 1;
    }
    Some(Function {
        lines: first..=*function.lines.end(),
        ..function
    })
}

/// Without a grammar, a function begins at the outermost less indented line that has a name before
/// a parenthesis.
fn function_by_indentation(text: &FileText, line: u32) -> Option<Function> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_filler =
        |line: &str| matches!(line.trim(), "" | "{") || line.trim_start().starts_with(')');
    let mut head = None;
    let mut depth = usize::MAX;
    for number in (1..=line).rev() {
        let candidate = text.line(number)?;
        if is_filler(candidate) || indent(candidate) >= depth {
            continue;
        }
        depth = indent(candidate);
        if let Some(name) = declared_name(candidate) {
            head = Some((number, depth, name));
        }
        if depth == 0 {
            break;
        }
    }
    let (first, head_indent, name) = head?;
    let mut last = first;
    while let Some(next) = text.line(last + 1)
        && (is_filler(next) || indent(next) > head_indent)
    {
        last += 1;
    }
    while last > first && text.line(last).is_some_and(is_filler) {
        last -= 1;
    }
    // A call that stands alone looks like a head, and has no body.
    (last > first).then(|| Function {
        name: Some(name.to_owned()),
        lines: first..=last,
    })
}

fn declared_name(line: &str) -> Option<&str> {
    let (before, _) = line.split_once('(')?;
    let mut words = before
        .split(|c: char| !is_name_character(c))
        .filter(|word| !word.is_empty());
    if words
        .clone()
        .any(|word| word == "class" || CONTROL_WORDS.contains(&word))
    {
        return None;
    }
    words.next_back()
}

fn text_of(text: &FileText, lines: &RangeInclusive<u32>) -> String {
    text.lines(&(*lines.start()..*lines.end() + 1))
        .collect::<Vec<_>>()
        .join("\n")
}

fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The names in some code. The placeholder of a secret is none.
fn words(code: &str) -> HashSet<String> {
    let code = code.replace(crate::redact::PLACEHOLDER, " ");
    let names = code.split(|c: char| !is_name_character(c));
    names
        .filter(|word| word.starts_with(|c: char| !c.is_numeric()))
        .map(str::to_owned)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(path: &str, source: &str, line: u32) -> Option<(String, RangeInclusive<u32>)> {
        let text = FileText::new(source.into());
        let function = function_at(&text, Tree::parse(path, source).as_ref(), line)?;
        Some((function.name.unwrap_or_default(), function.lines))
    }

    #[test]
    fn a_function_includes_its_decorators() {
        let source = "import os\n\n@login_required\ndef run(command):\n    os.system(command)\n";
        assert_eq!(found("a.py", source, 5), Some(("run".into(), 3..=5)));
        assert_eq!(found("a.py", source, 3), Some(("run".into(), 3..=5)));
        assert_eq!(found("a.py", source, 1), None);
    }

    #[test]
    fn a_function_is_found_by_indentation_where_there_is_no_grammar() {
        let source = "class Shop\n{\n    void Find(string code)\n    {\n        if (code != null)\n        {\n            \
                      Run(code);\n        }\n    }\n\n    void Other() {}\n}\n";
        assert_eq!(found("Shop.cs", source, 7), Some(("Find".into(), 3..=8)));
        assert_eq!(found("Shop.cs", source, 1), None);
        assert_eq!(found("a.php", "<?php\nsystem($command);\n", 2), None);
    }
}
