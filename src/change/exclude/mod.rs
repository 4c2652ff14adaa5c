//! Decides which changed files voters are not asked to read: lock files, images, fonts, generated
//! files, and whatever the `exclude` setting matches.
//!
//! The settings and attributes are read from the base, so a change cannot exclude itself.

pub mod patterns;

use std::collections::{BTreeMap, HashSet};

use self::patterns::{ExcludePatterns, PatternMatch};
use super::error::ChangeError;
use crate::config::{PathPattern, RepositorySettings};
use crate::git::Repo;
use crate::model::{Change, ChangeInfo, FileDiff, FileStatus};

pub const LOCK_FILES: [&str; 18] = [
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
/// The extensions of images. SVG is left out because it is text and can contain scripts.
const IMAGES: [&str; 9] = [
    "png", "jpg", "jpeg", "gif", "webp", "avif", "ico", "bmp", "tiff",
];
const FONTS: [&str; 5] = ["woff", "woff2", "ttf", "otf", "eot"];

pub fn is_image_or_font(path: &str) -> bool {
    media_kind(path).is_some()
}

/// "image" or "font", if the extension of `path` says that it is one.
fn media_kind(path: &str) -> Option<&'static str> {
    let (_, extension) = path.rsplit_once('.')?;
    let extension = extension.to_lowercase();
    if IMAGES.contains(&extension.as_str()) {
        Some("image")
    } else if FONTS.contains(&extension.as_str()) {
        Some("font")
    } else {
        None
    }
}

/// The `exclude` patterns of the base, followed by the user's, which therefore take precedence.
pub fn configured_patterns(
    info: &ChangeInfo,
    repo: Option<&Repo>,
    user_patterns: &[PathPattern],
) -> Result<Vec<String>, ChangeError> {
    let mut base_patterns = Vec::new();
    if let Some((repo, base)) = repo.zip(info.settings_commit()) {
        base_patterns = RepositorySettings::load(repo, base)?.exclude;
    }
    let patterns = base_patterns.iter().chain(user_patterns);
    Ok(patterns.map(|pattern| pattern.text.clone()).collect())
}

/// Splits an excluded file that has both a new mode and new lines into two entries, so that the
/// mode change can still be reviewed. Any other file is returned as it is.
pub fn split_off_mode(mut file: FileDiff, patterns: &ExcludePatterns) -> Vec<FileDiff> {
    let has_both = is_link_or_new_mode(&file)
        && !file.is_symlink()
        && file.has_line_changes()
        && file.unreadable.is_none();
    if !has_both || !patterns.excludes(&file.path) || !patterns.excludes(file.base_path()) {
        return vec![file];
    }
    let mode = FileDiff {
        old_path: file.old_path.clone(),
        old_blob: file.old_blob.clone(),
        mode: file.mode.take(),
        ..FileDiff::without_hunks(file.path.clone(), file.status, None)
    };
    vec![mode, file]
}

/// Each excluded path with its reason. Only the user and the base of the change decide this.
pub fn excluded_paths(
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
    if let Some((repo, base)) = repo.zip(change.info.settings_commit()) {
        generated.extend(repo.generated(base, &paths)?);
    }
    let patterns = ExcludePatterns::new(&change.info.exclude_patterns);
    let reason = |file: &FileDiff, path: &str| {
        let name = path.rsplit('/').next().unwrap_or_default();
        // Text under the name of an image is still text that a program may run.
        if !file.has_line_changes()
            && let Some(kind) = media_kind(name)
        {
            return Some(kind.to_owned());
        }
        match patterns.find(path) {
            PatternMatch::Included => None,
            _ if LOCK_FILES.contains(&name) => Some("lock file".into()),
            PatternMatch::Excluded(pattern) => Some(format!("matches {pattern}")),
            PatternMatch::None if generated.contains(path) => Some("generated".into()),
            PatternMatch::None => None,
        }
    };
    let mut excluded = BTreeMap::new();
    let mut reviewed = HashSet::new();
    for file in &change.files {
        if file.is_symlink_or_mode_only() {
            continue;
        }
        // Code does not escape review by being moved into or out of what is excluded.
        let was_excluded = reason(file, file.base_path()).is_some();
        match reason(file, &file.path) {
            Some(why) if was_excluded && !is_link_or_new_mode(file) => {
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

/// Whether `file` is a symlink or changes its mode. Exclusions only apply to content, so these are
/// still reviewed.
fn is_link_or_new_mode(file: &FileDiff) -> bool {
    file.is_symlink() || file.mode.is_some() && file.status != FileStatus::Added
}
