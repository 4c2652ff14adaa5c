//! Takes edits from a copy to real repositories.

mod applying;
mod reading;
mod real_bytes;
mod showing;

use std::path::PathBuf;
use std::process::Command;

use super::*;
use crate::change::{Selection, Target, load};
use crate::config::ReviewSettings;
use crate::model::{Change, FileEdit, Patch, UserError};
use crate::redact::{HashKey, Redactor};

/// Twenty numbered lines.
fn numbers() -> String {
    (1..=20).map(|number| format!("line {number}\n")).collect()
}

fn edit(path: &str, old: Option<&str>, new: Option<&str>) -> FileEdit {
    FileEdit {
        path: path.into(),
        old: old.map(Into::into),
        new: new.map(Into::into),
    }
}

/// A repository with committed files and one uncommitted change, and an agent's copy of it.
struct Scene {
    folder: tempfile::TempDir,
    change: Change,
    redactor: Redactor,
    copy: FixerCopy,
    patches: AppliedPatches,
}

impl Scene {
    fn new(files: &[(&str, &str)]) -> Self {
        let files: Vec<_> = files
            .iter()
            .map(|(path, text)| (*path, text.as_bytes()))
            .collect();
        Self::with_bytes(&files, Target::Uncommitted)
    }

    fn with_bytes(files: &[(&str, &[u8])], target: Target) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("repo");
        for (path, bytes) in files {
            write(root.join(path), bytes);
        }
        git(&root, &["init", "-q", "--template=", "-b", "main"]);
        git(&root, &["add", "."]);
        git(&root, &["commit", "-qm", "Start"]);
        write(root.join("changed.txt"), "new\n");
        let selection = Selection {
            cwd: root,
            target,
            ..Selection::default()
        };
        let change = load(&selection, &ReviewSettings::default(), &mut |_| {}).unwrap();
        let redactor = Redactor::new(&change.files, []);
        let change = redactor.change(&change).unwrap().into_inner();
        let copy = folder.path().join("copy");
        Self {
            copy: FixerCopy::create(&change, &redactor, &copy, &Patch::default()).unwrap(),
            patches: AppliedPatches::new(folder.path().join("patches"), HashKey::random()),
            folder,
            change,
            redactor,
        }
    }

    fn real(&self, path: &str) -> PathBuf {
        self.folder.path().join("repo").join(path)
    }

    fn copied(&self, path: &str) -> PathBuf {
        self.folder.path().join("copy").join(path)
    }

    fn text(&self, path: &str) -> String {
        std::fs::read_to_string(self.real(path)).unwrap()
    }

    fn agent_replaces(&self, path: &str, from: &str, to: &str) {
        replace(self.copied(path), from, to);
    }

    fn user_replaces(&self, path: &str, from: &str, to: &str) {
        replace(self.real(path), from, to);
    }

    fn read(&self) -> Result<CopyEdits, UserError> {
        self.copy.read_patch(&self.change, &self.redactor)
    }

    /// The patch as it comes back from the store.
    fn patch(&self) -> Patch {
        let patch = self.read().unwrap().patch;
        self.redactor.value(patch).unwrap().into_inner()
    }

    fn apply(&self, patch: &Patch) -> Result<Vec<String>, UserError> {
        self.patches.apply(&self.change, &self.redactor, patch)
    }

    fn undo(&self) -> Result<Vec<String>, UserError> {
        self.patches.undo(&self.change.info)
    }

    fn git(&self, args: &[&str]) -> String {
        git(&self.real(""), args)
    }
}

fn git(root: &std::path::Path, args: &[&str]) -> String {
    let output = Command::new("git")
        .current_dir(root)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .args(["-c", "user.name=Dev", "-c", "user.email=dev@example.test"])
        .args(args)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn write(path: PathBuf, content: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

fn replace(path: PathBuf, from: &str, to: &str) {
    let text = std::fs::read_to_string(&path).unwrap();
    assert!(text.contains(from), "{text}");
    write(path, text.replacen(from, to, 1));
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, UserError>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.cause.contains(words), "{error}");
}
