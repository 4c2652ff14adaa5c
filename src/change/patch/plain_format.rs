//! Parses what `diff -u` and `diff -ru` write.

use std::path::{Path, PathBuf};

use diffy::patch_set::{FileOperation, FilePatch, ParseOptions, PatchSet};

use super::convert::{to_file_diff, without_prefix};
use crate::change::error::ChangeError;
use crate::model::{FileDiff, FileStatus, Unreadable, one_line};

pub fn parse(text: &str) -> Result<Vec<FileDiff>, ChangeError> {
    check_commands(text)?;
    let mut files = Vec::new();
    let mut prefix_folders = 1;
    if text.lines().any(|line| line.starts_with("+++ ")) {
        let patches = PatchSet::parse_bytes(text.as_bytes(), ParseOptions::unidiff())
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| ChangeError::BrokenPatch(error.to_string()))?;
        prefix_folders = patches.iter().map(prefix_folders_of).min().unwrap_or(0);
        for patch in &patches {
            files.push(to_file_diff(patch, prefix_folders)?);
        }
        check_complete(text, &files)?;
        detect_added_and_deleted(text, &mut files);
    }
    files.extend(files_only_mentioned(text, prefix_folders)?);
    Ok(files)
}

/// Fails if one of the `diff` commands that the text echoes has written another format.
fn check_commands(text: &str) -> Result<(), ChangeError> {
    let next_lines = text.lines().skip(1).chain([""]);
    for (line, next) in text.lines().zip(next_lines) {
        if line.starts_with("diff -") && !next.starts_with("--- ") {
            return Err(ChangeError::BrokenPatch(format!(
                "no unified diff follows `{}`",
                one_line(line, 200)
            )));
        }
    }
    Ok(())
}

/// Fails if a file has no hunks, or if `text` has added lines that `files` lack.
fn check_complete(text: &str, files: &[FileDiff]) -> Result<(), ChangeError> {
    if let Some(file) = files.iter().find(|file| file.hunks.is_empty()) {
        return Err(ChangeError::BrokenPatch(format!(
            "the hunks of {} are missing",
            file.path
        )));
    }
    // Each file after the first has a header that starts with a plus too.
    let pluses = text
        .lines()
        .skip_while(|line| !line.starts_with("@@"))
        .filter(|line| line.starts_with('+'));
    if pluses.count() >= files.iter().map(|file| file.added as usize + 1).sum() {
        return Err(ChangeError::BrokenPatch(
            "it has more added lines than its `@@` headers say".into(),
        ));
    }
    Ok(())
}

/// Marks added and deleted files. `diff -N` shows a missing file as an empty one dated at the
/// epoch.
fn detect_added_and_deleted(text: &str, files: &mut [FileDiff]) {
    if !text.contains("\t1970-01-01") && !text.contains("\t1969-12-31") {
        return;
    }
    for file in files {
        if file.status == FileStatus::Modified
            && let [hunk] = &file.hunks[..]
        {
            if hunk.old_start == 0 && hunk.old_lines == 0 {
                file.status = FileStatus::Added;
            } else if hunk.new_start == 0 && hunk.new_lines == 0 {
                file.status = FileStatus::Deleted;
            }
        }
    }
}

/// Returns the files that `diff -r` mentions without a diff, as in "Only in …". They must show as
/// unreviewed, so a remark that is not understood is an error.
fn files_only_mentioned(text: &str, prefix_folders: usize) -> Result<Vec<FileDiff>, ChangeError> {
    let folders = compared_folders(text);
    let mut files = Vec::new();
    for line in text.lines() {
        if line.starts_with(['+', '-', ' ', '@', '\\']) || line.starts_with("diff ") {
            continue;
        }
        if let Some((path, reason)) = parse_remark(line) {
            let path = without_prefix(&path, prefix_folders).to_owned();
            files.push(FileDiff::without_hunks(
                path,
                FileStatus::Modified,
                Some(reason),
            ));
        } else if mentions_file(line, &folders) && !line.ends_with(" are identical") {
            let reason = format!(
                "it names a file without showing its changes: `{}`",
                one_line(line, 200)
            );
            return Err(ChangeError::BrokenPatch(reason));
        }
    }
    Ok(files)
}

/// The file that one of the two usual remarks is about, and why it cannot be read.
fn parse_remark(line: &str) -> Option<(String, Unreadable)> {
    if let Some(rest) = line.strip_prefix("Binary files ") {
        let path = rest.strip_suffix(" differ")?.rsplit(" and ").next()?;
        return Some((path.to_owned(), Unreadable::Binary));
    }
    let folder_and_name = line.strip_prefix("Only in ")?;
    Some((
        folder_and_name.replacen(": ", "/", 1),
        Unreadable::Inaccessible,
    ))
}

/// Whether `line` has a path below one of `folders`, or such a folder followed by a colon. The
/// folder's name alone is not enough, since it may be an ordinary word in a mail.
fn mentions_file(line: &str, folders: &[PathBuf]) -> bool {
    let mut words = line.split(|c: char| c.is_whitespace() || ":'\"«»„“‘’".contains(c));
    words.any(|word| {
        (word.contains('/') || line.contains(&format!("{word}: ")))
            && folders
                .iter()
                .any(|folder| Path::new(word).starts_with(folder))
    })
}

/// Returns the number of leading path components, such as `a/` and `b/`, that only distinguish the
/// two sides.
fn prefix_folders_of(patch: &FilePatch<'_, [u8]>) -> usize {
    match patch.operation() {
        FileOperation::Modify { original, modified } => {
            let old: Vec<_> = original.split(|byte| *byte == b'/').collect();
            let new: Vec<_> = modified.split(|byte| *byte == b'/').collect();
            let pairs = old.iter().rev().zip(new.iter().rev());
            let shared_parts = pairs.take_while(|(old, new)| old == new).count();
            match shared_parts {
                0 => usize::from(old.len().min(new.len()) > 1 && old[0] != new[0]),
                shared if shared == old.len() => 0,
                shared => new.len() - shared,
            }
        }
        FileOperation::Create(path) | FileOperation::Delete(path) => {
            usize::from(path.starts_with(b"a/") || path.starts_with(b"b/"))
        }
        _ => 1,
    }
}

/// The two folders that `diff -r` has compared. Its remarks name them, whatever their language.
fn compared_folders(text: &str) -> Vec<PathBuf> {
    let Some(command) = text.lines().find(|line| line.starts_with("diff -")) else {
        return Vec::new();
    };
    let mut last_words = command.rsplit(' ').map(PathBuf::from);
    let Some((mut new, mut old)) = last_words.next().zip(last_words.next()) else {
        return Vec::new();
    };
    // The command names a file in each folder. What is left without their common ending is the
    // folders.
    let mut has_common_ending = false;
    while old.file_name().is_some() && old.file_name() == new.file_name() {
        has_common_ending = old.pop() & new.pop();
    }
    if !has_common_ending {
        return Vec::new();
    }
    [old, new]
        .into_iter()
        .filter(|folder| folder.file_name().is_some())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(old: &str, new: &str) -> String {
        format!("diff -ru {old} {new}\n--- {old}\n+++ {new}\n@@ -1 +1 @@\n-a\n+b\n")
    }

    #[test]
    fn the_folders_that_were_compared_are_no_part_of_a_path() {
        for (old, new) in [
            ("a/s/x", "b/s/x"),
            ("./old/s/x", "./new/s/x"),
            ("/t/1/s/x", "/t/2/s/x"),
            ("s/x.orig", "s/x"),
            ("s/x", "s/x"),
        ] {
            assert_eq!(parse(&between(old, new)).unwrap()[0].path, "s/x", "{old}");
        }
    }

    #[test]
    fn a_file_that_is_only_remarked_on_does_not_vanish() {
        for remark in [
            "Binärdateien old/y und new/y sind verschieden.",
            "Nur in new: y.",
            "Symbolic links old/y and new/y differ",
        ] {
            let error = parse(&format!("{remark}\n{}", between("old/x", "new/x"))).unwrap_err();
            assert!(error.to_string().contains(remark), "{error}");
        }
        assert_eq!(
            parse(&format!("Mend the parser\n{}", between("old/x", "new/x")))
                .unwrap()
                .len(),
            1
        );
    }
}
