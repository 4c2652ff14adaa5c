//! Decides which changed files voters are not asked to read: lock files, images, fonts, generated
//! files, vendored and minified code, notebooks in which no cell has changed, and whatever the
//! `exclude` setting matches.
//!
//! The settings and attributes are read from the base, so a change cannot exclude itself.

mod minified;
pub mod patterns;

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};

use self::minified::is_minified;
use self::patterns::{ExcludePatterns, PatternMatch};
use super::error::ChangeError;
use super::text::versions::ChangedFileReader;
use crate::config::{PathPattern, RepositorySettings};
use crate::git::Repo;
use crate::model::{Change, ChangeInfo, FileDiff, FileStatus, Unreadable};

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

/// Why voters do not get a file.
pub struct Exclusion {
    pub reason: String,
    /// Whether the file is code that is left out only for its cost.
    pub is_unread: bool,
}

impl Exclusion {
    fn named(reason: &str) -> Self {
        Self {
            reason: reason.into(),
            is_unread: false,
        }
    }

    fn unread(reason: &str) -> Self {
        Self {
            is_unread: true,
            ..Self::named(reason)
        }
    }
}

/// Each excluded path with its reason. A change can keep a file from the voters only by minifying
/// it, which costs it the approval. All else is up to the user and the base.
pub fn excluded_paths(
    change: &Change,
    repo: Option<&Repo>,
) -> Result<BTreeMap<String, Exclusion>, ChangeError> {
    let paths: Vec<&str> = change
        .files
        .iter()
        .flat_map(|file| [Some(file.path.as_str()), file.old_path.as_deref()])
        .flatten()
        .collect();
    let mut generated = HashSet::new();
    let mut vendored = HashSet::new();
    if let Some((repo, base)) = repo.zip(change.info.settings_commit()) {
        generated.extend(repo.generated(base, &paths)?);
        vendored.extend(repo.vendored(base, &paths)?);
    }
    let patterns = ExcludePatterns::new(&change.info.exclude_patterns);
    let texts = LazyCell::new(|| ChangedFileReader::open(&change.info));
    let reason = |file: &FileDiff, path: &str| {
        let name = path.rsplit('/').next().unwrap_or_default();
        // Text under the name of an image is still text that a program may run.
        if !file.has_line_changes()
            && let Some(kind) = media_kind(name)
        {
            return Some(Exclusion::named(kind));
        }
        if let Some(notebook) = &file.notebook
            && file.hunks.is_empty()
        {
            return Some(Exclusion::named(if notebook.has_new_outputs {
                "notebook outputs"
            } else {
                "no cell changed"
            }));
        }
        // What no reviewer could read if it were asked, such as a binary, stays a hole.
        let is_text = matches!(file.unreadable, None | Some(Unreadable::TooLarge));
        match patterns.find(path) {
            PatternMatch::Included => None,
            _ if LOCK_FILES.contains(&name) => Some(Exclusion::named("lock file")),
            PatternMatch::Excluded(text) => Some(Exclusion::named(&format!("matches {text}"))),
            _ if is_text && vendored.contains(path) => Some(Exclusion::unread("vendored")),
            _ if generated.contains(path) => Some(Exclusion::named("generated")),
            _ if is_text && is_minified(file, |side| texts.read(file, side)) => {
                Some(Exclusion::unread("minified"))
            }
            PatternMatch::None => None,
        }
    };
    let mut excluded = BTreeMap::new();
    let mut reviewed = HashSet::new();
    for file in &change.files {
        if file.is_symlink_or_mode_only() {
            continue;
        }
        let mut exclusion = reason(file, &file.path);
        // Code does not escape review by being moved into or out of what is excluded.
        if let Some(old_path) = &file.old_path {
            match reason(file, old_path) {
                None => exclusion = None,
                Some(before) if before.is_unread && exclusion.is_some() => exclusion = Some(before),
                Some(_) => {}
            }
        }
        match exclusion {
            Some(exclusion) if !is_link_or_new_mode(file) => {
                excluded.insert(file.path.clone(), exclusion);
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
