//! Finds the functions that the added lines of each hunk call, and the constants that they read.
//!
//! A wrong definition would mislead a reviewer. So, unlike a digest, this takes a name only if it
//! leads to one definition.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::lookup::{Scope, Target};
use super::outline::Outline;
use super::resolver::Resolver;
use super::source::ParsedFile;
use crate::model::{FileDiff, HunkId, LineKind};
use crate::syntax::{
    ItemKind, LanguageGroup, Reference, is_common, is_distinctive, is_named_after, mask, references,
};

const SECRET_WORDS: [&str; 7] = [
    "KEY",
    "SECRET",
    "TOKEN",
    "PASS",
    "PWD",
    "CREDENTIAL",
    "SALT",
];

/// Where a definition is in the head. Lines are counted from 1.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Callee {
    pub path: String,
    pub first_line: u32,
    pub last_line: u32,
}

/// Each definition, with the hunks that use it.
pub type Callees = BTreeMap<Callee, Vec<HunkId>>;

pub fn add_callees(resolver: &Resolver, diff: &FileDiff, callees: &mut Callees) {
    let group = LanguageGroup::of(&diff.path);
    let is_code = !matches!(
        group,
        LanguageGroup::Prose | LanguageGroup::Data | LanguageGroup::Yaml
    );
    if !is_code || diff.added == 0 {
        return;
    }
    let Some(text) = resolver.lookup.read(&diff.path) else {
        return;
    };
    let code = mask(&group, &text);
    let parsed = ParsedFile::new(&diff.path, &text, &code);
    let file = resolver.lookup.outline_of(&parsed);

    for hunk in &diff.hunks {
        let added: Vec<usize> = hunk
            .lines()
            .filter(|line| line.kind == LineKind::Added)
            .filter_map(|line| (line.new? as usize).checked_sub(1))
            .filter(|line| *line < parsed.masked_lines.len())
            .collect();
        for lines in added.chunk_by(|a, b| parsed.owner_at(*a) == parsed.owner_at(*b)) {
            let owner = parsed.owner_at(lines[0]);
            for reference in references(&parsed.masked_text(lines.iter().copied())) {
                for callee in callees_of(resolver, &file, owner, &reference) {
                    let hunks = callees.entry(callee).or_default();
                    if hunks.last() != Some(&hunk.id) {
                        hunks.push(hunk.id);
                    }
                }
            }
        }
    }
}

/// The definitions that `reference` calls or reads.
fn callees_of(
    resolver: &Resolver,
    file: &Rc<Outline>,
    owner: Option<&str>,
    reference: &Reference,
) -> Vec<Callee> {
    let targets = resolver.follow(file, owner, reference);
    let mut callees = Vec::new();
    let mut receiver = "";
    for segment in &reference.segments {
        let receiver = std::mem::replace(&mut receiver, &segment.name);
        if !segment.is_called && !is_plain_constant(&segment.name) {
            continue;
        }

        let mut found = Vec::new();
        for target in &targets {
            match target {
                Target::Definition { name, .. } if *name == segment.name => {
                    found.extend(callee_at(target));
                }
                Target::Search(name, scope) if *name == segment.name => {
                    found.extend(only_match(resolver, file, receiver, name, scope));
                }
                _ => {}
            }
        }
        found.sort();
        found.dedup();
        if found.len() == 1 {
            callees.extend(found);
        }
    }
    callees
}

/// Whether `name` is that of a constant whose value is unlikely to be a secret. Redaction may miss
/// one, and no review depends on its value.
fn is_plain_constant(name: &str) -> bool {
    let may_be_secret = SECRET_WORDS.iter().any(|word| name.contains(word));
    name.len() > 2 && !name.contains(char::is_lowercase) && !may_be_secret
}

/// The one definition of `name` in the head, if `user` is likely to mean that and not a library's.
/// `receiver` is the name before it, such as `cart` in `cart.total()`.
fn only_match(
    resolver: &Resolver,
    user: &Outline,
    receiver: &str,
    name: &str,
    scope: &Scope,
) -> Option<Callee> {
    let matches = resolver.lookup.search(user, name, scope);
    let [target @ Target::Definition { file, position, .. }] = &matches[..] else {
        return None;
    };
    let owner = file.named(name)[*position].owner.as_deref();
    let is_on_owner = owner.is_some_and(|owner| is_named_after(receiver, owner));
    let is_beside = file.path == user.path && !is_common(name);
    if is_distinctive(name) || is_on_owner || is_beside {
        callee_at(target)
    } else {
        None
    }
}

fn callee_at(target: &Target) -> Option<Callee> {
    let Target::Definition {
        file,
        name,
        position,
    } = target
    else {
        return None;
    };
    let definition = &file.named(name)[*position];
    // A variable in one callback is not the one of that name in another.
    if definition.is_local && definition.kind == ItemKind::Value {
        return None;
    }
    Some(Callee {
        path: file.path.clone(),
        first_line: definition.lines.start as u32 + 1,
        last_line: definition.lines.end as u32,
    })
}
