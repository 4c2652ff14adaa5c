//! Which of the machine's files can be seen from inside, each at its own path.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{BufRead, Read};
use std::path::{Component, Path, PathBuf};

use super::{environment, mount};

const SYSTEM: [&str; 8] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store"];
/// The rest of `/etc` can hold keys and passwords. The last three are an administrator's policies for agents.
const IN_ETC: &str = "passwd group hosts nsswitch.conf ld.so.cache alternatives localtime os-release ssl/certs \
                      ssl/cert.pem ssl/openssl.cnf ca-certificates pki/tls/certs pki/tls/cert.pem pki/ca-trust \
                      crypto-policies claude-code codex gemini-cli";
/// Their shims find the real program elsewhere in the same folder.
const VERSION_MANAGERS: [&str; 8] = [".volta", ".asdf", "mise", ".pyenv", ".rbenv", ".nodenv", "pnpm", "Cellar"];
const MOST_LINKS: usize = 40;

#[derive(Debug, Default)]
pub struct View {
    /// Without symlinks in them.
    places: BTreeSet<PathBuf>,
    /// The symlinks on the way to them. A program is started through these, since it may go by the name it was called.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl View {
    pub fn of_system() -> Self {
        let mut view = Self::default();
        SYSTEM.iter().for_each(|path| view.add(path.as_ref()));
        IN_ETC.split(' ').for_each(|name| view.add(&Path::new("/etc").join(name)));
        view
    }

    /// A path that does not exist is left out.
    pub fn add(&mut self, path: &Path) {
        let place = self.follow(path, 0);
        self.places.extend(place);
    }

    /// Adds a program with what it was installed with, and its interpreter.
    pub fn add_program(&mut self, path: &Path) {
        let mut next = Some(path.to_owned());
        for _ in 0..4 {
            let Some((called, real)) = next.and_then(|path| self.follow(&path, 0).map(|real| (path, real))) else {
                return;
            };
            installation(&called).iter().chain(&installation(&real)).for_each(|part| self.add(part));
            next = interpreter(&real);
            self.places.insert(real);
        }
    }

    /// Resolves `path` as the kernel would, and notes each symlink on the way.
    fn follow(&mut self, path: &Path, depth: usize) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        for part in Some(path).filter(|path| path.is_absolute() && depth < MOST_LINKS)?.components() {
            match part {
                Component::ParentDir => drop(real.pop()),
                _ => real.push(part),
            }
            if real.symlink_metadata().ok()?.is_symlink() {
                let target = real.read_link().ok()?;
                let resolved = self.follow(&real.parent()?.join(&target), depth + 1)?;
                self.links.insert(std::mem::replace(&mut real, resolved), target);
            }
        }
        Some(real)
    }

    /// What is visible of the real home, as paths within it and whole.
    pub fn in_home(&self) -> Vec<(PathBuf, PathBuf)> {
        let Some(home) = std::env::home_dir().and_then(|home| home.canonicalize().ok()) else { return Vec::new() };
        let paths = self.places.iter().chain(self.links.keys()).filter(|path| !self.is_within_place(path));
        paths.filter_map(|path| Some((path.strip_prefix(&home).ok()?.to_owned(), path.clone()))).collect()
    }

    fn is_within_place(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|folder| self.places.contains(folder))
    }

    /// Bubblewrap's arguments. A `private` folder is covered up where a system folder would show it.
    pub fn mounts(&self, private: &[PathBuf]) -> Vec<OsString> {
        let is_in_system =
            |path: &PathBuf| SYSTEM.iter().any(|folder| path.starts_with(folder) && path.as_os_str() != *folder);
        let covered: BTreeSet<PathBuf> =
            private.iter().filter_map(|path| path.canonicalize().ok()).filter(is_in_system).collect();
        let is_shown = |path: &Path| {
            let nearest = path.ancestors().skip(1).find(|up| self.places.contains(*up) || covered.contains(*up));
            nearest.is_some_and(|folder| self.places.contains(folder))
        };
        let mut mounts: BTreeMap<&Path, Vec<OsString>> = BTreeMap::new();
        mounts.extend(covered.iter().map(|path| (&**path, vec!["--tmpfs".into(), path.into()])));
        let places = self.places.iter().map(|path| (&**path, mount("--ro-bind", path, path).into()));
        let links = self.links.iter().map(|(path, target)| (&**path, mount("--symlink", target, path).into()));
        mounts.extend(places.chain(links).filter(|(path, _)| !is_shown(path)));
        mounts.into_values().flatten().collect()
    }
}

/// The folders that `program` is likely to load from. Never the home, nor a folder that all sorts of programs share.
fn installation(program: &Path) -> Vec<PathBuf> {
    let home = std::env::home_dir().map(|home| home.canonicalize().unwrap_or(home)).unwrap_or_default();
    let is_own = |folder: &&Path| !home.join(".local").starts_with(folder);
    let is_named = |folder: &Path, names: &[&str]| names.iter().any(|name| folder.ends_with(name));
    let is_tree = |folder: &&Path| is_named(folder, &VERSION_MANAGERS) || is_named(folder, &["node_modules"]);
    // The outermost, because a package's dependencies lie beside it.
    if let Some(tree) = program.ancestors().skip(1).filter(is_own).filter(is_tree).last() {
        return vec![tree.to_owned()];
    }
    let prefix = program.parent().filter(|folder| is_named(folder, &["bin"])).and_then(Path::parent).filter(is_own);
    let is_runtime = |prefix: &&Path| {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        ["pyvenv.cfg", "conda-meta"].iter().any(|sign| prefix.join(sign).exists())
            || ["node", "python", "ruby", "perl", "java"].iter().any(|runtime| name.starts_with(runtime))
    };
    let parts = ["bin", "lib", "lib64", "libexec", "conf", "ssl/cacert.pem", "ssl/cert.pem", "pyvenv.cfg"];
    prefix.filter(is_runtime).iter().flat_map(|prefix| parts.map(|part| prefix.join(part))).collect()
}

/// The program that the first line of a script names.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut line = String::new();
    std::io::BufReader::new(std::fs::File::open(script).ok()?.take(512)).read_line(&mut line).ok()?;
    let mut words = line.strip_prefix("#!")?.split_whitespace();
    match words.next()? {
        env if env.ends_with("/env") => {
            environment::find(words.find(|word| !word.starts_with('-') && !word.contains('='))?.as_ref())
        }
        program => Some(program.into()),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_program_comes_with_its_links_packages_and_runtime_and_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        let node = root.join("runtime/bin/node");
        let script = format!("#!{}\n", node.display());
        let files = [
            ("npm/lib/node_modules/cli/node_modules/x/main.js", &*script),
            ("runtime/bin/node", ""),
            ("runtime/lib/libnode.so", ""),
        ];
        for (path, text) in files.into_iter().chain([("npm/bin/other", ""), ("runtime/npmrc", "")]) {
            std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            std::fs::write(root.join(path), text).unwrap();
        }
        symlink("../lib/node_modules/cli/node_modules/x/main.js", root.join("npm/bin/cli")).unwrap();
        symlink("npm", root.join("current")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        let mut view = View::default();
        ["current/bin/cli", "loop", "gone"].iter().for_each(|program| view.add_program(&root.join(program)));
        let mounts = view.mounts(&[]);
        let shown: Vec<_> = mounts.chunks(3).map(|mount| Path::new(&mount[2]).strip_prefix(&root).unwrap()).collect();
        assert_eq!(
            shown,
            ["current", "npm/bin/cli", "npm/lib/node_modules", "runtime/bin", "runtime/lib"].map(Path::new)
        );
    }

    #[test]
    fn a_private_folder_among_the_systems_is_covered() {
        let mounts = View::of_system().mounts(&["/usr/share".into()]).join(" ".as_ref()).into_string().unwrap();
        assert!(mounts.find("--tmpfs /usr/share").unwrap() > mounts.find("--ro-bind /usr /usr").unwrap());
    }
}
