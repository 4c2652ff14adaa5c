//! Makes the toolchains and dependencies that the user has installed work on a copy.
//!
//! They are visible read-only, and the rest of the user's tree is not visible at all. Whatever in
//! them points at the user's tree is pointed at the copy. Each ecosystem has a file that implements
//! [`Toolchain`]. `generated` finds the ignored files that a project cannot run without, and
//! `build_cache` keeps built dependencies from one run to the next.

mod build_cache;
mod cargo;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod generated;
mod go;
mod node;
mod python;
mod toolchain;
mod virtual_env;
mod vitest;
mod wrappers;

use std::path::{Path, PathBuf};

pub use build_cache::BuildCache;
#[cfg(any(test, fuzzing))]
pub use fuzz::check_project_file;
pub use generated::GeneratedFiles;
pub use toolchain::{Access, Build, Environment, Installed, Task, Toolchain, children};

use self::toolchain::SYSTEM_PATH;
use super::command::Variables;
use super::copies::Tree;
use crate::sandbox::{Sandbox, environment};

pub struct Toolchains {
    pub found: Vec<Box<dyn Toolchain>>,
    /// The programs that the project has code for, and that are not installed.
    pub missing: Vec<Missing>,
}

pub struct Missing {
    pub program: &'static str,
    pub extensions: &'static [&'static str],
}

impl Toolchains {
    /// Looks for what `tree` needs. It blocks, and needs a runtime. It runs none of the project's
    /// code, and writes nothing.
    pub fn find(tree: &Tree, installed: &Installed) -> Self {
        type Finder = fn(&Tree, &Installed) -> Option<Box<dyn Toolchain>>;
        let ecosystems: [(&str, &[&str], Finder); 4] = [
            ("python3", python::EXTENSIONS, python::find),
            ("node", node::EXTENSIONS, node::find),
            ("cargo", cargo::EXTENSIONS, cargo::find),
            ("go", go::EXTENSIONS, go::find),
        ];
        let mut found = Vec::new();
        let mut missing = Vec::new();
        for (program, extensions, find) in ecosystems {
            if !tree.paths().any(|path| has_extension(path, extensions)) {
                continue;
            }
            match find(tree, installed) {
                Some(toolchain) => found.push(toolchain),
                None => missing.push(Missing {
                    program,
                    extensions,
                }),
            }
        }
        Self { found, missing }
    }

    /// What commands must be able to read and start.
    pub fn access(&self, sandbox: &Sandbox) -> Access {
        let mut access = Access::default();
        for toolchain in &self.found {
            toolchain.add_access(&mut access);
        }
        if !sandbox.can_change_modes() {
            wrappers::wrap_compilers(&mut access.tools);
        }
        if !sandbox.can_children_read_own_status() {
            wrappers::wrap_node(&mut access.tools);
        }
        access
    }

    /// The variables of a command in `folder`, a copy. `focus` is the file that it is mainly about.
    pub fn variables(&self, folder: &Path, focus: &str, search_path: &[PathBuf]) -> Variables {
        let mut environment = Environment::default();
        for toolchain in &self.found {
            toolchain.add_variables(folder, focus, &mut environment);
        }
        environment.search_path.extend_from_slice(search_path);
        environment.into_variables()
    }

    /// The command that runs the tests of the project that has most of `paths`, and one of those.
    pub fn test_command<'a>(
        &self,
        tree: &Tree,
        paths: &[&'a str],
    ) -> Option<(Vec<String>, &'a str)> {
        let mut candidates = Vec::new();
        for toolchain in &self.found {
            let mut own = paths.to_vec();
            own.retain(|path| has_extension(path, toolchain.extensions()));
            let focus = own.first().copied().unwrap_or_default();
            if let Some(command) = toolchain.test_command(tree, focus) {
                candidates.push((own.len(), command, focus));
            }
        }
        let (_, command, focus) = candidates.into_iter().max_by_key(|(count, ..)| *count)?;
        Some((command, focus))
    }
}

/// PATH after a project's own folders: our links to the toolchains, the folders of the user's PATH
/// that `read` shows, and the system's.
pub fn search_path(tools: &Path, read: &[PathBuf]) -> Vec<PathBuf> {
    let mut folders = vec![tools.to_owned()];
    for folder in std::env::split_paths(&environment::value("PATH").unwrap_or_default()) {
        let is_in_store = folder.starts_with("/nix/store") || folder.starts_with("/gnu/store");
        if is_in_store || read.iter().any(|path| folder.starts_with(path)) {
            folders.push(folder);
        }
    }
    folders.extend(SYSTEM_PATH.map(PathBuf::from));
    folders
}

pub fn has_extension(path: &str, extensions: &[&str]) -> bool {
    let extension = path.rsplit_once('.').map(|(_, extension)| extension);
    extension.is_some_and(|extension| extensions.contains(&extension))
}
