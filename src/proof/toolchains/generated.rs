//! The few files that git ignores, and without which an installed project does not run.
//!
//! Most ignored files must stay out of a copy: they are secrets, or builds of the user's tree.
//! Those here only say which version is installed. A compiled extension does have the project's
//! code in it, so a copy gets it only if it has the same sources as the user's tree.

use std::path::{Path, PathBuf};

use super::has_extension;
use crate::change::{MAX_FILE_SIZE, WithheldFiles};
use crate::git::{GitError, Repo, split_nul};
use crate::proof::copies::{Entry, Files, Tree, file_name, join, parent, redacted_entry};
use crate::redact::Redactor;

const VERSION_FILES: [&str; 4] = ["_version.py", "version.py", "__version__.py", "Cargo.lock"];
const EGG_INFO_FILES: [&str; 3] = ["PKG-INFO", "entry_points.txt", "top_level.txt"];
const COMPILED_EXTENSIONS: &[&str] = &["so", "dylib", "node"];
const COMPILED_SOURCES: &[&str] = &[
    "c", "cc", "cpp", "cxx", "h", "hpp", "pyx", "pxd", "pxi", "rs", "go", "f90", "cu", "zig",
];

#[derive(Default)]
pub struct GeneratedFiles {
    work_tree: PathBuf,
    metadata: Files,
    compiled: Files,
}

impl GeneratedFiles {
    pub fn find(
        repo: &Repo,
        head: &Tree,
        withheld: &WithheldFiles,
        redactor: &Redactor,
    ) -> Result<Self, GitError> {
        let Some(work_tree) = &repo.work_tree else {
            return Ok(Self::default());
        };
        let mut generated = Self {
            work_tree: work_tree.clone(),
            ..Self::default()
        };
        let args = [
            "ls-files",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
            "-z",
        ];
        let mut paths = Vec::new();
        for path in split_nul(&repo.output(&args)?) {
            if path.ends_with(".egg-info/") {
                paths.extend(EGG_INFO_FILES.map(|name| format!("{path}{name}")));
            } else if VERSION_FILES.contains(&file_name(&path)) || is_extension_module(head, &path)
            {
                paths.push(path.into_owned());
            }
        }

        for path in paths {
            if withheld.is_withheld(&path)? {
                continue;
            }
            let Some(bytes) = read_regular_file(&work_tree.join(&path)) else {
                continue;
            };
            if has_extension(&path, COMPILED_EXTENSIONS) {
                if !redactor.finds_secret_in_binary(&bytes) {
                    generated.compiled.insert(path, Entry::file(bytes, true));
                }
            } else {
                let entry = Entry::file(bytes, false);
                let entry = redacted_entry(&path, &entry, redactor).unwrap_or(entry);
                generated.metadata.insert(path, entry);
            }
        }
        Ok(generated)
    }

    pub fn is_empty(&self) -> bool {
        self.metadata.is_empty() && self.compiled.is_empty()
    }

    /// The files for a copy of `tree`.
    pub fn for_tree(&self, tree: &Tree) -> Files {
        let mut files = self.metadata.clone();
        if !self.compiled.is_empty() && self.has_same_sources(tree) {
            files.extend(self.compiled.clone());
        }
        files
    }

    /// Leaves out the compiled files if the change touches their sources. They may have been built
    /// before it or after it.
    pub fn forget_outdated<'a>(&mut self, mut changed_paths: impl Iterator<Item = &'a str>) {
        if changed_paths.any(|path| has_extension(path, COMPILED_SOURCES)) {
            self.compiled.clear();
        }
    }

    fn has_same_sources(&self, tree: &Tree) -> bool {
        let mut sources = tree.files.iter();
        sources.all(|(path, entry)| match entry {
            Entry::File { bytes, .. } if has_extension(path, COMPILED_SOURCES) => {
                read_regular_file(&self.work_tree.join(path)).as_deref() == Some(bytes)
            }
            _ => true,
        })
    }
}

/// Whether `path` is a compiled module that does not stand in for a Python file, as one made by
/// mypyc or Cython can. Python would load it in place of the copy's source.
fn is_extension_module(head: &Tree, path: &str) -> bool {
    let module = file_name(path).split('.').next().unwrap_or_default();
    let source = join(parent(path), &format!("{module}.py"));
    has_extension(path, COMPILED_EXTENSIONS) && !head.has(&source)
}

fn read_regular_file(path: &Path) -> Option<Vec<u8>> {
    let metadata = path.symlink_metadata().ok()?;
    if metadata.is_file() && metadata.len() <= MAX_FILE_SIZE as u64 {
        std::fs::read(path).ok()
    } else {
        None
    }
}
