//! Finds the definitions and the uses of a name. Git says which files have the word, and those are
//! read nearest first, so that a search which is cut short has still seen the likeliest ones.

use std::collections::BTreeSet;

use super::names::{Name, ends_in_member_access, words};
use super::revision::{NavigationError, Revision};
use crate::change::FileText;
use crate::context::paths::{distance, last_part, module_of};
use crate::model::{FileDiff, Side};
use crate::syntax::{
    LanguageGroup, SyntaxTree, guess_items, imports, is_test_path, mask, names_in,
};

const MAX_SEARCHED_FILES: usize = 500;
const MAX_CANDIDATES: usize = 2_000;
const MAX_PREVIEW_CHARACTERS: usize = 200;
/// These words declare the local variable that follows them.
const BINDING_WORDS: [&str; 7] = ["let", "mut", "var", "val", "const", "for", "as"];

/// A line in one version of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub path: String,
    pub side: Side,
    pub line: u32,
}

#[derive(Debug)]
pub struct Candidate {
    pub location: Location,
    /// The start of the line, without its indentation.
    pub preview: String,
}

#[derive(Debug, Default)]
pub struct Candidates {
    /// The likeliest candidate comes first.
    pub list: Vec<Candidate>,
    /// Whether the search stopped at a limit, so that there may be more.
    pub is_partial: bool,
}

/// Finds where the `name` on the line at `from` may be defined.
///
/// If the revision has no definition, the result is the one that the change removes, or else the
/// line that imports the name.
pub fn find_definitions(
    revision: &Revision,
    name: &Name,
    from: &Location,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<Candidates, NavigationError> {
    let origin = Source::read(revision, &from.path, from.side)?;
    let word = name.text.as_str();
    if !name.is_member
        && let Some(line) = origin.local_binding(word, from.line)
    {
        return Ok(Candidates {
            list: vec![origin.candidate(line)],
            is_partial: false,
        });
    }

    let (mut paths, is_truncated) = revision.files_with(word)?;
    paths.retain(|path| {
        let group = LanguageGroup::of(path);
        group == origin.group || (group.is_code() && !origin.group.is_code())
    });
    let is_partial = origin.keep_nearest(&mut paths, word) || is_truncated;

    let mut list = Vec::new();
    let mut removed = Vec::new();
    for path in paths {
        if is_cancelled() {
            break;
        }
        if let Some(source) = Source::read_if_text(revision, path, Side::New)? {
            let lines = source.definition_lines(word);
            list.extend(lines.into_iter().map(|line| source.candidate(line)));
        }
        if list.is_empty()
            && let Some(diff) = revision.diff(path)
            && let Some(old) = Source::read_if_text(revision, path, Side::Old)?
        {
            let mut lines = old.definition_lines(word);
            lines.retain(|line| is_removed(diff, *line));
            removed.extend(lines.into_iter().map(|line| old.candidate(line)));
        }
    }

    if list.is_empty() {
        list = removed;
    }
    if list.is_empty()
        && let Some(line) = origin.import_line(word)
    {
        list.push(origin.candidate(line));
    }
    Ok(Candidates { list, is_partial })
}

/// Finds the lines of code that use `name`, other than the one at `from`. Imports come last.
pub fn find_uses(
    revision: &Revision,
    name: &Name,
    from: &Location,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<Candidates, NavigationError> {
    let origin = Source::read(revision, &from.path, from.side)?;
    let word = name.text.as_str();
    let (mut paths, is_truncated) = revision.files_with(word)?;
    let mut is_partial = origin.keep_nearest(&mut paths, word) || is_truncated;

    let mut list = Vec::new();
    let mut in_imports = Vec::new();
    for path in paths {
        if is_cancelled() || list.len() > MAX_CANDIDATES {
            break;
        }
        let Some(source) = Source::read_if_text(revision, path, Side::New)? else {
            continue;
        };
        let definitions = source.definition_lines(word);
        let imports = imports(&source.group, &source.text.text, &source.code);
        for line in source.lines_with(word).take(MAX_CANDIDATES + 1) {
            let candidate = source.candidate(line);
            if definitions.contains(&line) || candidate.location == *from {
                continue;
            }
            if imports
                .iter()
                .any(|import| import.lines.contains(&(line as usize - 1)))
            {
                in_imports.push(candidate);
            } else {
                list.push(candidate);
            }
        }
    }

    list.append(&mut in_imports);
    is_partial |= list.len() >= MAX_CANDIDATES;
    list.truncate(MAX_CANDIDATES);
    Ok(Candidates { list, is_partial })
}

fn is_removed(diff: &FileDiff, old_line: u32) -> bool {
    let mut lines = diff.text_hunks().flat_map(|hunk| hunk.lines());
    lines.any(|line| line.old == Some(old_line) && line.new.is_none())
}

/// One version of a file, ready to be searched.
struct Source<'a> {
    path: &'a str,
    side: Side,
    group: LanguageGroup,
    text: FileText,
    /// The text, masked.
    code: String,
}

impl<'a> Source<'a> {
    fn read(revision: &Revision, path: &'a str, side: Side) -> Result<Self, NavigationError> {
        let text = revision.read(path, side)?;
        let group = LanguageGroup::of(path);
        let code = mask(&group, &text.text);
        Ok(Self {
            path,
            side,
            group,
            text,
            code,
        })
    }

    /// Returns `None` for a file that cannot be shown. A failure of git is still an error.
    fn read_if_text(
        revision: &Revision,
        path: &'a str,
        side: Side,
    ) -> Result<Option<Self>, NavigationError> {
        match Self::read(revision, path, side) {
            Ok(source) => Ok(Some(source)),
            Err(error @ NavigationError::Git(_)) => Err(error),
            Err(_) => Ok(None),
        }
    }

    fn candidate(&self, line: u32) -> Candidate {
        let text = self.text.line(line).unwrap_or_default();
        Candidate {
            location: Location {
                path: self.path.into(),
                side: self.side,
                line,
            },
            preview: text.trim().chars().take(MAX_PREVIEW_CHARACTERS).collect(),
        }
    }

    fn code_line(&self, line: u32) -> &str {
        self.text.span(line).map_or("", |span| &self.code[span])
    }

    fn has_word(&self, line: u32, word: &str) -> bool {
        let code = self.code_line(line);
        code.contains(word) && names_in(code).any(|name| name == word)
    }

    fn lines_with(&self, word: &str) -> impl Iterator<Item = u32> {
        (1..=self.text.line_count()).filter(move |line| self.has_word(*line, word))
    }

    /// Sorts `paths` by how likely this file is to mean them with `word`, and drops those past the
    /// limit. Returns whether it dropped any.
    fn keep_nearest(&self, paths: &mut Vec<&str>, word: &str) -> bool {
        let imports = imports(&self.group, &self.text.text, &self.code);
        let mut modules = BTreeSet::new();
        let mut modules_of_word = BTreeSet::new();
        for import in &imports {
            modules.extend(names_in(&import.module).chain(import.item.as_deref()));
            if import.name.as_deref() == Some(word) {
                modules_of_word.extend(names_in(&import.module));
            }
        }

        paths.sort_by_cached_key(|path| {
            let module = last_part(module_of(path));
            (
                *path != self.path,
                LanguageGroup::of(path) != self.group,
                !modules_of_word.contains(module),
                !modules.contains(module),
                is_test_path(path),
                distance(self.path, path),
                *path,
            )
        });
        let has_too_many = paths.len() > MAX_SEARCHED_FILES;
        paths.truncate(MAX_SEARCHED_FILES);
        has_too_many
    }

    /// The lines that define `word` outside any function.
    fn definition_lines(&self, word: &str) -> BTreeSet<u32> {
        let mut lines = BTreeSet::new();
        if !self.group.is_code() {
            return lines;
        }
        if let Some(tree) = SyntaxTree::parse(self.path, &self.text.text) {
            for mut definition in tree.definitions() {
                // A definition may begin with an annotation, on a line before its name.
                if definition.name == word {
                    lines.extend(definition.lines.find(|line| self.has_word(*line, word)));
                }
            }
        }
        // The guess knows more languages than the grammars, and also finds fields and variants.
        if lines.is_empty() {
            for item in guess_items(&self.group, &self.code) {
                if item.name == word {
                    lines.insert(item.declaration_line as u32 + 1);
                }
            }
        }
        lines
    }

    /// The line that makes `word` a parameter or a variable of the function around `line`.
    fn local_binding(&self, word: &str, line: u32) -> Option<u32> {
        let tree = SyntaxTree::parse(self.path, &self.text.text)?;
        let first_line = *tree.function_at(line, u32::MAX)?.start();
        (first_line..=line)
            .find(|number| binds(self.code_line(*number), word, *number == first_line))
    }

    fn import_line(&self, word: &str) -> Option<u32> {
        let imports = imports(&self.group, &self.text.text, &self.code);
        let import = imports
            .iter()
            .find(|import| import.name.as_deref() == Some(word))?;
        Some(import.lines.start as u32 + 1)
    }
}

/// Whether the masked line `code` declares `word` as a variable, or as a parameter if the line
/// `is_signature`.
fn binds(code: &str, word: &str, is_signature: bool) -> bool {
    for (start, _) in words(code).filter(|(_, found)| *found == word) {
        let before = &code[..start];
        let after = code[start + word.len()..].trim_start();
        if ends_in_member_access(before) || after.starts_with(['(', '.', '{']) {
            continue;
        }
        // Types and constants have capitals, and a signature only uses them.
        let is_parameter = is_signature
            && before.contains('(')
            && before.trim_end().ends_with(['(', ',', '*'])
            && !word.starts_with(char::is_uppercase);
        let previous = before.split_whitespace().next_back();
        let is_declared = previous.is_some_and(|previous| BINDING_WORDS.contains(&previous))
            && !word.starts_with(char::is_uppercase);
        let is_assigned = previous.is_none()
            && (after.starts_with("= ") || after.starts_with(":="))
            && !after.trim_end().ends_with(',');
        if is_parameter || is_declared || is_assigned {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_declarations_and_assignments_bind_a_name() {
        assert!(binds("def total(cart, tax):", "tax", true));
        assert!(binds("    let mut tax = 1;", "tax", false));
        assert!(binds("    tax := rate()", "tax", false));
    }

    #[test]
    fn calls_members_and_types_bind_nothing() {
        assert!(!binds("def tax(cart):", "tax", true));
        assert!(!binds("fn f(cart: Cart) {", "Cart", true));
        assert!(!binds("    self.tax = 1", "tax", false));
        assert!(!binds("    tax == 1", "tax", false));
    }
}
