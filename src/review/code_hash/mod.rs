//! Hashes the code that a finding is about, so that a mark can lapse when that code changes.
//!
//! For most findings that is only the cited lines. For a critical it is also their function, and
//! those of its callers and callees that the change edits. A person who calls an injection a false
//! positive has usually looked at where its value comes from. That mark must not outlive an edit
//! which leaves the cited line alone and changes the value.

mod functions;
pub mod lines;
mod names;

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use self::functions::function_at;
use self::lines::{cited_hunks, cited_text, short_hash};
use self::names::{all_names, assigned_names, called_names};
use super::state::Review;
use crate::change::{Contents, FileText};
use crate::model::{CodeHash, FileDiff, FindingDetails, FunctionHash, LineKind, Severity, Side};
use crate::syntax::{Language, SyntaxTree};

/// Works out the hashes of findings in one change. It reads a file at most once, and only for a
/// critical finding.
pub struct CodeHasher {
    /// One for each file of the change.
    caches: Vec<FileCache>,
}

#[derive(Default)]
struct FileCache {
    text: OnceCell<Option<FileText>>,
    edits: OnceCell<Vec<EditedCode>>,
}

/// A function that the change edits, or a changed line outside any function.
struct EditedCode {
    lines: RangeInclusive<u32>,
    is_function: bool,
    hash: String,
    /// All the names in its code.
    names: HashSet<String>,
    /// The function's name, or the names that the line assigns to.
    defines: HashSet<String>,
}

/// The files of the change by their numbers, each read when it is first needed.
struct ChangedFiles<'a> {
    diffs: &'a [Arc<FileDiff>],
    caches: &'a [FileCache],
    contents: &'a dyn Contents,
}

impl CodeHasher {
    pub fn new(review: &Review) -> Self {
        let files = review.index.files().iter();
        Self {
            caches: files.map(|_| FileCache::default()).collect(),
        }
    }

    /// Hashes the code of a finding. `review` must be the one that this hasher was made for, and
    /// must hold the redacted change.
    pub fn hash(
        &self,
        review: &Review,
        contents: &dyn Contents,
        details: &FindingDetails,
    ) -> CodeHash {
        let Some(hunk) = review.index.numbers(&details.hunks).next() else {
            return CodeHash::default();
        };
        let mut hash = lines::hash(review.index.file(hunk), details);
        if details.severity == Severity::Critical {
            let files = ChangedFiles {
                diffs: review.index.files(),
                caches: &self.caches,
                contents,
            };
            let (text, callers) = files.hash_function(review.index.file_number(hunk), details);
            hash.function = Some(FunctionHash {
                text,
                callers,
                has_all_callers: review.info.covers_series,
            });
        }
        hash
    }
}

impl ChangedFiles<'_> {
    /// Returns the hash of the function that a finding is in, and the hashes of the edits that feed
    /// or call that function.
    fn hash_function(
        &self,
        file_number: usize,
        details: &FindingDetails,
    ) -> (String, BTreeSet<String>) {
        let file = &self.diffs[file_number];
        let Some(text) = self.text(file_number) else {
            // All that is known of the function is in its hunks.
            let bodies: String = cited_hunks(file, details).map(|hunk| &*hunk.body).collect();
            return (short_hash(&bodies), BTreeSet::new());
        };
        let tree = SyntaxTree::parse(&file.path, &text.text);
        let function =
            first_new_line(file, details).and_then(|line| function_at(text, tree.as_ref(), line));
        let is_same_function = |number: usize, edit: &EditedCode| {
            number == file_number
                && function
                    .as_ref()
                    .is_some_and(|function| edit.lines == function.lines)
        };
        let mut related = BTreeSet::new();

        // An edit outside any function may set a name that the cited lines use.
        let cited = cited_text(file, details).join("\n");
        let cited_names = all_names(&cited);
        for edit in self.edits(file_number) {
            let place = &details.place;
            let is_cited = place.side == Side::New && place.lines().contains(edit.lines.start());
            if !edit.is_function && !is_cited && !edit.names.is_disjoint(&cited_names) {
                related.insert(edit.hash.clone());
            }
        }

        // The sanitizer or the constant that made a value harmless may be in any file.
        let body = match &function {
            Some(function) => function.code(text),
            None => cited,
        };
        let mut used = called_names(&body);
        let constants = cited_names
            .into_iter()
            .filter(|name| !name.contains(char::is_lowercase));
        used.extend(constants);
        let mentions_used = |text: &str| used.iter().any(|name| text.contains(name));
        for (number, edit) in self.edits_of_code_files(mentions_used) {
            if !is_same_function(number, edit) && !edit.defines.is_disjoint(&used) {
                related.insert(edit.hash.clone());
            }
        }

        let Some(function) = &function else {
            return (String::new(), related);
        };
        // A caller may pass it another value.
        if let Some(name) = &function.name {
            for (number, edit) in self.edits_of_code_files(|text| text.contains(name)) {
                if !is_same_function(number, edit) && edit.names.contains(name) {
                    related.insert(edit.hash.clone());
                }
            }
        }
        (short_hash(&body), related)
    }

    /// Returns the edits in each code file whose text `is_relevant`, each with the number of its
    /// file. Prose and irrelevant files are not parsed.
    fn edits_of_code_files(&self, is_relevant: impl Fn(&str) -> bool) -> Vec<(usize, &EditedCode)> {
        let mut edits = Vec::new();
        for (number, file) in self.diffs.iter().enumerate() {
            if Language::of(&file.path) != Language::Prose
                && self
                    .text(number)
                    .is_some_and(|text| is_relevant(&text.text))
            {
                edits.extend(self.edits(number).iter().map(|edit| (number, edit)));
            }
        }
        edits
    }

    fn text(&self, number: usize) -> Option<&FileText> {
        let read = || self.contents.version(&self.diffs[number], Side::New);
        self.caches[number].text.get_or_init(read).as_ref()
    }

    fn edits(&self, number: usize) -> &[EditedCode] {
        self.caches[number]
            .edits
            .get_or_init(|| match self.text(number) {
                Some(text) => find_edits(&self.diffs[number], text),
                None => Vec::new(),
            })
    }
}

fn find_edits(file: &FileDiff, text: &FileText) -> Vec<EditedCode> {
    let tree = SyntaxTree::parse(&file.path, &text.text);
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
            if let Some(function) = function_at(text, tree.as_ref(), number) {
                let code = function.code(text);
                edits.push(EditedCode {
                    lines: function.lines,
                    is_function: true,
                    hash: short_hash(&code),
                    names: all_names(&code),
                    defines: HashSet::from_iter(function.name),
                });
            } else {
                let code = format!("{}{}", line.kind.marker(), line.text);
                edits.push(EditedCode {
                    lines: number..=number,
                    is_function: false,
                    hash: short_hash(&code),
                    names: all_names(&code),
                    defines: assigned_names(line.text),
                });
            }
        }
    }
    edits
}

/// The number of the first cited line in the new version. For lines that were removed, it is that
/// of the line above them.
fn first_new_line(file: &FileDiff, details: &FindingDetails) -> Option<u32> {
    let hunk = cited_hunks(file, details).next()?;
    let mut number = hunk.range(Side::New).start.saturating_sub(1);
    for line in hunk.lines() {
        number = line.new.unwrap_or(number);
        if line.number(details.place.side) == Some(details.place.line_start) {
            return Some(number);
        }
    }
    None
}
