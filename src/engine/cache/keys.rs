//! The cache key of each hunk. Stores hold these keys, so what is hashed must not change.

use std::collections::{HashMap, HashSet};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::dependencies::Dependencies;
use crate::model::{Change, Context, FileDiff, FileStatus, Hunk, HunkId};
use crate::redact::PLACEHOLDER;
use crate::syntax::is_test_path;

/// The part of each hunk's key that is the same for all reviewers.
pub struct HunkKeys(HashMap<HunkId, Sha256>);

impl HunkKeys {
    pub fn new(change: &Change, context: &Context, dependencies: &Dependencies) -> Self {
        // Each convention, with the hunks that it applies to unless it applies to all.
        let mut conventions = Vec::new();
        for item in context.items.iter().filter(|item| item.is_convention) {
            let hunks = item.hunks.as_ref().map(HashSet::<_>::from_iter);
            conventions.push((hunks, Sha256::digest(&item.text)));
        }

        let mut by_content = HashMap::<_, Vec<(HunkId, Sha256)>>::new();
        for file in change.reviewable_files() {
            for hunk in &file.hunks {
                let mut hasher = hash_content(file, hunk);
                match dependencies.edited_definitions(hunk.id) {
                    Some(names) => hasher.update(json!(names).to_string()),
                    // The number in a cell's heading changes whenever a cell is added above it.
                    None if file.cell_of(hunk).is_some() => {}
                    // The heading is a last resort. It is git's guess, and a rebase can change it.
                    None => hasher.update(&hunk.heading),
                }
                let content = hasher.clone().finalize();

                for (hunks, digest) in &conventions {
                    if hunks.as_ref().is_none_or(|hunks| hunks.contains(&hunk.id)) {
                        hasher.update(digest);
                    }
                }
                hasher.update(dependencies.hash_of(&[hunk.id]).unwrap_or_default());
                by_content
                    .entry(content)
                    .or_default()
                    .push((hunk.id, hasher));
            }
        }

        // Identical hunks cannot be told apart, so adding or removing one changes the keys of all.
        let mut keys = HashMap::new();
        for equal_hunks in by_content.into_values() {
            let count = equal_hunks.len();
            for (position, (id, hasher)) in equal_hunks.into_iter().enumerate() {
                keys.insert(id, hasher.chain_update(format!("{position} of {count}")));
            }
        }
        Self(keys)
    }

    /// The key of a hunk for the reviewer with this identity. `None` if no model gets the hunk.
    pub fn key(&self, identity: &str, hunk: HunkId) -> Option<String> {
        let hasher = self.0.get(&hunk)?.clone();
        Some(format!("{:x}", hasher.chain_update(identity).finalize()))
    }
}

fn hash_content(file: &FileDiff, hunk: &Hunk) -> Sha256 {
    // Identify a file by its path in the base, which a rename does not change. A new file has no
    // such path.
    let base_name = match file.status {
        FileStatus::Added => None,
        _ => Some(file.base_path()),
    };
    // Only the hunk's id depends on a secret that was redacted.
    let redacted_content = if hunk.body.contains(PLACEHOLDER) {
        Some(hunk.id)
    } else {
        None
    };
    // Tools act on what is in a folder such as `.github`, so a move into one gives a new file
    // another meaning.
    let folder = file.path.rsplit_once('/').map(|(folder, _)| folder);
    let tool_folder = folder.filter(|folder| is_hidden(folder));

    let about_file = json!([
        base_name,
        extension(&file.path),
        tool_folder,
        is_test_path(&file.path),
        file.mode,
        redacted_content,
        file.encoding_of(&hunk.body)
    ]);
    let mut hasher = Sha256::new_with_prefix(about_file.to_string());
    // The same lines are harmless in a cell of text, and run in a cell of code.
    if let Some(cell) = file.cell_of(hunk) {
        hasher.update(format!("{} {}\n", cell.kind, cell.language));
    }
    hasher.chain_update(&*hunk.body)
}

/// Returns the file's extension, or its whole name if it has none.
fn extension(path: &str) -> &str {
    path.rsplit(['.', '/']).next().unwrap_or_default()
}

fn is_hidden(folder: &str) -> bool {
    folder.split('/').any(|name| name.starts_with('.'))
}
