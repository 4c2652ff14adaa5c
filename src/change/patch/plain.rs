//! Reads what `diff -u` and `diff -ru` write.

use std::path::{Path, PathBuf};

use diffy::patch_set::{FileOperation, FilePatch, ParseOptions, PatchSet};

use super::{convert, without_prefix};
use crate::change::ChangeError;
use crate::model::{FileDiff, FileStatus, Hunk, Unreadable, one_line};

pub fn read(text: &str) -> Result<Vec<FileDiff>, ChangeError> {
    let mut pairs = text.lines().zip(text.lines().skip(1).chain([""]));
    if let Some((command, _)) =
        pairs.find(|(line, next)| line.starts_with("diff -") && !next.starts_with("--- "))
    {
        return Err(ChangeError::BrokenPatch(format!(
            "no unified diff follows `{}`",
            one_line(command, 200)
        )));
    }
    let (mut files, mut prefix) = (Vec::new(), 1);
    if text.lines().any(|line| line.starts_with("+++ ")) {
        let patches = PatchSet::parse_bytes(text.as_bytes(), ParseOptions::unidiff())
            .collect::<Result<Vec<_>, _>>();
        let patches = patches.map_err(|error| ChangeError::BrokenPatch(error.to_string()))?;
        prefix = patches.iter().map(prefix_of).min().unwrap_or(0);
        files = patches
            .iter()
            .map(|patch| convert(patch, prefix))
            .collect::<Result<_, _>>()?;
        if let Some(file) = files.iter().find(|file: &&FileDiff| file.hunks.is_empty()) {
            return Err(ChangeError::BrokenPatch(format!(
                "the hunks of {} are missing",
                file.path
            )));
        }
        // With -N, a file that is not there reads as an empty one.
        let has_absent = text.contains("\t1970-01-01") || text.contains("\t1969-12-31");
        for file in files
            .iter_mut()
            .filter(|file| has_absent && file.status == FileStatus::Modified)
        {
            match &file.hunks[..] {
                [
                    Hunk {
                        old_start: 0,
                        old_lines: 0,
                        ..
                    },
                ] => file.status = FileStatus::Added,
                [
                    Hunk {
                        new_start: 0,
                        new_lines: 0,
                        ..
                    },
                ] => file.status = FileStatus::Deleted,
                _ => {}
            }
        }
        // Each file after the first has a header that starts with a plus too.
        let pluses = text
            .lines()
            .skip_while(|line| !line.starts_with("@@"))
            .filter(|line| line.starts_with('+'));
        if pluses.count() >= files.iter().map(|file| file.added as usize + 1).sum() {
            return Err(ChangeError::BrokenPatch(
                "it adds more lines than its hunks count".into(),
            ));
        }
    }
    // `diff -r` only mentions these, and they must still show as unread.
    let roots = roots(text);
    for line in text
        .lines()
        .filter(|line| !line.starts_with(['+', '-', ' ', '@', '\\']) && !line.starts_with("diff "))
    {
        let binary = line
            .strip_prefix("Binary files ")
            .and_then(|rest| rest.strip_suffix(" differ")?.rsplit(" and ").next());
        let alone = line
            .strip_prefix("Only in ")
            .map(|rest| rest.replacen(": ", "/", 1));
        let unread = binary
            .map(|path| (path.to_owned(), Unreadable::Binary))
            .or(alone.zip(Some(Unreadable::Inaccessible)));
        let mut words = line.split(|c: char| c.is_whitespace() || ":'\"«»„“‘’".contains(c));
        // Such a remark names a path below a root, or a root and then a colon. A mail's prose may
        // have a root as a word.
        let is_within = |word: &str| {
            (word.contains('/') || line.contains(&format!("{word}: ")))
                && roots.iter().any(|root| Path::new(word).starts_with(root))
        };
        match unread {
            Some((path, why)) => files.push(FileDiff::bare(
                without_prefix(&path, prefix).into(),
                FileStatus::Modified,
                Some(why),
            )),
            None if words.any(is_within) && !line.ends_with(" are identical") => {
                let why = format!("it leaves out a file: `{}`", one_line(line, 200));
                return Err(ChangeError::BrokenPatch(why));
            }
            None => {}
        }
    }
    Ok(files)
}

/// How many leading folders only tell the two sides apart.
fn prefix_of(patch: &FilePatch<'_, [u8]>) -> usize {
    match patch.operation() {
        FileOperation::Modify { original, modified } => {
            let [old, new] = [original, modified]
                .map(|path| path.split(|byte| *byte == b'/').collect::<Vec<_>>());
            match old
                .iter()
                .rev()
                .zip(new.iter().rev())
                .take_while(|(old, new)| old == new)
                .count()
            {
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
fn roots(text: &str) -> Vec<PathBuf> {
    let mut words = text
        .lines()
        .find(|line| line.starts_with("diff -"))
        .unwrap_or_default()
        .rsplit(' ')
        .map(PathBuf::from);
    let (mut new, mut old) = words.next().zip(words.next()).unwrap_or_default();
    let mut is_pair = false;
    while old.file_name().is_some() && old.file_name() == new.file_name() {
        is_pair = old.pop() & new.pop();
    }
    [old, new]
        .into_iter()
        .filter(|root| is_pair && root.file_name().is_some())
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
            assert_eq!(read(&between(old, new)).unwrap()[0].path, "s/x", "{old}");
        }
    }

    #[test]
    fn a_file_that_is_only_remarked_on_does_not_vanish() {
        for remark in [
            "Binärdateien old/y und new/y sind verschieden.",
            "Nur in new: y.",
            "Symbolic links old/y and new/y differ",
        ] {
            let error = read(&format!("{remark}\n{}", between("old/x", "new/x"))).unwrap_err();
            assert!(error.to_string().contains(remark), "{error}");
        }
        assert_eq!(
            read(&format!("Mend the parser\n{}", between("old/x", "new/x")))
                .unwrap()
                .len(),
            1
        );
    }
}
