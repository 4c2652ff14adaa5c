//! The repository's own instructions on how its code is written and reviewed, and who owns it.
//!
//! All of it is read from the base, so that a change cannot rewrite the rules for its own review.

mod sections;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use self::sections::{Excerpt, excerpts};
use super::layer::{LayerContent, hunk_ids};
use super::owners::Owners;
use super::paths::last_part;
use crate::change::WithheldFiles;
use crate::config::RepositorySettings;
use crate::encoding::decode_document;
use crate::git::{GitError, Objects, Repo, TreeEntry};
use crate::model::{Change, ContextItem, Layer};
use crate::redact::{is_key_file, without_addresses};

/// The usual names of convention files, most important first.
const FILE_NAMES: [&str; 4] = ["CONVENTIONS.md", "REVIEW.md", "AGENTS.md", "CLAUDE.md"];
/// The files that are written for coding agents, and not for reviews alone.
const AGENT_FILE_NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// Files in these folders apply to the whole repository.
const TOP_FOLDERS: [&str; 4] = ["", ".github/", ".claude/", "docs/"];
/// The largest convention file that is read, in bytes.
const MAX_FILE_SIZE: usize = 256 << 10;
const MAX_LINK_LENGTH: usize = 1_000;
const PATHS_PER_GIT_CALL: usize = 1_000;
/// The rank of a file that the settings name.
const CONFIGURED_RANK: usize = 0;
const OWNERS_RANK: usize = 3;
/// The rank of a description that names nothing in the change. Each name lowers it by one.
const DESCRIPTION_RANK: usize = 20;
const MAX_COUNTED_NAMES: usize = 10;

/// A path at which the base commit may have a convention file.
struct Candidate<'a> {
    path: String,
    /// The folder that the file applies to, with a trailing slash. Empty for the whole repository.
    folder: &'a str,
    rank: usize,
}

/// A regular file of the base.
struct BaseFile {
    path: String,
    blob: String,
}

pub fn gather(change: &Change, repo: &Repo) -> Result<LayerContent, GitError> {
    let mut content = LayerContent::default();
    let Some(commit) = change.info.settings_commit() else {
        return Ok(content);
    };
    let candidates = candidates(change, &configured_paths(repo, commit));
    let entries = list_entries(repo, commit, &candidates)?;

    let objects = Objects::open(repo);
    let withheld = WithheldFiles::new(&change.info, Some(repo));
    // The blobs that are already included, each with the folder that it applies to.
    let mut seen = HashSet::new();
    for candidate in &candidates {
        let path = &candidate.path;
        let entry = entries.iter().find(|entry| entry.path == *path);
        let Some(file) = entry.and_then(|entry| resolve(repo, &objects, commit, entry)) else {
            if candidate.rank == CONFIGURED_RANK {
                content.gaps.push(format!(
                    "{path}, which .swisscheese.toml names, is not in the base"
                ));
            }
            continue;
        };

        if withheld.is_excluded(path) || withheld.is_excluded(&file.path) || is_key_file(&file.path)
        {
            continue;
        }
        let is_given_for_all = seen.contains(&(file.blob.clone(), ""));
        if is_given_for_all || !seen.insert((file.blob.clone(), candidate.folder)) {
            continue;
        }
        if withheld.is_encrypted(&file.path)? {
            content.gaps.push(format!("{path} is kept encrypted"));
            continue;
        }
        let Some(bytes) = objects.blob(&file.blob, MAX_FILE_SIZE)? else {
            content
                .gaps
                .push(format!("{path} has over {} KB", MAX_FILE_SIZE >> 10));
            continue;
        };

        let text = decode_document(&bytes).replace("\r\n", "\n");
        if !text.trim().is_empty() {
            content
                .items
                .extend(convention_items(change, candidate, text.trim()));
        }
    }

    match Owners::at(repo, commit) {
        Ok(owners) => {
            if !owners.path.is_empty() && !withheld.is_withheld(&owners.path)? {
                content.items.extend(owner_items(change, &owners));
            }
        }
        Err(reason) => content.gaps.push(reason),
    }
    Ok(content)
}

fn configured_paths(repo: &Repo, commit: &str) -> Vec<String> {
    match RepositorySettings::load(repo, commit) {
        Ok(settings) => settings.conventions,
        Err(_) => {
            // The error may quote the file.
            tracing::debug!("cannot read the repository's settings, so they name no conventions");
            Vec::new()
        }
    }
}

/// The configured files, and the usual ones at the top and in each folder above a changed file.
fn candidates<'a>(change: &'a Change, configured: &[String]) -> Vec<Candidate<'a>> {
    let mut folders = BTreeSet::new();
    for file in change.reviewable_files() {
        for path in std::iter::once(&file.path).chain(&file.old_path) {
            folders.extend(path.match_indices('/').map(|(at, _)| &path[..=at]));
        }
    }

    let mut candidates = Vec::new();
    for path in configured {
        let path = path.trim_start_matches("./").into();
        candidates.push(Candidate {
            path,
            folder: "",
            rank: CONFIGURED_RANK,
        });
    }
    // A file in a subfolder ranks before a top-level file of the same name.
    for (index, name) in FILE_NAMES.iter().enumerate() {
        for top in TOP_FOLDERS {
            candidates.push(Candidate {
                path: format!("{top}{name}"),
                folder: "",
                rank: 2 * index + 2,
            });
        }
        for folder in &folders {
            candidates.push(Candidate {
                path: format!("{folder}{name}"),
                folder,
                rank: 2 * index + 1,
            });
        }
    }
    candidates
}

/// Returns the tree entries of the candidates that exist in `commit`.
fn list_entries(
    repo: &Repo,
    commit: &str,
    candidates: &[Candidate],
) -> Result<Vec<TreeEntry>, GitError> {
    let is_inside =
        |path: &&str| !path.is_empty() && !path.starts_with('/') && !path.contains("../");
    let paths: Vec<&str> = candidates
        .iter()
        .map(|candidate| candidate.path.as_str())
        .filter(is_inside)
        .collect();

    let mut entries = Vec::new();
    for chunk in paths.chunks(PATHS_PER_GIT_CALL) {
        entries.extend(repo.tree(commit, chunk)?);
    }
    Ok(entries)
}

/// Returns the file for `entry`, following one symlink within the same commit.
fn resolve(repo: &Repo, objects: &Objects, commit: &str, entry: &TreeEntry) -> Option<BaseFile> {
    if !entry.is_symlink {
        return Some(BaseFile {
            path: entry.path.clone(),
            blob: entry.blob.clone(),
        });
    }
    match link_target(repo, objects, commit, entry) {
        Ok(Some(target)) if !target.is_symlink => Some(BaseFile {
            path: target.path,
            blob: target.blob,
        }),
        Ok(_) => None,
        Err(error) => {
            tracing::debug!(%error, path = entry.path, "cannot follow a link to conventions");
            None
        }
    }
}

fn link_target(
    repo: &Repo,
    objects: &Objects,
    commit: &str,
    link: &TreeEntry,
) -> Result<Option<TreeEntry>, GitError> {
    let Some(bytes) = objects.blob(&link.blob, MAX_LINK_LENGTH)? else {
        return Ok(None);
    };
    let Ok(target) = String::from_utf8(bytes) else {
        return Ok(None);
    };

    let path = Path::new(&link.path).with_file_name(target);
    match path.to_str() {
        Some(text) if path.is_relative() => Ok(repo.tree(commit, &[text])?.pop()),
        _ => Ok(None),
    }
}

fn convention_items(change: &Change, candidate: &Candidate, text: &str) -> Vec<ContextItem> {
    let Candidate { path, folder, rank } = candidate;
    let mut topic = format!("{path}:");
    let mut hunks = None;
    if !folder.is_empty() {
        let is_in_folder = |path: &String| path.starts_with(folder);
        let files = change.reviewable_files().filter(|file| {
            is_in_folder(&file.path) || file.old_path.as_ref().is_some_and(is_in_folder)
        });
        topic = format!("{path}, for the files under {folder}:");
        hunks = Some(files.flat_map(|file| hunk_ids(file)).collect());
    }

    let is_for_agents = *rank != CONFIGURED_RANK && AGENT_FILE_NAMES.contains(&last_part(path));
    let parts = if is_for_agents {
        excerpts(text)
    } else {
        vec![Excerpt::whole(text)]
    };
    let mut items = Vec::new();
    for Excerpt { text, is_rules } in parts {
        let item = if is_rules {
            ContextItem::new(Layer::Rules, &topic, text, *rank)
        } else {
            let rank = DESCRIPTION_RANK - count_changed_names(change, &text);
            ContextItem::background(Layer::Rules, &topic, text, rank)
        };
        items.push(ContextItem {
            is_convention: true,
            hunks: hunks.clone(),
            ..item
        });
    }
    items
}

/// Counts the names in backticks in `text` that are in a changed path or a hunk.
fn count_changed_names(change: &Change, text: &str) -> usize {
    let is_changed = |name: &&str| {
        change.reviewable_files().any(|file| {
            file.path.contains(name) || file.hunks.iter().any(|hunk| hunk.body.contains(name))
        })
    };
    let names = text.split('`').skip(1).step_by(2);
    let names = names.map(|name| name.trim_end_matches("()"));
    let names = names.filter(|name| name.len() > 3).take(MAX_COUNTED_NAMES);
    names.filter(is_changed).count()
}

fn owner_items(change: &Change, owners: &Owners) -> Vec<ContextItem> {
    let mut items = Vec::new();
    for file in change.reviewable_files() {
        let names = owners.of(&file.path);
        if !names.is_empty() {
            let text = format!("{}: {}", file.path, without_addresses(&names.join(" ")));
            items.push(
                ContextItem::background(Layer::Rules, "Owners:", text, OWNERS_RANK)
                    .for_hunks(hunk_ids(file)),
            );
        }
    }
    items
}
