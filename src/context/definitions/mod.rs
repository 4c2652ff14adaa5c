//! Works out, for each hunk, a digest of the function that it is in and of the definitions that it
//! uses.
//!
//! What a reviewer said of a hunk holds while that digest is the same. It depends on the hunk's
//! lines and on the content of the head. It does not depend on the base, on the rest of the change
//! or on line numbers.
//!
//! This is no compiler, and it parses nothing. A file's `outline` is found by keywords and
//! indentation. The `resolver` takes a reference name by name, and `lookup` follows each through
//! its file and its imports. Where that does not tell which definition is meant, every one of that
//! name counts, so a doubt costs a second review.

mod files;
mod lookup;
mod modules;
mod outline;
mod resolver;
mod source;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Range;

use self::files::HeadFiles;
use self::lookup::Lookup;
use self::resolver::Resolver;
use self::source::{Hash, Source, hash_lines};
use crate::git::Repo;
use crate::model::{Change, FileDiff, Hunk, HunkId, LineKind, Side};
use crate::redact::Redactor;
use crate::syntax::{Kin, block_end, imports, indent_of, mask, names_in, references};

/// The hashes that one hunk depends on, each with the name by which the hunk reaches it.
type Uses = BTreeSet<(String, Hash)>;

/// An error says what could not be read. No digest can be trusted then.
pub fn digests(
    change: &Change,
    repo: Option<&Repo>,
    redactor: &Redactor,
) -> Result<Vec<(HunkId, String)>, String> {
    let files = match repo {
        Some(repo) => {
            HeadFiles::of_repository(repo, &change.info.head).map_err(|error| error.to_string())?
        }
        None if change.info.base.is_none() => HeadFiles::of_patch(change),
        None => return Err("the repository is not here".into()),
    };
    let resolver = Resolver::new(Lookup::new(&files));
    let mut digests = Vec::new();
    for diff in change.reviewable() {
        for (hunk, uses) in diff.hunks.iter().zip(uses_of_hunks(&resolver, diff)) {
            let lines: String = uses
                .iter()
                .map(|(name, hash)| format!("{name} {}\n", hex::encode(hash)))
                .collect();
            // A definition may hold a secret, and the digest is stored.
            digests.push((hunk.id, redactor.digest(&lines)));
        }
    }
    match files.failure() {
        Some(failure) => Err(failure),
        None => Ok(digests),
    }
}

fn uses_of_hunks(resolver: &Resolver, diff: &FileDiff) -> Vec<Uses> {
    let kin = Kin::of(&diff.path);
    if matches!(kin, Kin::Prose | Kin::Data) || diff.hunks.is_empty() {
        return vec![Uses::new(); diff.hunks.len()];
    }
    // A file that was deleted has no text.
    let text = resolver.lookup.read(&diff.path).unwrap_or_default();
    if kin == Kin::Yaml {
        return diff
            .hunks
            .iter()
            .map(|hunk| yaml_anchors(&text, hunk))
            .collect();
    }
    let code = mask(&kin, &text);
    let source = Source::new(&diff.path, &text, &code);
    diff.hunks
        .iter()
        .map(|hunk| uses_of_hunk(resolver, &source, hunk))
        .collect()
}

fn uses_of_hunk(resolver: &Resolver, source: &Source, hunk: &Hunk) -> Uses {
    let file = resolver.lookup.outline_of(source);
    let mut uses = Uses::new();
    let mut add_references = |code: &str, owner: Option<&str>| {
        for reference in references(code) {
            for hash in resolver.hashes(&file, owner, &reference) {
                uses.insert((reference.segments[0].name.clone(), hash));
            }
        }
    };

    let shown = hunk.range(Side::New);
    let shown = (shown.start as usize).saturating_sub(1)..(shown.end as usize).saturating_sub(1);
    let mut homes = Vec::new();
    for edit in edits(hunk) {
        match edit {
            Edit::Added(line) => homes.extend(source.home(line)),
            Edit::Removed { next, indent, text } => {
                let home = source.home_of_removed(next, indent);
                // Whether it was right to remove a call depends on what was called.
                let owner = home.as_ref().and_then(|home| source.owner_at(home.start));
                add_references(&without_imports(&source.kin, &text), owner);
                homes.extend(home);
            }
        }
    }
    homes.sort_by_key(|home| (home.start, home.end));
    homes.dedup();

    for home in &homes {
        // The lines of context count only within a home. Those of a neighbouring function are no
        // part of the change.
        let owner = source.owner_at(home.start);
        add_references(
            &source.code_of(
                source
                    .own_lines(home)
                    .into_iter()
                    .filter(|line| shown.contains(line)),
            ),
            owner,
        );
        // These name the types of the parameters, and the base classes.
        for item in source.items_around(home.start) {
            add_references(&source.code_of(source.head_of(item)), owner);
        }
    }
    for home in &homes {
        uses.insert((String::new(), source.hash_of(home)));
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
            uses.extend(
                resolver
                    .hashes_of_import(&file, import)
                    .into_iter()
                    .map(|hash| (name.to_owned(), hash)),
            );
        }
    }
    uses
}

/// Lines are counted in the head, from 0.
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
fn without_imports(kin: &Kin, text: &str) -> String {
    let code = mask(kin, text);
    let statements: Vec<Range<usize>> = imports(kin, text, &code)
        .into_iter()
        .map(|import| import.lines)
        .collect();
    let kept = code
        .lines()
        .enumerate()
        .filter(|(at, _)| !statements.iter().any(|lines| lines.contains(at)));
    kept.flat_map(|(_, line)| [line, "\n"]).collect()
}

/// In YAML, `*name` stands for the block that `&name` starts. That block may hold aliases in turn.
fn yaml_anchors(text: &str, hunk: &Hunk) -> Uses {
    fn aliases(text: &str) -> impl Iterator<Item = &str> {
        text.split('*')
            .skip(1)
            .filter_map(|rest| names_in(rest).next().filter(|name| rest.starts_with(name)))
    }
    let lines: Vec<&str> = text.lines().collect();
    let mut uses = Uses::new();
    let mut pending: BTreeSet<&str> = aliases(&hunk.body).collect();
    while let Some(name) = pending.pop_first() {
        let anchor = format!("&{name}");
        for first in (0..lines.len()).filter(|at| lines[*at].contains(&anchor)) {
            let block = &lines[first..=block_end(&Kin::Yaml, &lines, first)];
            if uses.insert((name.into(), hash_lines(block.iter().copied()))) {
                pending.extend(block.iter().flat_map(|line| aliases(line)));
            }
        }
    }
    uses
}
