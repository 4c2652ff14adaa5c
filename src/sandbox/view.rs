//! Which of the machine's files can be seen from inside, each at its own path.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::installation;

const SYSTEM: [&str; 8] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/gnu/store",
];
/// The rest of `/etc` can hold keys and passwords. The last three are an administrator's policies
/// for agents.
const IN_ETC: &str = "passwd group hosts nsswitch.conf ld.so.cache alternatives localtime os-release ssl/certs \
                      ssl/cert.pem ssl/openssl.cnf ca-certificates pki/tls/certs pki/tls/cert.pem pki/ca-trust \
                      crypto-policies claude-code codex gemini-cli";
const MOST_LINKS: usize = 40;
/// A wrapper starts a script, whose interpreter may be a shim, and so on.
const MAX_PROGRAMS_BEHIND: usize = 16;

/// What is at a path inside.
#[derive(Debug, PartialEq)]
pub enum Entry {
    /// The machine's own file, or its folder with all that is in it.
    Visible,
    Link(PathBuf),
    /// An empty folder, where a visible one above would show a private one.
    Hidden,
}

#[derive(Debug, Default)]
pub struct View {
    /// Without symlinks in them.
    places: BTreeSet<PathBuf>,
    /// The symlinks on the way to them. A program is started through these, since it may go by the
    /// name it was called.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl View {
    pub fn of_system() -> Self {
        let mut view = Self::default();
        SYSTEM.iter().for_each(|path| view.add(path.as_ref()));
        IN_ETC
            .split(' ')
            .for_each(|name| view.add(&Path::new("/etc").join(name)));
        view
    }

    /// A path that does not exist is left out.
    pub fn add(&mut self, path: &Path) {
        let place = self.follow(path, 0);
        self.places.extend(place);
    }

    /// Adds a program with what it was installed with, and the programs that it cannot run without.
    pub fn add_program(&mut self, path: &Path) {
        let mut pending = vec![path.to_owned()];
        for _ in 0..MAX_PROGRAMS_BEHIND {
            let Some(called) = pending.pop() else { return };
            let Some(real) = self.follow(&called, 0) else {
                continue;
            };
            for folder in installation::folders_of(&called)
                .iter()
                .chain(&installation::folders_of(&real))
            {
                self.add(folder);
            }
            pending.extend(installation::programs_behind(&real));
            self.places.insert(real);
        }
    }

    /// Resolves `path` as the kernel would, and notes each symlink on the way.
    fn follow(&mut self, path: &Path, depth: usize) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        for part in Some(path)
            .filter(|path| path.is_absolute() && depth < MOST_LINKS)?
            .components()
        {
            match part {
                Component::ParentDir => drop(real.pop()),
                _ => real.push(part),
            }
            if real.symlink_metadata().ok()?.is_symlink() {
                let target = real.read_link().ok()?;
                let resolved = self.follow(&real.parent()?.join(&target), depth + 1)?;
                self.links
                    .insert(std::mem::replace(&mut real, resolved), target);
            }
        }
        Some(real)
    }

    /// What is visible of the real home, as paths within it and whole.
    pub fn in_home(&self) -> Vec<(PathBuf, PathBuf)> {
        let Some(home) = std::env::home_dir().and_then(|home| home.canonicalize().ok()) else {
            return Vec::new();
        };
        let paths = self
            .places
            .iter()
            .chain(self.links.keys())
            .filter(|path| !self.is_within_place(path));
        paths
            .filter_map(|path| Some((path.strip_prefix(&home).ok()?.to_owned(), path.clone())))
            .collect()
    }

    fn is_within_place(&self, path: &Path) -> bool {
        path.ancestors()
            .skip(1)
            .any(|folder| self.places.contains(folder))
    }

    /// The file system inside, with each folder before what is in it.
    pub fn entries(&self, private: &[PathBuf]) -> BTreeMap<PathBuf, Entry> {
        let hidden = hidden_among_system(private);
        let is_shown = |path: &Path| {
            let nearest = path
                .ancestors()
                .skip(1)
                .find(|up| self.places.contains(*up) || hidden.contains(*up));
            nearest.is_some_and(|folder| self.places.contains(folder))
        };
        let mut entries: BTreeMap<PathBuf, Entry> = hidden
            .iter()
            .map(|path| (path.clone(), Entry::Hidden))
            .collect();
        let places = self
            .places
            .iter()
            .map(|path| (path.clone(), Entry::Visible));
        let links = self
            .links
            .iter()
            .map(|(path, target)| (path.clone(), Entry::Link(target.clone())));
        entries.extend(places.chain(links).filter(|(path, _)| !is_shown(path)));
        entries
    }

    /// The same for a mechanism that can only allow. A folder above a hidden one is replaced by the
    /// rest of what it holds.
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
                // A rule for a link would be one for whatever it leads to.
                let children = path
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|child| child.path());
                pending.extend(children.filter(|child| !child.is_symlink()));
            }
        }
        readable
    }
}

/// Those of `private` that a system folder would show, such as a repository in `/usr/src`.
fn hidden_among_system(private: &[PathBuf]) -> BTreeSet<PathBuf> {
    let is_in_system = |path: &PathBuf| {
        SYSTEM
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
    fn shown(files: &[(&str, &str)], links: &[(&str, &str)], programs: &[&str]) -> Vec<String> {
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
            shown(&files, &links, &["current/bin/cli", "loop", "gone"]),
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
            shown(&files, &links, &["bin/codex"]),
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
            shown(&files, &[], &["bin/qwen"]),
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
            shown(&files, &links, &["brew/bin/node"]),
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
