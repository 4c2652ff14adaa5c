//! Works out which functions, types and modules a change adds, alters or removes.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::edits::Edit;
use crate::change::{ChangedFileReader, FileText};
use crate::context::layer::hunk_ids;
use crate::context::paths::{folder_of, module_of};
use crate::model::{Alteration, FileDiff, FileStatus, HunkId, LineKind, Side, Symbol};
use crate::syntax::{Definition, Grammar, Language, SyntaxTree};

const CONSTRUCTORS: [&str; 3] = ["__init__", "constructor", "initialize"];

/// Matches a line that declares something in most languages. The first capture that takes part is
/// the name.
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    let keywords = "fn|fun|func|function|def|defp|sub|proc|procedure|\
                    class|struct|interface|trait|enum|object|module|macro";
    let by_keyword = format!(r"(?:[a-z]+\s+){{0,3}}?(?:{keywords})\s+(?:\w+[.:])?([a-z_]\w+)");
    let shell_function = r"(\w\w+)\s*\(\)\s*\{";
    let typed = r"(?:public|private|protected|internal|static)\s[\w\s<>\[\],.?]*\s(\w+)\s*\(";
    Regex::new(&format!(
        r"(?i)^\s*(?:{by_keyword}|{shell_function}|{typed})"
    ))
    .expect("the pattern is valid")
});

/// What one changed line does to a symbol.
struct SymbolEdit {
    name: String,
    owner: Option<String>,
    alteration: Alteration,
    hunk: HunkId,
}

/// The symbols that `edits` touch, in a file that could be parsed.
pub fn from_tree(
    file: &FileDiff,
    edits: &[Edit],
    text: &FileText,
    tree: &SyntaxTree,
    texts: &ChangedFileReader,
) -> Vec<Symbol> {
    let new = tree.definitions();
    // Parsing the old version is only needed if a removed line may have defined something. A line
    // removed from inside a function body cannot have.
    let needs_old = edits.iter().any(|edit| {
        edit.line.kind == LineKind::Removed && function_around(edit, &new, text).is_none()
    });
    let old = if needs_old {
        old_definitions(file, texts)
    } else {
        None
    };

    let new_names: HashSet<_> = new.iter().map(full_name).collect();
    let old_names: HashSet<_> = old.iter().flatten().map(full_name).collect();
    let added_lines: HashSet<u32> = edits.iter().filter_map(|edit| edit.line.new).collect();

    let mut symbol_edits = Vec::new();
    for edit in edits {
        let definition = match (edit.line.old, &old) {
            (None, _) => innermost(&new, edit.new_line),
            (Some(line), Some(old)) => innermost(old, line),
            (Some(_), None) => function_around(edit, &new, text),
        };
        let Some(definition) = definition else {
            continue;
        };

        let first_line = *definition.lines.start();
        let edited_line = if old.is_some() {
            edit.line.new.or(edit.line.old)
        } else {
            edit.line.new
        };
        let is_added = if old.is_some() {
            !old_names.contains(&full_name(definition))
        } else {
            added_lines.contains(&first_line)
        };
        let alteration = if !new_names.contains(&full_name(definition)) {
            Alteration::Removed
        } else if is_added {
            Alteration::Added
        } else if edited_line == Some(first_line) {
            Alteration::Head
        } else {
            Alteration::Body
        };
        symbol_edits.push(symbol_edit(definition, alteration, edit.hunk));
    }
    merge(file, symbol_edits)
}

fn old_definitions(file: &FileDiff, texts: &ChangedFileReader) -> Option<Vec<Definition>> {
    let old = texts.read(file, Side::Old)?;
    Some(SyntaxTree::parse(&file.path, &old.text)?.definitions())
}

fn full_name(definition: &Definition) -> (&str, Option<&str>) {
    (&definition.name, definition.owner.as_deref())
}

fn innermost(definitions: &[Definition], line: u32) -> Option<&Definition> {
    let started = definitions.partition_point(|definition| *definition.lines.start() <= line);
    definitions[..started]
        .iter()
        .rfind(|definition| definition.lines.contains(&line))
}

/// The function of the new version that holds `edit`, if the edit is indented further than it.
fn function_around<'a>(
    edit: &Edit,
    new: &'a [Definition],
    text: &FileText,
) -> Option<&'a Definition> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    innermost(new, edit.new_line).filter(|definition| {
        let first_line = text.line(*definition.lines.start()).unwrap_or_default();
        definition.is_function && indent(edit.line.text) > indent(first_line)
    })
}

fn symbol_edit(definition: &Definition, alteration: Alteration, hunk: HunkId) -> SymbolEdit {
    // Nobody calls a constructor by its own name, so its edit counts as one of its class. That
    // neither adds nor removes the class.
    if let Some(class) = &definition.owner
        && CONSTRUCTORS.contains(&definition.name.as_str())
    {
        let alteration = alteration.max(Alteration::Head).min(Alteration::Body);
        return SymbolEdit {
            name: class.clone(),
            owner: None,
            alteration,
            hunk,
        };
    }
    SymbolEdit {
        name: definition.name.clone(),
        owner: definition.owner.clone(),
        alteration,
        hunk,
    }
}

/// Guesses the changed symbols in a file that has no grammar. Each edit is attributed to the
/// nearest line above it that looks like a declaration.
pub fn guess(file: &FileDiff, edits: &[Edit]) -> Vec<Symbol> {
    if Language::of(&file.path) == Language::Prose {
        return Vec::new();
    }
    let added = declared_names(edits, LineKind::Added);
    let removed = declared_names(edits, LineKind::Removed);

    let mut symbol_edits = Vec::new();
    let mut remaining = edits.iter().peekable();
    for hunk in &file.hunks {
        let mut current_name = declared_name(&hunk.heading);
        for line in hunk.lines() {
            current_name = declared_name(line.text).or(current_name);
            let edit =
                remaining.next_if(|edit| edit.hunk == hunk.id && edit.line.offset == line.offset);
            let (Some(edit), Some(name)) = (edit, current_name) else {
                continue;
            };

            let alteration = match (removed.contains(name), added.contains(name)) {
                (true, false) => Alteration::Removed,
                (true, true) => Alteration::Head,
                (false, true) => Alteration::Added,
                (false, false) => Alteration::Body,
            };
            symbol_edits.push(SymbolEdit {
                name: name.into(),
                owner: None,
                alteration,
                hunk: edit.hunk,
            });
        }
    }
    merge(file, symbol_edits)
}

fn declared_names<'a>(edits: &[Edit<'a>], kind: LineKind) -> HashSet<&'a str> {
    edits
        .iter()
        .filter(|edit| edit.line.kind == kind)
        .filter_map(|edit| declared_name(edit.line.text))
        .collect()
}

fn declared_name(line: &str) -> Option<&str> {
    let captures = DECLARATION.captures(line)?;
    let name = captures.iter().skip(1).flatten().next()?;
    Some(name.as_str())
}

/// Merges the edits into one symbol per name, keeping the alteration that is most likely to break
/// callers.
fn merge(file: &FileDiff, edits: Vec<SymbolEdit>) -> Vec<Symbol> {
    let mut symbols = BTreeMap::new();
    for SymbolEdit {
        name,
        owner,
        alteration,
        hunk,
    } in edits
    {
        let key = (name.clone(), owner.clone());
        let symbol = symbols.entry(key).or_insert_with(|| Symbol {
            name,
            owner,
            path: file.path.clone(),
            alteration,
            hunks: Vec::new(),
        });
        symbol.alteration = symbol.alteration.min(alteration);
        if symbol.hunks.last() != Some(&hunk) {
            symbol.hunks.push(hunk);
        }
    }
    symbols.into_values().collect()
}

/// Returns a symbol for a source file that was deleted, moved or renamed, because other files may
/// still import it.
pub fn removed_module(file: &FileDiff) -> Option<Symbol> {
    let is_deleted = file.status == FileStatus::Deleted;
    let old_path = match &file.old_path {
        Some(old_path) => old_path,
        None if is_deleted => &file.path,
        None => return None,
    };

    let name = module_of(old_path);
    let is_moved = name != module_of(&file.path) || folder_of(old_path) != folder_of(&file.path);
    // Go imports folders, and not files.
    let is_module = Grammar::of(old_path).is_some() && !old_path.ends_with(".go");
    if !is_module || !(is_deleted || is_moved) {
        return None;
    }
    Some(Symbol {
        name: name.into(),
        owner: Some(Symbol::MODULE.into()),
        path: old_path.clone(),
        alteration: Alteration::Removed,
        hunks: hunk_ids(file).collect(),
    })
}
