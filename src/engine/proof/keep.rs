//! Writes the files of a reproduction into the user's work tree, as the start of a regression test.
//!
//! A model has chosen their paths, and it has read a change that may be hostile. So only new files
//! are written, in plain folders of the work tree, and either all of them or none.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use crate::model::{FindingId, Reproduction, UserError, one_line};
use crate::redact::PLACEHOLDER;
use crate::review::Review;

const COPY_BY_HAND: &str = "nothing was written; copy the test from the report instead";

#[derive(Clone, Debug, PartialEq)]
pub struct KeptProof {
    /// From the root of the work tree, where `command` is run.
    pub paths: Vec<String>,
    pub command: Vec<String>,
}

/// Writes the files of the reproduction of the finding `id`.
pub fn keep(review: &Review, id: &FindingId) -> Result<KeptProof, UserError> {
    let finding = review.findings.get(id);
    let reproduction = match finding.and_then(|finding| finding.proof.as_ref()) {
        Some(proof) if proof.reproduction.can_run() => &proof.reproduction,
        _ => {
            return Err(UserError::new(
                "this finding has no test to keep",
                "have one written first",
            ));
        }
    };
    match &review.info.root {
        Some(root) if root.join(".git").exists() => write_files(root, reproduction)?,
        _ => {
            return Err(UserError::new(
                "this change is not in a work tree of yours",
                COPY_BY_HAND,
            ));
        }
    }
    Ok(KeptProof {
        paths: reproduction.files.keys().cloned().collect(),
        command: reproduction.command.clone(),
    })
}

fn write_files(root: &Path, reproduction: &Reproduction) -> Result<(), UserError> {
    let mut missing = Vec::new();
    for (path, text) in &reproduction.files {
        let refusal =
            |problem| UserError::new(format!("{} {problem}", one_line(path, 200)), COPY_BY_HAND);
        if path.contains(PLACEHOLDER) || text.contains(PLACEHOLDER) {
            return Err(refusal("holds a placeholder for a secret"));
        }
        if !is_there_already(root, Path::new(path), text).map_err(refusal)? {
            missing.push((root.join(path), text));
        }
    }

    let mut written: Vec<&PathBuf> = Vec::new();
    for (file, text) in &missing {
        if let Err(error) = write_new_file(file, text) {
            remove_files(&written);
            let what = format!("cannot write {}", file.display());
            return Err(UserError::system(what, error, COPY_BY_HAND));
        }
        written.push(file);
    }
    Ok(())
}

/// Whether the file has been kept before. An error says why it cannot be written.
fn is_there_already(root: &Path, path: &Path, text: &str) -> Result<bool, &'static str> {
    let mut current = root.to_owned();
    for component in path.components() {
        let name = match component {
            Component::Normal(name) => name,
            Component::CurDir => continue,
            _ => return Err("is outside the work tree"),
        };
        // Git, editors, shells and CI obey what is in hidden files and folders.
        if name.as_encoded_bytes().starts_with(b".") {
            return Err("is a hidden file, or in a hidden folder");
        }
        current.push(name);
        if current.is_symlink() {
            return Err("leads through a symbolic link");
        }
    }
    match fs::symlink_metadata(&current) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(_) => Err("cannot be created"),
        Ok(found) if found.is_file() && has_text(&current, text) => Ok(true),
        Ok(_) => Err("exists already, with other content"),
    }
}

fn has_text(file: &Path, text: &str) -> bool {
    fs::read(file).is_ok_and(|bytes| bytes == text.as_bytes())
}

fn write_new_file(path: &PathBuf, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let written = fs::File::create_new(path)?.write_all(text.as_bytes());
    if written.is_err() {
        remove_files(&[path]);
    }
    written
}

fn remove_files(files: &[&PathBuf]) {
    for file in files {
        if let Err(error) = fs::remove_file(file) {
            tracing::warn!(%error, "cannot remove a part of a test that could not be kept");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(root: &Path, files: &[(&str, &str)]) -> Result<(), UserError> {
        let mut reproduction = Reproduction::missing("ann".into());
        for (path, text) in files {
            reproduction.files.insert((*path).into(), (*text).into());
        }
        write_files(root, &reproduction)
    }

    #[test]
    fn keeping_twice_is_no_error() {
        let root = tempfile::tempdir().unwrap();
        for _ in 0..2 {
            write(root.path(), &[("tests/new.py", "check()\r\n")]).unwrap();
        }
        assert!(has_text(&root.path().join("tests/new.py"), "check()\r\n"));
    }

    #[test]
    fn one_file_that_cannot_be_kept_keeps_all_from_being_written() {
        let root = tempfile::tempdir().unwrap();
        let outside = tempfile::tempdir().unwrap();
        fs::write(root.path().join("mine.py"), "mine").unwrap();
        std::os::unix::fs::symlink(outside.path(), root.path().join("link")).unwrap();
        let absolute = outside.path().join("x.py");
        for file in [
            ("mine.py", "other"),
            ("link/x.py", ""),
            ("b/../../x.py", ""),
            (absolute.to_str().unwrap(), ""),
            ("b/.git/config", ""),
            ("key.py", PLACEHOLDER),
            ("a.py/inside.py", ""),
        ] {
            assert!(
                write(root.path(), &[("a.py", ""), file]).is_err(),
                "{file:?}"
            );
            assert!(!root.path().join("a.py").exists(), "{file:?}");
        }
        assert!(has_text(&root.path().join("mine.py"), "mine"));
        assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
    }
}
