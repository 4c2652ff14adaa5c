//! Gives a copy a Vitest that can be written to.
//!
//! When Vitest checks types, it has the compiler write a file into Vitest's own folder, and every
//! run fails if that is read-only.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::toolchain::children;
use crate::proof::copies::{Entry, Files, Tree, file_name, join};

pub fn checks_types(tree: &Tree) -> bool {
    tree.paths().any(|path| {
        let name = file_name(path);
        (name.starts_with("vite") || name == "package.json")
            && tree
                .text(path)
                .is_some_and(|text| text.contains("typecheck:") || text.contains("--typecheck"))
    })
}

/// Puts Vitest's files in the place of each link to it in `files`, those of the copy `code`.
pub fn replace_links_by_copies<'a>(
    code: &Path,
    projects: impl Iterator<Item = &'a String>,
    files: &mut Files,
) {
    // A test must import the very Vitest that runs it, so each installation is copied only once.
    let mut copies: BTreeMap<PathBuf, String> = BTreeMap::new();
    for project in projects {
        let path = join(project, "node_modules/vitest");
        let Some(Entry::Link(installed)) = files.get(&path) else {
            continue;
        };
        let is_linked = installed.is_symlink();
        let Ok(real) = installed.canonicalize() else {
            continue;
        };
        if !real.ends_with("node_modules/vitest") {
            continue;
        }
        let program = Entry::Link("../vitest/vitest.mjs".into());
        files.insert(join(project, "node_modules/.bin/vitest"), program);
        if let Some(copy) = copies.get(&real) {
            files.insert(path, Entry::Link(code.join(copy)));
            continue;
        }

        files.remove(&path);
        add_package(&real, &path, files);
        // pnpm keeps a package's dependencies beside it.
        if is_linked {
            for (name, dependency) in children(&real.with_file_name("")) {
                if name != "vitest" {
                    files.insert(
                        format!("{path}/node_modules/{name}"),
                        Entry::Link(dependency),
                    );
                }
            }
        }
        copies.insert(real, path);
    }
}

fn add_package(folder: &Path, path_in_copy: &str, files: &mut Files) {
    for (name, path) in children(folder) {
        let path_in_copy = join(path_in_copy, &name);
        if path.is_symlink() || folder.ends_with("node_modules") {
            files.insert(path_in_copy, Entry::Link(path));
        } else if path.is_dir() {
            add_package(&path, &path_in_copy, files);
        } else if !name.ends_with(".tsbuildinfo")
            && let Ok(bytes) = std::fs::read(&path)
        {
            files.insert(path_in_copy, Entry::file(&bytes, bytes.starts_with(b"#!")));
        }
    }
}
