//! Reads the changed files: the function around each hunk, and the symbols that change or go.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::checkout::{folder_of, module_of};
use super::{Gathered, hunks_of, in_parallel};
use crate::change::{FileText, Texts};
use crate::model::*;
use crate::redact::Redactor;
use crate::syntax::{Definition, Grammar, Language, Tree};

/// Of a longer function, only the head and the lines around its hunks are given.
const LONGEST_FUNCTION: u32 = 120;
const LINES_AROUND: u32 = 25;
const LINES_OF_HEAD: u32 = 6;

pub struct Survey {
    pub enclosing: Gathered,
    pub symbols: Vec<Symbol>,
    /// The new version of each changed file that has one, by path.
    pub texts: HashMap<String, Arc<FileText>>,
}

/// A changed line that is not blank.
struct Edit<'a> {
    line: DiffLine<'a>,
    hunk: HunkId,
    /// Its own number on the new side, or that of the line before it.
    at: u32,
}

pub fn survey(change: &Change, redactor: &Redactor) -> Survey {
    let files: Vec<&FileDiff> = change
        .reviewable()
        .map(|file| &**file)
        .filter(|file| file.has_line_changes())
        .collect();
    let texts = Texts::opener(&change.info);
    let surveyed = in_parallel(&files, texts, |texts, file| {
        let (text, edits) = (texts.read(file, Side::New).map(Arc::new), edits(file));
        let parsed = text
            .as_deref()
            .and_then(|text| Some((text, Tree::parse(&file.path, &text.text)?)));
        let (clues, symbols) = match &parsed {
            Some((text, tree)) => (
                enclosing(file, &edits, text, tree, redactor),
                parsed_symbols(file, &edits, text, tree, texts),
            ),
            None => (Vec::new(), guessed_symbols(file, &edits)),
        };
        let is_missed = parsed.is_none() && Grammar::of(&file.path).is_some();
        (file.path.clone(), text.clone(), clues, symbols, is_missed)
    });
    let (mut survey, mut missed) = (
        Survey {
            enclosing: Gathered::default(),
            symbols: Vec::new(),
            texts: HashMap::new(),
        },
        0,
    );
    for (path, text, clues, symbols, is_missed) in surveyed {
        survey.texts.extend(text.map(|text| (path, text)));
        survey.enclosing.clues.extend(clues);
        survey.symbols.extend(symbols);
        missed += usize::from(is_missed);
    }
    survey.enclosing.gaps.extend((missed > 0).then(|| {
        format!(
            "{} too large to parse, or not to be had whole",
            count(missed, "file")
        )
    }));
    survey
        .symbols
        .extend(change.reviewable().filter_map(|file| lost_module(file)));
    survey
}

fn edits(file: &FileDiff) -> Vec<Edit<'_>> {
    let mut edits = Vec::new();
    for hunk in &file.hunks {
        let mut at = hunk.range(Side::New).start.saturating_sub(1);
        for line in hunk.lines() {
            at = line.new.unwrap_or(at);
            edits.extend(
                (line.kind != LineKind::Context && !line.text.trim().is_empty()).then_some(Edit {
                    line,
                    hunk: hunk.id,
                    at,
                }),
            );
        }
    }
    edits
}

fn enclosing(
    file: &FileDiff,
    edits: &[Edit],
    text: &FileText,
    tree: &Tree,
    redactor: &Redactor,
) -> Vec<Clue> {
    let mut functions: BTreeMap<(u32, u32), Vec<&Edit>> = BTreeMap::new();
    // A new file is all in its hunks.
    for in_hunk in edits
        .chunk_by(|a, b| a.hunk == b.hunk)
        .filter(|_| file.status != FileStatus::Added)
    {
        for edit in in_hunk.first().into_iter().chain(in_hunk.last()) {
            if let Some(lines) = tree.function_at(edit.at, LONGEST_FUNCTION) {
                functions.entry(lines.into_inner()).or_default().push(edit);
            }
        }
    }
    let clue = |((first, last), edits): ((u32, u32), Vec<&Edit>)| {
        let is_shown = |line: u32| {
            file.hunks
                .iter()
                .any(|hunk| hunk.range(Side::New).contains(&line))
        };
        if (first..=last).all(is_shown) {
            return None;
        }
        let is_wanted = |line: &u32| {
            last - first < LONGEST_FUNCTION
                || line - first < LINES_OF_HEAD
                || edits
                    .iter()
                    .any(|edit| edit.at.abs_diff(*line) <= LINES_AROUND)
        };
        // Redacted whole, since a secret may span lines.
        let code = redactor.text(
            text.text
                .get(text.span(first)?.start..text.span(last)?.end)?,
        );
        let (mut shown, mut next) = (String::new(), first);
        for (line, number) in code
            .lines()
            .zip(first..)
            .filter(|(_, number)| is_wanted(number))
        {
            let _ = writeln!(
                shown,
                "{}{number:>4} {line}",
                if number > next { "     …\n" } else { "" }
            );
            next = number + 1;
        }
        shown.push_str(if next <= last { "     …" } else { "" });
        let topic = format!("{}:{first}-{last}, after the change", file.path);
        Some(
            Clue::new(Layer::Diff, topic, shown.trim_end(), shown.len())
                .about(edits.iter().map(|edit| edit.hunk)),
        )
    };
    functions.into_iter().filter_map(clue).collect()
}

fn parsed_symbols(
    file: &FileDiff,
    edits: &[Edit],
    text: &FileText,
    tree: &Tree,
    texts: &Texts,
) -> Vec<Symbol> {
    let new = tree.definitions();
    let indent = |line: &str| line.len() - line.trim_start().len();
    // A line that went from deep inside a function has defined nothing, so the old version need not
    // be parsed for it.
    let inside = |edit: &Edit| {
        let head =
            |function: &Definition| indent(text.line(*function.lines.start()).unwrap_or_default());
        innermost(&new, edit.at).filter(|it| it.is_function && indent(edit.line.text) > head(it))
    };
    let needs_old = edits
        .iter()
        .any(|edit| edit.line.kind == LineKind::Removed && inside(edit).is_none());
    let old_text = needs_old.then(|| texts.read(file, Side::Old)).flatten();
    let old = old_text.and_then(|old| Some(Tree::parse(&file.path, &old.text)?.definitions()));
    let key = |it: &Definition| (it.name.clone(), it.owner.clone());
    let [in_new, in_old] = [&new[..], old.as_deref().unwrap_or_default()]
        .map(|all| all.iter().map(key).collect::<HashSet<_>>());
    let added: HashSet<u32> = edits.iter().filter_map(|edit| edit.line.new).collect();
    let touch = |edit: &Edit| {
        let definition = match (edit.line.old, &old) {
            (None, _) => innermost(&new, edit.at)?,
            (Some(line), Some(old)) => innermost(old, line)?,
            (Some(_), None) => inside(edit)?,
        };
        let is_head = edit.line.new.or(edit.line.old.filter(|_| old.is_some()))
            == Some(*definition.lines.start());
        let alteration = match &old {
            _ if !in_new.contains(&key(definition)) => Alteration::Removed,
            Some(_) if !in_old.contains(&key(definition)) => Alteration::Added,
            None if added.contains(definition.lines.start()) => Alteration::Added,
            _ if is_head => Alteration::Head,
            _ => Alteration::Body,
        };
        // Nobody calls a constructor by its own name.
        let is_constructor = ["__init__", "constructor", "initialize"].contains(&&*definition.name);
        Some(match definition.owner.clone().filter(|_| is_constructor) {
            Some(class) => (
                class,
                None,
                alteration.max(Alteration::Head).min(Alteration::Body),
            ),
            None => (
                definition.name.clone(),
                definition.owner.clone(),
                alteration,
            ),
        })
    };
    collect(
        file,
        edits.iter().filter_map(|edit| Some((touch(edit)?, edit))),
    )
}

fn innermost(definitions: &[Definition], line: u32) -> Option<&Definition> {
    let before = &definitions[..definitions.partition_point(|it| *it.lines.start() <= line)];
    before.iter().rfind(|it| it.lines.contains(&line))
}

/// Without a grammar, a symbol is what follows a word that declares one in most languages.
fn guessed_symbols(file: &FileDiff, edits: &[Edit]) -> Vec<Symbol> {
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        let declared = "fn|fun|func|function|def|defp|sub|proc|procedure|class|struct|interface|trait|enum|object|module|macro";
        let typed = r"(?:public|private|protected|internal|static)\s[\w\s<>\[\],.?]*\s(\w+)\s*\(";
        let pattern = format!(
            r"(?i)^\s*(?:(?:[a-z]+\s+){{0,3}}?(?:{declared})\s+(?:\w+[.:])?([a-z_]\w+)|(\w\w+)\s*\(\)\s*\{{|{typed})"
        );
        Regex::new(&pattern).expect("the pattern is valid")
    });
    let declared = |line: &str| {
        Some(
            DECLARATION
                .captures(line)?
                .iter()
                .skip(1)
                .flatten()
                .next()?
                .as_str()
                .to_owned(),
        )
    };
    if Language::of(&file.path) == Language::Prose {
        return Vec::new();
    }
    let named = |kind| {
        edits
            .iter()
            .filter(move |edit| edit.line.kind == kind)
            .filter_map(|edit| declared(edit.line.text))
    };
    let [added, removed] =
        [LineKind::Added, LineKind::Removed].map(|kind| named(kind).collect::<HashSet<_>>());
    let (mut touches, mut rest) = (Vec::new(), edits.iter().peekable());
    for hunk in &file.hunks {
        let mut name = declared(&hunk.heading);
        for line in hunk.lines() {
            name = declared(line.text).or(name);
            let Some((edit, name)) = rest
                .next_if(|edit| (edit.hunk, edit.line.offset) == (hunk.id, line.offset))
                .zip(name.clone())
            else {
                continue;
            };
            let alteration = match (removed.contains(&name), added.contains(&name)) {
                (true, false) => Alteration::Removed,
                (true, true) => Alteration::Head,
                (false, true) => Alteration::Added,
                (false, false) => Alteration::Body,
            };
            touches.push(((name, None, alteration), edit));
        }
    }
    collect(file, touches.into_iter())
}

fn collect<'a>(
    file: &FileDiff,
    touches: impl Iterator<Item = ((String, Option<String>, Alteration), &'a Edit<'a>)>,
) -> Vec<Symbol> {
    let mut symbols: BTreeMap<_, (Alteration, Vec<HunkId>)> = BTreeMap::new();
    for ((name, owner, alteration), edit) in touches {
        let (worst, hunks) = symbols
            .entry((name, owner))
            .or_insert((alteration, Vec::new()));
        *worst = alteration.min(*worst);
        if hunks.last() != Some(&edit.hunk) {
            hunks.push(edit.hunk);
        }
    }
    let symbol = |((name, owner), (alteration, hunks))| Symbol {
        name,
        owner,
        path: file.path.clone(),
        alteration,
        hunks,
    };
    symbols.into_iter().map(symbol).collect()
}

/// A source file that is deleted, moved or renamed is itself something that others import.
fn lost_module(file: &FileDiff) -> Option<Symbol> {
    let path = file
        .old_path
        .as_ref()
        .or((file.status == FileStatus::Deleted).then_some(&file.path))?;
    let name = module_of(path);
    let is_lost = file.status == FileStatus::Deleted
        || name != module_of(&file.path)
        || folder_of(path) != folder_of(&file.path);
    (is_lost && Grammar::of(path).is_some() && !path.ends_with(".go")).then(|| Symbol {
        name: name.into(),
        owner: Some(Symbol::MODULE.into()),
        path: path.clone(),
        alteration: Alteration::Removed,
        hunks: hunks_of(file).collect(),
    })
}
