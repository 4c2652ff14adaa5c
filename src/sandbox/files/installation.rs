//! Works out what a program needs beside its own file, from where and how it was installed.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::sandbox::environment;

/// The folders of version and package managers, whose shims run a program elsewhere in the folder.
const VERSION_MANAGERS: [&str; 8] = [
    ".volta", ".asdf", "mise", ".pyenv", ".rbenv", ".nodenv", "pnpm", "Cellar",
];
/// Homebrew's packages find each other, and their certificates, through these folders beside the
/// Cellar.
const HOMEBREW_FOLDERS: [&str; 5] = [
    "opt",
    "lib",
    "etc/openssl@3",
    "etc/ca-certificates/cert.pem",
    "bin",
];
/// Sets of files that identify a folder unpacked by an agent's own installer. The first is for
/// Codex, the second for Qwen Code.
const PACKAGE_MARKERS: [&[&str]; 2] =
    [&["codex-package.json"], &["manifest.json", "node/bin/node"]];
const RUNTIMES: [&str; 5] = ["node", "python", "ruby", "perl", "java"];
const RUNTIME_PARTS: [&str; 8] = [
    "bin",
    "lib",
    "lib64",
    "libexec",
    "conf",
    "ssl/cacert.pem",
    "ssl/cert.pem",
    "pyvenv.cfg",
];
/// How many bytes of a script are searched for `exec`. Wrapper scripts are shorter than this.
const MAX_WRAPPER_SIZE: u64 = 4096;

/// Returns the folders that `program` is likely to load files from. Never includes the home or a
/// shared folder such as `~/.local`.
pub fn folders_of(program: &Path) -> Vec<PathBuf> {
    let home = std::env::home_dir()
        .map(|home| home.canonicalize().unwrap_or(home))
        .unwrap_or_default();
    let shared_folder = home.join(".local");
    let parents: Vec<&Path> = program
        .ancestors()
        .skip(1)
        .filter(|folder| !shared_folder.starts_with(folder))
        .collect();

    // For example, `lib/node_modules/agent/cli.js`. Take the outermost tree, because a package's
    // dependencies are installed next to it.
    if let Some(tree) = parents.iter().rfind(|folder| is_package_tree(folder)) {
        let mut folders = vec![tree.to_path_buf()];
        if tree.ends_with("Cellar") {
            folders.extend(HOMEBREW_FOLDERS.map(|name| tree.with_file_name(name)));
        }
        return folders;
    }
    // For example, `codex/bin/codex` with `codex/codex-package.json`.
    if let Some(package) = parents.iter().take(2).find(|folder| is_package(folder)) {
        return vec![package.to_path_buf()];
    }
    match parents[..] {
        // For example, `/opt/python/bin/python3` or `venv/bin/ruff`.
        [bin, prefix, ..] if bin.ends_with("bin") && is_runtime(program, prefix) => {
            RUNTIME_PARTS.map(|part| prefix.join(part)).into()
        }
        _ => Vec::new(),
    }
}

fn is_package_tree(folder: &Path) -> bool {
    folder.ends_with("node_modules") || VERSION_MANAGERS.iter().any(|name| folder.ends_with(name))
}

fn is_package(folder: &Path) -> bool {
    PACKAGE_MARKERS
        .iter()
        .any(|markers| markers.iter().all(|marker| folder.join(marker).is_file()))
}

fn is_runtime(program: &Path, prefix: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let is_virtual_environment =
        prefix.join("pyvenv.cfg").exists() || prefix.join("conda-meta").exists();
    is_virtual_environment || RUNTIMES.iter().any(|runtime| name.starts_with(runtime))
}

/// The programs that a script cannot run without: its interpreter, and the one that it hands over
/// to with `exec`.
pub fn programs_started_by(script: &Path) -> Vec<PathBuf> {
    let mut start = Vec::new();
    let read = std::fs::File::open(script)
        .and_then(|file| file.take(MAX_WRAPPER_SIZE).read_to_end(&mut start));
    if let Err(error) = read {
        tracing::debug!(path = %script.display(), %error, "cannot see if a program is a script");
        return Vec::new();
    }

    let text = String::from_utf8_lossy(&start);
    let mut lines = text.lines();
    let Some(first_line) = lines.next().and_then(|line| line.strip_prefix("#!")) else {
        return Vec::new();
    };
    interpreter(first_line)
        .into_iter()
        .chain(lines.filter_map(exec_target))
        .collect()
}

fn interpreter(first_line: &str) -> Option<PathBuf> {
    let mut words = first_line.split_whitespace();
    let program = words.next()?;
    if !program.ends_with("/env") {
        return Some(program.into());
    }
    let name = words.find(|word| !word.starts_with('-') && !word.contains('='))?;
    environment::find(name.as_ref())
}

/// The program in a line such as `exec '/opt/agent/bin/agent' "$@"`, if it is named by its whole
/// path.
fn exec_target(line: &str) -> Option<PathBuf> {
    let command = line.trim_start().strip_prefix("exec ")?.trim_start();
    let path = match command.strip_prefix(['"', '\'']) {
        Some(quoted) => quoted.split(&command[..1]).next()?,
        None => command.split_whitespace().next()?,
    };
    if path.starts_with('/') {
        environment::find(path.as_ref())
    } else {
        None
    }
}
