//! The files that voters are not asked to read.

use std::collections::{BTreeMap, HashSet};

use super::ChangeError;
use super::exclude_patterns::{ExcludePatterns, PatternMatch};
use crate::config::{PathPattern, RepositorySettings};
use crate::git::Repo;
use crate::model::{Change, ChangeInfo, FileDiff, FileStatus};

const LOCK_FILES: [&str; 18] = [
    "Cargo.lock",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "yarn.lock",
    "pnpm-lock.yaml",
    "bun.lock",
    "bun.lockb",
    "deno.lock",
    "poetry.lock",
    "uv.lock",
    "pdm.lock",
    "Pipfile.lock",
    "go.sum",
    "Gemfile.lock",
    "composer.lock",
    "flake.lock",
    "gradle.lockfile",
    "packages.lock.json",
];
/// SVG is text and can hold scripts, so it is reviewed.
const IMAGES: [&str; 9] = [
    "png", "jpg", "jpeg", "gif", "webp", "avif", "ico", "bmp", "tiff",
];
const FONTS: [&str; 5] = ["woff", "woff2", "ttf", "otf", "eot"];

fn is_lock_file(path: &str) -> bool {
    LOCK_FILES.contains(&path.rsplit('/').next().unwrap_or_default())
}

pub fn is_image_or_font(path: &str) -> bool {
    let extension = path
        .rsplit_once('.')
        .map(|(_, extension)| extension.to_lowercase());
    extension.is_some_and(|extension| {
        IMAGES.contains(&extension.as_str()) || FONTS.contains(&extension.as_str())
    })
}

/// The patterns of the base, and then the user's, who so has the last word.
pub fn patterns(
    info: &ChangeInfo,
    repo: Option<&Repo>,
    own: &[PathPattern],
) -> Result<Vec<String>, ChangeError> {
    let mut patterns = Vec::new();
    if let Some((repo, base)) = repo.zip(info.judge()) {
        patterns = RepositorySettings::at(repo, base)?.exclude;
    }
    Ok(patterns
        .iter()
        .chain(own)
        .map(|pattern| pattern.text.clone())
        .collect())
}

/// An excluded file that has both a new mode and new lines is listed twice, so that reviewers can
/// get the mode alone.
pub fn split_off_mode(mut file: FileDiff, patterns: &ExcludePatterns) -> Vec<FileDiff> {
    let has_both = changes_kind(&file)
        && !file.is_symlink()
        && file.has_line_changes()
        && file.unreadable.is_none();
    if !has_both || !patterns.excludes(&file.path) || !patterns.excludes(file.former_path()) {
        return vec![file];
    }
    let mode = FileDiff {
        old_path: file.old_path.clone(),
        old_blob: file.old_blob.clone(),
        mode: file.mode.take(),
        ..FileDiff::bare(file.path.clone(), file.status, None)
    };
    vec![mode, file]
}

/// Each excluded path with its reason. Only the user and the base of the change have a say.
pub fn excluded(
    change: &Change,
    repo: Option<&Repo>,
) -> Result<BTreeMap<String, String>, ChangeError> {
    let paths: Vec<&str> = change
        .files
        .iter()
        .flat_map(|file| [Some(file.path.as_str()), file.old_path.as_deref()])
        .flatten()
        .collect();
    let mut generated = HashSet::new();
    if let Some((repo, base)) = repo.zip(change.info.judge()) {
        generated.extend(repo.generated(base, &paths)?);
    }
    let patterns = ExcludePatterns::new(&change.info.exclude);
    let reason = |file: &FileDiff, path: &str| {
        let name = path.rsplit('/').next().unwrap_or_default();
        // Text under the name of an image is still text that a program may run.
        let extension = if file.has_line_changes() {
            None
        } else {
            name.rsplit_once('.').map(|(_, it)| it.to_lowercase())
        };
        match (extension.as_deref(), patterns.find(path)) {
            (Some(extension), _) if IMAGES.contains(&extension) => Some("image".into()),
            (Some(extension), _) if FONTS.contains(&extension) => Some("font".into()),
            (_, PatternMatch::Included) => None,
            _ if is_lock_file(name) => Some("lock file".into()),
            (_, PatternMatch::Excluded(pattern)) => Some(format!("matches {pattern}")),
            _ if generated.contains(path) => Some("generated".into()),
            _ => None,
        }
    };
    let mut excluded = BTreeMap::new();
    let mut reviewed = HashSet::new();
    for file in change
        .files
        .iter()
        .filter(|file| !file.is_link_or_mode_alone())
    {
        // Code does not escape review by being moved into or out of what is excluded.
        let was_excluded = reason(file, file.former_path()).is_some();
        match reason(file, &file.path) {
            Some(why) if was_excluded && !changes_kind(file) => {
                excluded.insert(file.path.clone(), why);
            }
            _ => {
                reviewed.insert(&file.path);
            }
        }
    }
    // A path is listed twice if two mails of a series change it.
    excluded.retain(|path, _| !reviewed.contains(path));
    Ok(excluded)
}

/// An exclusion speaks of what a file holds. It does not cover a symlink or a change of mode under
/// that name.
fn changes_kind(file: &FileDiff) -> bool {
    file.is_symlink() || file.mode.is_some() && file.status != FileStatus::Added
}
