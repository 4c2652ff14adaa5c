//! Runs the user's `setup` once, and finds what it has installed for the copies.
//!
//! It has a copy and a home of its own, and is the only command that may reach a host. The copies
//! then see what it has made read-only, apart from what looks like a build of the project: that
//! would be the code of one revision in the copy of another.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::checks::{Judge, Run};
use super::command::Ending;
use super::copies::{Entry, Files, Tree, file_name, join, parent};
use super::toolchains::{children, has_extension};
use crate::model::UserError;

const BUILD_FOLDERS: [&str; 8] = [
    "dist",
    "build",
    "_build",
    "out",
    "target",
    "obj",
    "__pycache__",
    ".pytest_cache",
];
const BUILD_EXTENSIONS: &[&str] = &[
    "o",
    "a",
    "so",
    "dylib",
    "node",
    "class",
    "pyc",
    "tsbuildinfo",
];
/// A script may look for files beside itself, so a small file is copied and not linked.
const MAX_COPIED_BYTES: u64 = 1 << 20;

/// Fails unless `run`, that of `setup`, has succeeded.
pub fn check(run: &Run, judge: &Judge) -> Result<(), UserError> {
    let mut cause = match &run.finished.ending {
        Ending::Exited(0) => return Ok(()),
        Ending::Exited(code) => format!("`setup` under [proof] exited with {code}"),
        Ending::Stopped(reason) => format!("`setup` under [proof] did not finish: {reason}"),
    };
    let last_words = judge.last_words(run);
    if !last_words.is_empty() {
        cause += &format!(" ({last_words})");
    }
    let hint = match run.finished.refused_hosts.join(", ") {
        hosts if hosts.is_empty() => {
            "correct it, or add what it needs to `hosts` and `read` under [proof]".to_owned()
        }
        hosts => {
            format!("the sandbox refused {hosts}; to allow it, add it to `hosts` under [proof]")
        }
    };
    Err(UserError::config(cause, hint))
}

/// What `setup` has added to `code`, its copy of `tree`, as files for the other copies. Virtual
/// environments and `node_modules` are left to their toolchains.
pub fn installed_files(code: &Path, tree: &Tree) -> Files {
    let mut files = Files::new();
    let mut pending = vec![String::new()];
    while let Some(folder) = pending.pop() {
        for (name, full_path) in children(&code.join(&folder)) {
            let path = join(&folder, &name);
            let Ok(metadata) = full_path.symlink_metadata() else {
                continue;
            };
            let is_for_toolchain = name == "node_modules" || full_path.join("pyvenv.cfg").exists();
            if metadata.is_dir() && tree.has_folder(&path) {
                pending.push(path);
            } else if !tree.has_room_for(&path) || is_for_toolchain || is_build(&path, tree) {
                continue;
            } else if let Ok(target) = full_path.read_link() {
                files.insert(path, Entry::Link(target));
            } else if metadata.is_file()
                && metadata.len() <= MAX_COPIED_BYTES
                && let Ok(bytes) = std::fs::read(&full_path)
            {
                files.insert(path, Entry::file(bytes, metadata.mode() & 0o100 != 0));
            } else {
                files.insert(path, Entry::Link(full_path));
            }
        }
    }
    files
}

fn is_build(path: &str, tree: &Tree) -> bool {
    let name = file_name(path);
    let is_node_output =
        matches!(name, "lib" | "esm" | "cjs") && tree.has(&join(parent(path), "package.json"));
    let is_compiled_typescript = path
        .strip_suffix(".js")
        .is_some_and(|stem| tree.has(&format!("{stem}.ts")));
    BUILD_FOLDERS.contains(&name)
        || has_extension(name, BUILD_EXTENSIONS)
        || is_node_output
        || is_compiled_typescript
}
