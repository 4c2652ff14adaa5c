//! Works out what a program needs beside its own file, from where and how it was installed.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::environment;

/// Their shims find the real program elsewhere in the same folder.
const VERSION_MANAGERS: [&str; 8] = [
    ".volta", ".asdf", "mise", ".pyenv", ".rbenv", ".nodenv", "pnpm", "Cellar",
];
/// Homebrew's packages find each other, and their certificates, through these folders beside the
/// Cellar.
const BESIDE_CELLAR: [&str; 5] = [
    "opt",
    "lib",
    "etc/openssl@3",
    "etc/ca-certificates/cert.pem",
    "bin",
];
/// An agent's own installer unpacks a folder with all of these files: first Codex's, then Qwen
/// Code's.
const PACKAGE_SIGNS: [&[&str]; 2] = [&["codex-package.json"], &["manifest.json", "node/bin/node"]];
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
/// A script that only starts another program is shorter than this.
const MAX_WRAPPER_SIZE: u64 = 4096;

/// The folders that `program` is likely to load from. Never the home, nor a folder that all sorts
/// of programs share.
pub fn folders_of(program: &Path) -> Vec<PathBuf> {
    let home = std::env::home_dir()
        .map(|home| home.canonicalize().unwrap_or(home))
        .unwrap_or_default();
    let above: Vec<&Path> = program
        .ancestors()
        .skip(1)
        .filter(|folder| !home.join(".local").starts_with(folder))
        .collect();

    // The outermost, because a package's dependencies lie beside it.
    let is_tree = |folder: &&&Path| {
        VERSION_MANAGERS
            .iter()
            .chain(&["node_modules"])
            .any(|name| folder.ends_with(name))
    };
    if let Some(tree) = above.iter().rfind(is_tree) {
        let mut folders = vec![tree.to_path_buf()];
        if tree.ends_with("Cellar") {
            folders.extend(BESIDE_CELLAR.map(|name| tree.with_file_name(name)));
        }
        return folders;
    }
    if let Some(package) = above.iter().take(2).find(|folder| is_package(folder)) {
        return vec![package.to_path_buf()];
    }
    match above[..] {
        [bin, prefix, ..] if bin.ends_with("bin") && is_runtime(program, prefix) => {
            RUNTIME_PARTS.map(|part| prefix.join(part)).into()
        }
        _ => Vec::new(),
    }
}

fn is_package(folder: &Path) -> bool {
    PACKAGE_SIGNS
        .iter()
        .any(|signs| signs.iter().all(|sign| folder.join(sign).is_file()))
}

fn is_runtime(program: &Path, prefix: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    ["pyvenv.cfg", "conda-meta"]
        .iter()
        .any(|sign| prefix.join(sign).exists())
        || RUNTIMES.iter().any(|runtime| name.starts_with(runtime))
}

/// The programs that a script cannot run without: its interpreter, and the one that it hands over
/// to with `exec`.
pub fn programs_behind(script: &Path) -> Vec<PathBuf> {
    let mut start = Vec::new();
    if std::fs::File::open(script)
        .and_then(|file| file.take(MAX_WRAPPER_SIZE).read_to_end(&mut start))
        .is_err()
    {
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
    environment::find(
        words
            .find(|word| !word.starts_with('-') && !word.contains('='))?
            .as_ref(),
    )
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
