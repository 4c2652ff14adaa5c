//! The repository's own word on how its code is written and reviewed, and who owns it. All of it is
//! read from the base.

use std::collections::{BTreeSet, HashSet};

use super::owners::Owners;
use super::{Gathered, hunks_of};
use crate::change::Withheld;
use crate::config::RepositorySettings;
use crate::encoding::decode_document;
use crate::git::{GitError, Objects, Repo, TreeEntry};
use crate::model::{Change, Clue, Layer};
use crate::redact::{is_key_file, without_addresses};

/// Those that count most come first.
const NAMES: [&str; 4] = ["CONVENTIONS.md", "REVIEW.md", "AGENTS.md", "CLAUDE.md"];
/// Files in these hold for the folder above.
const SIDE_FOLDERS: [&str; 4] = ["", ".github/", ".claude/", "docs/"];
/// Bytes.
const LARGEST: usize = 256 << 10;

pub fn gather(change: &Change, repo: &Repo) -> Result<Gathered, GitError> {
    let mut gathered = Gathered::default();
    let Some(judge) = change.info.judge() else {
        return Ok(gathered);
    };
    let named = RepositorySettings::at(repo, judge)
        .unwrap_or_default()
        .conventions;
    let paths = change
        .reviewable()
        .flat_map(|file| [Some(&file.path), file.old_path.as_ref()])
        .flatten();
    let folders: BTreeSet<&str> = paths
        .flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..=at]))
        .collect();
    // Each with the folder that it holds for, and its rank. The nearest file of a name has the last
    // word.
    let mut sought: Vec<(String, &str, usize)> = named
        .iter()
        .map(|path| (path.trim_start_matches("./").into(), "", 0))
        .collect();
    for (kind, name) in NAMES.iter().enumerate() {
        sought.extend(SIDE_FOLDERS.map(|side| (format!("{side}{name}"), "", 2 * kind + 2)));
        sought.extend(
            folders
                .iter()
                .map(|folder| (format!("{folder}{name}"), *folder, 2 * kind + 1)),
        );
    }
    let mut entries = Vec::new();
    let inside = sought
        .iter()
        .map(|(path, ..)| path.as_str())
        .filter(|path| !path.is_empty() && !path.starts_with('/') && !path.contains("../"));
    for some in inside.collect::<Vec<_>>().chunks(1_000) {
        entries.extend(repo.tree(judge, some)?);
    }
    let (objects, mut seen) = (Objects::open(repo), HashSet::new());
    let withheld = Withheld::new(&change.info, Some(repo));
    for (path, folder, rank) in &sought {
        let Some(entry) = entries
            .iter()
            .find(|entry| entry.path == *path)
            .and_then(|entry| follow(repo, &objects, judge, entry))
        else {
            gathered.gaps.extend(
                (*rank == 0)
                    .then(|| format!("{path}, which .swisscheese.toml names, is not in the base")),
            );
            continue;
        };
        if withheld.is_excluded(path) || withheld.is_excluded(&entry.0) {
            continue;
        }
        if is_key_file(&entry.0)
            || seen.contains(&(entry.1.clone(), ""))
            || !seen.insert((entry.1.clone(), *folder))
        {
            continue;
        }
        if withheld.is_encrypted(&entry.0)? {
            gathered.gaps.push(format!("{path} is kept encrypted"));
            continue;
        }
        let Some(bytes) = objects.blob(&entry.1, LARGEST)? else {
            gathered
                .gaps
                .push(format!("{path} has over {} KB", LARGEST >> 10));
            continue;
        };
        let text = decode_document(&bytes).replace("\r\n", "\n");
        let topic = if folder.is_empty() {
            format!("{path}:")
        } else {
            format!("{path}, for the files under {folder}:")
        };
        let is_under = |path: &String| path.starts_with(folder);
        let files = change
            .reviewable()
            .filter(|file| is_under(&file.path) || file.old_path.as_ref().is_some_and(is_under));
        let clue = Clue {
            is_convention: true,
            ..Clue::new(Layer::Rules, topic, text.trim(), *rank)
        };
        let clue = if folder.is_empty() {
            clue
        } else {
            clue.about(files.flat_map(|file| hunks_of(file)))
        };
        gathered
            .clues
            .extend(Some(clue).filter(|clue| !clue.text.is_empty()));
    }
    match Owners::at(repo, judge) {
        Err(why) => gathered.gaps.push(why),
        Ok(owners) if owners.path.is_empty() || withheld.covers(&owners.path)? => {}
        Ok(owners) => gathered
            .clues
            .extend(change.reviewable().filter_map(|file| {
                let names = Some(owners.of(&file.path)).filter(|names| !names.is_empty())?;
                let text = format!("{}: {}", file.path, without_addresses(&names.join(" ")));
                Some(Clue::new(Layer::Rules, "Owners:", text, 3).about(hunks_of(file)))
            })),
    }
    Ok(gathered)
}

/// The path and blob of an entry, or of the file in the same commit that it links to.
fn follow(
    repo: &Repo,
    objects: &Objects,
    commit: &str,
    entry: &TreeEntry,
) -> Option<(String, String)> {
    if !entry.is_link {
        return Some((entry.path.clone(), entry.blob.clone()));
    }
    let target = String::from_utf8(objects.blob(&entry.blob, 1_000).ok()??).ok()?;
    let path = std::path::Path::new(&entry.path).with_file_name(target);
    let found = repo
        .tree(commit, &[path.to_str().filter(|_| path.is_relative())?])
        .ok()?
        .pop()?;
    (!found.is_link).then_some((found.path, found.blob))
}
