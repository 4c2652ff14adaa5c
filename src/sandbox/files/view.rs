//! Which of the machine's files can be seen from inside, each at its own path.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::installation;
use crate::sandbox::login::HomeLink;

const SYSTEM_FOLDERS: [&str; 8] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/gnu/store",
];
/// The visible parts of `/etc`. The rest can hold keys and passwords. The last three entries are
/// administrators' policies for agents.
const VISIBLE_IN_ETC: &[&str] = &[
    "passwd",
    "group",
    "hosts",
    "nsswitch.conf",
    "ld.so.cache",
    "alternatives",
    "localtime",
    "os-release",
    "ssl/certs",
    "ssl/cert.pem",
    "ssl/openssl.cnf",
    "ca-certificates",
    "pki/tls/certs",
    "pki/tls/cert.pem",
    "pki/ca-trust",
    "crypto-policies",
    "claude-code",
    "codex",
    "gemini-cli",
];
const MAX_SYMLINK_DEPTH: usize = 40;
/// Limits how many programs are followed. A wrapper starts a script, whose interpreter may be a
/// shim, and so on.
const MAX_CHAINED_PROGRAMS: usize = 16;

/// What the sandbox shows at a path.
#[derive(Debug, PartialEq)]
pub enum Entry {
    /// The machine's own file, or its folder with all that is in it.
    Visible,
    Link(PathBuf),
    /// An empty folder that masks a private folder inside a visible one.
    Hidden,
}

#[derive(Debug, Default)]
pub struct View {
    /// The visible files and folders, by paths that have no symlinks in them.
    real_paths: BTreeSet<PathBuf>,
    /// The symlinks that lead to `real_paths`, with their targets. Programs are started through
    /// these, since some behave differently depending on the name they are called by.
    links: BTreeMap<PathBuf, PathBuf>,
    /// Folders inside `real_paths` that are masked.
    hidden: BTreeSet<PathBuf>,
}

impl View {
    pub fn of_system() -> Self {
        let mut view = Self::default();
        for folder in SYSTEM_FOLDERS {
            view.add(folder.as_ref());
        }
        for name in VISIBLE_IN_ETC {
            view.add(&Path::new("/etc").join(name));
        }
        view
    }

    /// Makes `path` visible, if it exists.
    pub fn add(&mut self, path: &Path) {
        if let Some(real) = self.resolve(path, 0) {
            self.real_paths.insert(real);
        }
    }

    /// Masks a folder inside a visible one, if it exists.
    pub fn hide(&mut self, folder: &Path) {
        if folder.symlink_metadata().is_ok_and(|entry| entry.is_dir())
            && let Ok(real) = folder.canonicalize()
        {
            self.hidden.insert(real);
        }
    }

    /// Adds a program with what it was installed with, and the programs that it cannot run without.
    pub fn add_program(&mut self, path: &Path) {
        let mut pending = vec![path.to_owned()];
        for _ in 0..MAX_CHAINED_PROGRAMS {
            let Some(called) = pending.pop() else { return };
            let Some(real) = self.resolve(&called, 0) else {
                continue;
            };
            let mut folders = installation::folders_of(&called);
            folders.extend(installation::folders_of(&real));
            for folder in &folders {
                self.add(folder);
            }
            pending.extend(installation::programs_started_by(&real));
            self.real_paths.insert(real);
        }
    }

    /// Resolves `path` as the kernel would, and notes each symlink on the way. Returns None if it
    /// leads nowhere.
    fn resolve(&mut self, path: &Path, depth: usize) -> Option<PathBuf> {
        if !path.is_absolute() || depth >= MAX_SYMLINK_DEPTH {
            return None;
        }
        let mut real = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                real.pop();
            } else {
                real.push(part);
            }
            if real.symlink_metadata().ok()?.is_symlink() {
                let target = real.read_link().ok()?;
                let resolved = self.resolve(&real.parent()?.join(&target), depth + 1)?;
                self.links.insert(real, target);
                real = resolved;
            }
        }
        Some(real)
    }

    /// Returns the symlinks to create in a private home, pointing to the visible parts of the real
    /// one.
    pub fn links_in_home(&self) -> Vec<HomeLink> {
        let Some(home) = std::env::home_dir().and_then(|home| home.canonicalize().ok()) else {
            return Vec::new();
        };
        let mut links = Vec::new();
        for path in self.real_paths.iter().chain(self.links.keys()) {
            if !self.has_visible_parent(path)
                && let Ok(path_in_home) = path.strip_prefix(&home)
            {
                links.push(HomeLink {
                    path_in_home: path_in_home.to_owned(),
                    target: path.clone(),
                });
            }
        }
        links
    }

    fn has_visible_parent(&self, path: &Path) -> bool {
        let mut parents = path.ancestors().skip(1);
        parents.any(|folder| self.real_paths.contains(folder))
    }

    /// Returns the sandbox's file system, sorted so that each folder precedes its contents.
    pub fn entries(&self, private: &[PathBuf]) -> BTreeMap<PathBuf, Entry> {
        let mut hidden = private_system_folders(private);
        hidden.extend(self.hidden.iter().cloned());
        let is_shown_by_parent = |path: &Path| {
            let nearest = path
                .ancestors()
                .skip(1)
                .find(|folder| self.real_paths.contains(*folder) || hidden.contains(*folder));
            nearest.is_some_and(|folder| self.real_paths.contains(folder))
        };

        let mut entries = BTreeMap::new();
        for path in &hidden {
            entries.insert(path.clone(), Entry::Hidden);
        }
        for path in &self.real_paths {
            if !is_shown_by_parent(path) {
                entries.insert(path.clone(), Entry::Visible);
            }
        }
        for (path, target) in &self.links {
            if !is_shown_by_parent(path) {
                entries.insert(path.clone(), Entry::Link(target.clone()));
            }
        }
        entries
    }

    /// Returns the paths to allow, for a mechanism that cannot mask folders. A folder that contains
    /// a hidden one is replaced by its other children.
    pub fn readable(&self, private: &[PathBuf]) -> Vec<PathBuf> {
        let mut pending = Vec::new();
        let mut hidden = Vec::new();
        for (path, entry) in self.entries(private) {
            match entry {
                Entry::Visible => pending.push(path),
                Entry::Hidden => hidden.push(path),
                Entry::Link(_) => {}
            }
        }

        let mut readable = Vec::new();
        while let Some(path) = pending.pop() {
            if !hidden.iter().any(|folder| folder.starts_with(&path)) {
                readable.push(path);
            } else if !hidden.contains(&path) {
                pending.extend(children_without_links(&path));
            }
        }
        readable
    }
}

/// Lists a folder's children. Symlinks are skipped, since allowing one would allow its target.
fn children_without_links(folder: &Path) -> Vec<PathBuf> {
    match folder.read_dir() {
        Ok(children) => children
            .flatten()
            .map(|child| child.path())
            .filter(|child| !child.is_symlink())
            .collect(),
        Err(error) => {
            tracing::debug!(path = %folder.display(), %error, "cannot list a folder to allow");
            Vec::new()
        }
    }
}

/// Returns the `private` folders that are inside a system folder, like a repository in `/usr/src`.
fn private_system_folders(private: &[PathBuf]) -> BTreeSet<PathBuf> {
    let is_in_system = |path: &PathBuf| {
        SYSTEM_FOLDERS
            .iter()
            .any(|folder| path.starts_with(folder) && path.as_os_str() != *folder)
    };
    private
        .iter()
        .filter_map(|path| path.canonicalize().ok())
        .filter(is_in_system)
        .collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    /// What is inside for `programs`, given these files and links. `ROOT` in a file stands for the
    /// folder of them all.
    fn visible_paths(
        files: &[(&str, &str)],
        links: &[(&str, &str)],
        programs: &[&str],
    ) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for (path, _) in files.iter().chain(links) {
            std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        }
        for (path, text) in files {
            std::fs::write(
                root.join(path),
                text.replace("ROOT", root.to_str().unwrap()),
            )
            .unwrap();
            std::fs::set_permissions(root.join(path), PermissionsExt::from_mode(0o755)).unwrap();
        }
        for (path, target) in links {
            symlink(target, root.join(path)).unwrap();
        }
        let mut view = View::default();
        for program in programs {
            view.add_program(&root.join(program));
        }
        view.entries(&[])
            .keys()
            .filter_map(|path| Some(path.strip_prefix(&root).ok()?.display().to_string()))
            .collect()
    }

    #[test]
    fn a_program_comes_with_its_links_packages_and_runtime_and_nothing_else() {
        let files = [
            (
                "npm/lib/node_modules/cli/node_modules/x/main.js",
                "#!ROOT/runtime/bin/node\n",
            ),
            ("runtime/bin/node", ""),
            ("runtime/lib/libnode.so", ""),
            ("npm/bin/other", ""),
            ("runtime/npmrc", ""),
        ];
        let links = [
            (
                "npm/bin/cli",
                "../lib/node_modules/cli/node_modules/x/main.js",
            ),
            ("current", "npm"),
            ("loop", "loop"),
        ];
        assert_eq!(
            visible_paths(&files, &links, &["current/bin/cli", "loop", "gone"]),
            [
                "current",
                "npm/bin/cli",
                "npm/lib/node_modules",
                "runtime/bin",
                "runtime/lib"
            ]
        );
    }

    #[test]
    fn codex_from_its_installer_comes_with_its_package_and_not_with_its_login() {
        let files = [
            (".codex/auth.json", ""),
            (".codex/packages/releases/1/codex-package.json", ""),
            (".codex/packages/releases/1/bin/codex", ""),
        ];
        let links = [
            (".codex/packages/current", "releases/1"),
            ("bin/codex", "../.codex/packages/current/bin/codex"),
        ];
        assert_eq!(
            visible_paths(&files, &links, &["bin/codex"]),
            [
                ".codex/packages/current",
                ".codex/packages/releases/1",
                "bin/codex"
            ]
        );
    }

    #[test]
    fn a_wrapper_comes_with_the_program_that_it_hands_over_to() {
        let files = [
            (
                "bin/qwen",
                "#!/bin/sh\nexec 'ROOT/my apps/qwen/bin/qwen' \"$@\"\n",
            ),
            ("my apps/qwen/bin/qwen", ""),
            ("my apps/qwen/manifest.json", ""),
            ("my apps/qwen/node/bin/node", ""),
            ("my apps/other", ""),
        ];
        assert_eq!(
            visible_paths(&files, &[], &["bin/qwen"]),
            ["bin/qwen", "my apps/qwen"]
        );
    }

    #[test]
    fn a_program_from_homebrew_comes_with_the_links_to_its_libraries() {
        let files = [
            ("brew/Cellar/node/22/bin/node", ""),
            ("brew/var/postgres/data", ""),
        ];
        let links = [
            ("brew/bin/node", "../Cellar/node/22/bin/node"),
            ("brew/opt/node", "../Cellar/node/22"),
        ];
        assert_eq!(
            visible_paths(&files, &links, &["brew/bin/node"]),
            ["brew/Cellar", "brew/bin", "brew/opt"]
        );
    }

    #[test]
    fn a_private_folder_among_the_systems_is_hidden() {
        let private = [PathBuf::from("/usr/share")];
        let view = View::of_system();
        assert_eq!(view.entries(&private)[&private[0]], Entry::Hidden);
        let readable = view.readable(&private);
        assert!(readable.contains(&"/usr/bin".into()));
        assert!(
            !readable.iter().any(|path| private[0].starts_with(path)),
            "{readable:?}"
        );
    }
}
