//! Collects what one hunk depends on: the blocks that it edits, and the definitions that their
//! lines name. Lines are counted in the head, from 0.

use std::collections::BTreeSet;
use std::ops::Range;

use super::resolver::Resolver;
use super::source::{Hash, ParsedFile, hash_lines};
use crate::model::{FileDiff, Hunk, LineKind, Side};
use crate::syntax::{LanguageGroup, block_end, imports, indent_of, mask, names_in, references};

/// The hashes that one hunk depends on, each with the name by which the hunk reaches it.
type Uses = BTreeSet<(String, Hash)>;

/// What each hunk of `diff` depends on.
pub fn uses_of_hunks(resolver: &Resolver, diff: &FileDiff) -> Vec<Uses> {
    let group = LanguageGroup::of(&diff.path);
    if matches!(group, LanguageGroup::Prose | LanguageGroup::Data) || diff.hunks.is_empty() {
        return vec![Uses::new(); diff.hunks.len()];
    }

    // A file that was deleted has no text.
    let text = resolver.lookup.read(&diff.path).unwrap_or_default();
    if group == LanguageGroup::Yaml {
        return diff
            .hunks
            .iter()
            .map(|hunk| yaml_anchors(&text, hunk))
            .collect();
    }

    let code = mask(&group, &text);
    let parsed = ParsedFile::new(&diff.path, &text, &code);
    diff.hunks
        .iter()
        .map(|hunk| uses_of_hunk(resolver, &parsed, hunk))
        .collect()
}

fn uses_of_hunk(resolver: &Resolver, parsed: &ParsedFile, hunk: &Hunk) -> Uses {
    let file = resolver.lookup.outline_of(parsed);
    let mut uses = Uses::new();
    let mut add_references = |code: &str, owner: Option<&str>| {
        for reference in references(code) {
            for hash in resolver.hashes(&file, owner, &reference) {
                uses.insert((reference.segments[0].name.clone(), hash));
            }
        }
    };

    let mut blocks = Vec::new();
    for edit in edits(hunk) {
        match edit {
            Edit::Added(line) => blocks.extend(parsed.block_at(line)),
            Edit::Removed { next, indent, text } => {
                let block = parsed.block_of_removed(next, indent);
                // Whether it was right to remove a call depends on what was called.
                let owner = block
                    .as_ref()
                    .and_then(|block| parsed.owner_at(block.start));
                add_references(&without_imports(&parsed.group, &text), owner);
                blocks.extend(block);
            }
        }
    }
    blocks.sort_by_key(|block| (block.start, block.end));
    blocks.dedup();

    let range = hunk.range(Side::New);
    let shown = (range.start as usize).saturating_sub(1)..(range.end as usize).saturating_sub(1);
    for block in &blocks {
        // The lines of context count only within an edited block. Those of a neighbouring function
        // are no part of the change.
        let mut lines = parsed.relevant_lines(block);
        lines.retain(|line| shown.contains(line));
        let owner = parsed.owner_at(block.start);
        add_references(&parsed.masked_text(lines), owner);

        // These name the types of the parameters, and the base classes.
        for item in parsed.items_around(block.start) {
            add_references(&parsed.masked_text(parsed.signature_lines(item)), owner);
        }
    }
    for block in &blocks {
        uses.insert((String::new(), parsed.hash_of(block)));
    }

    let added: Vec<&str> = hunk
        .lines()
        .filter(|line| line.kind == LineKind::Added)
        .map(|line| line.text)
        .collect();
    for import in &file.imports {
        let is_shown = import.lines.start < shown.end && shown.start < import.lines.end;
        let name = import.name.as_deref().unwrap_or_default();
        if is_shown && added.iter().any(|line| line.contains(name)) {
            for hash in resolver.hashes_of_import(&file, import) {
                uses.insert((name.to_owned(), hash));
            }
        }
    }
    uses
}

/// An added line or a run of removed lines. Line numbers refer to the head and start at 0.
enum Edit {
    Added(usize),
    /// A run of lines that stood before the line `next`, with the indentation of the first.
    Removed {
        next: usize,
        indent: usize,
        text: String,
    },
}

fn edits(hunk: &Hunk) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut next = hunk.new_start.saturating_sub(u32::from(hunk.new_lines > 0)) as usize;
    let lines: Vec<_> = hunk.lines().collect();
    for run in lines.chunk_by(|a, b| a.kind == b.kind) {
        if run[0].kind == LineKind::Removed {
            if let Some(first) = run.iter().find(|line| !line.text.trim().is_empty()) {
                let text = run.iter().flat_map(|line| [line.text, "\n"]).collect();
                edits.push(Edit::Removed {
                    next,
                    indent: indent_of(first.text).len(),
                    text,
                });
            }
            continue;
        }
        for line in run {
            if line.kind == LineKind::Added && !line.text.trim().is_empty() {
                edits.push(Edit::Added(next));
            }
            next += 1;
        }
    }
    edits
}

/// `text`, masked, and without the lines that import something.
fn without_imports(group: &LanguageGroup, text: &str) -> String {
    let code = mask(group, text);
    let statements: Vec<Range<usize>> = imports(group, text, &code)
        .into_iter()
        .map(|import| import.lines)
        .collect();

    let mut kept = String::new();
    for (at, line) in code.lines().enumerate() {
        if !statements.iter().any(|lines| lines.contains(&at)) {
            kept.push_str(line);
            kept.push('\n');
        }
    }
    kept
}

/// Returns the hashes of the YAML blocks that `hunk` refers to. The alias `*name` refers to the
/// block that starts with `&name`, which may contain further aliases.
fn yaml_anchors(text: &str, hunk: &Hunk) -> Uses {
    let lines: Vec<&str> = text.lines().collect();
    let mut uses = Uses::new();
    let mut pending: BTreeSet<&str> = yaml_aliases(&hunk.body).collect();
    while let Some(name) = pending.pop_first() {
        let anchor = format!("&{name}");
        for (first, line) in lines.iter().enumerate() {
            if !line.contains(&anchor) {
                continue;
            }
            let block = &lines[first..=block_end(&LanguageGroup::Yaml, &lines, first)];
            let is_new = uses.insert((name.into(), hash_lines(block.iter().copied())));
            if is_new {
                pending.extend(block.iter().flat_map(|line| yaml_aliases(line)));
            }
        }
    }
    uses
}

fn yaml_aliases(text: &str) -> impl Iterator<Item = &str> {
    text.split('*')
        .skip(1)
        .filter_map(|rest| names_in(rest).next().filter(|name| rest.starts_with(name)))
}
