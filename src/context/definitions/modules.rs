//! Finds the files that an import names, by each language's rules as far as paths tell them.

use super::files::{HeadFiles, joined, last_part, stem_of};
use crate::context::checkout::folder_of;
use crate::syntax::Kin;

/// A module of the repository. It has several files where it is a package, or where the import may
/// mean any of them.
#[derive(Clone, Default)]
pub struct Module {
    pub files: Vec<String>,
    /// Where its submodules are.
    pub folders: Vec<String>,
}

#[derive(Clone)]
pub enum Location {
    Here(Module),
    /// It is part of the language or of a dependency, or it is gone.
    Outside,
    /// It may be in the repository, under a name that a build tool gives it.
    Unknown,
}

impl Module {
    fn of_file(path: &str) -> Self {
        Self {
            files: vec![path.into()],
            folders: Vec::new(),
        }
    }

    fn or(self, otherwise: Location) -> Location {
        if self.files.is_empty() && self.folders.is_empty() {
            otherwise
        } else {
            Location::Here(self)
        }
    }
}

pub struct Modules<'a> {
    files: &'a HeadFiles,
    /// The name and the folder of each `go.mod`.
    go_modules: Vec<(String, &'a str)>,
}

impl<'a> Modules<'a> {
    pub fn new(files: &'a HeadFiles, read: impl Fn(&str) -> Option<String>) -> Self {
        let mut go_modules = Vec::new();
        for path in files.paths().filter(|path| last_part(path) == "go.mod") {
            let text = read(path).unwrap_or_default();
            if let Some(name) = text
                .lines()
                .find_map(|line| line.strip_prefix("module ")?.split_whitespace().next())
            {
                go_modules.push((name.trim_matches('"').to_owned(), folder_of(path)));
            }
        }
        Self { files, go_modules }
    }

    /// The module that the file `from` calls `written`. In Rust, that is only the first part of a
    /// path.
    pub fn locate(&self, from: &str, written: &str) -> Location {
        match Kin::of(from) {
            Kin::Python => self.python(from, written).or(Location::Outside),
            Kin::Javascript => self.javascript(from, written),
            Kin::Go => self.go(written).or(Location::Outside),
            Kin::Rust if ["std", "core", "alloc"].contains(&written) => Location::Outside,
            Kin::Rust => self.rust(from, written).or(Location::Unknown),
            _ => self.other(from, written).or(Location::Unknown),
        }
    }

    /// The submodule `name`, in Python or Rust.
    pub fn child(&self, kin: &Kin, parent: &Module, name: &str) -> Option<Module> {
        let stems: Vec<String> = parent
            .folders
            .iter()
            .map(|folder| joined(folder, name))
            .collect();
        let child = self.at(kin, &stems);
        // In Python a folder is a package even without a file of its own.
        let exists = !child.files.is_empty() || *kin == Kin::Python && !child.folders.is_empty();
        exists.then_some(child)
    }

    /// The files in this folder, which in Go and Java see each other's names.
    pub fn package(&self, kin: &Kin, folder: &str) -> Vec<String> {
        let inside = self.files.starting_with(joined(folder, ""));
        inside
            .filter(|path| folder_of(path) == folder && Kin::of(path) == *kin)
            .map(str::to_owned)
            .collect()
    }

    /// The module at these paths, which have no extensions. Each may be a file, a folder or both.
    fn at(&self, kin: &Kin, stems: &[impl AsRef<str>]) -> Module {
        let entries: &[&str] = match kin {
            Kin::Python => &["__init__"],
            Kin::Rust => &["mod", "lib", "main"],
            Kin::Javascript => &["index"],
            _ => &[],
        };
        let mut module = Module::default();
        for stem in stems.iter().map(AsRef::as_ref) {
            for own in entries
                .iter()
                .map(|entry| joined(stem, entry))
                .chain([stem.to_owned()])
            {
                let files = self.files.starting_with(format!("{own}."));
                module.files.extend(
                    files
                        .filter(|it| stem_of(it) == own && Kin::of(it) == *kin)
                        .map(str::to_owned),
                );
            }
            if *kin == Kin::Jvm {
                module.files.extend(self.package(kin, stem));
            } else if self
                .files
                .starting_with(joined(stem, ""))
                .any(|path| Kin::of(path) == *kin)
            {
                module.folders.push(stem.into());
            }
        }
        module
    }

    fn python(&self, from: &str, written: &str) -> Module {
        let dotted = written.trim_start_matches('.');
        let path = dotted.replace('.', "/");
        if dotted.len() < written.len() {
            let folder = (0..written.len() - dotted.len()).fold(from, |path, _| folder_of(path));
            return self.at(&Kin::Python, &[joined(folder, &path).trim_end_matches('/')]);
        }
        let mut stems = self.files.stems_ending_in(&path);
        stems.retain(|stem| {
            // An absolute import does not start inside a package, unless a script there imports its
            // neighbour.
            let root = &stem[..stem.len() - path.len()];
            root.is_empty()
                || root.trim_end_matches('/') == folder_of(from)
                || !self.files.has(&format!("{root}__init__.py"))
        });
        self.at(&Kin::Python, &stems)
    }

    fn javascript(&self, from: &str, written: &str) -> Location {
        // `export { a as b }` takes from the file itself.
        if written.is_empty() {
            return Location::Here(Module::of_file(from));
        }
        if written.starts_with('.') {
            let path = relative(from, written);
            if self.files.has(&path) {
                return Location::Here(Module::of_file(&path));
            }
            // TypeScript imports `a.ts` as `a.js`.
            let stem = if Kin::of(&path) == Kin::Javascript {
                stem_of(&path)
            } else {
                &path
            };
            return self.at(&Kin::Javascript, &[stem]).or(Location::Unknown);
        }
        // An alias such as `@/` or `@app/` stands for some folder.
        let is_alias = written.starts_with(['@', '~', '#', '$']);
        let path = written
            .split_once('/')
            .filter(|_| is_alias)
            .map_or(written, |(_, rest)| rest);
        let files = self
            .at(&Kin::Javascript, &self.files.stems_ending_in(path))
            .files;
        Module {
            files,
            folders: Vec::new(),
        }
        .or(Location::Unknown)
    }

    fn go(&self, written: &str) -> Module {
        let mut folders = vec![format!("vendor/{written}")];
        for (name, folder) in &self.go_modules {
            if let Some(rest) = written
                .strip_prefix(name)
                .filter(|rest| rest.is_empty() || rest.starts_with('/'))
            {
                folders.push(format!("{folder}{rest}").trim_start_matches('/').into());
            }
        }
        if self.go_modules.is_empty() {
            folders.extend(
                written
                    .match_indices('/')
                    .map(|(at, _)| written[at + 1..].to_owned()),
            );
            folders.push(written.into());
        }
        let mut files: Vec<String> = folders
            .iter()
            .flat_map(|folder| self.package(&Kin::Go, folder))
            .collect();
        files.retain(|path| !path.ends_with("_test.go"));
        Module {
            files,
            folders: Vec::new(),
        }
    }

    fn rust(&self, from: &str, name: &str) -> Module {
        let is_entry = ["mod.rs", "lib.rs", "main.rs"].contains(&last_part(from));
        let own_folder = if is_entry {
            folder_of(from)
        } else {
            stem_of(from)
        };
        let own = Module {
            files: vec![from.into()],
            folders: vec![own_folder.into()],
        };
        // A test or an example is the root of a crate of its own, with its modules beside it.
        let as_root = Module {
            files: vec![from.into()],
            folders: vec![folder_of(from).into()],
        };
        let is_root = |folder: &&str| {
            ["lib.rs", "main.rs"]
                .iter()
                .any(|name| self.files.has(&joined(folder, name)))
        };
        let mut above = std::iter::successors(Some(folder_of(from)), |it| {
            (!it.is_empty()).then(|| folder_of(it))
        });
        match name {
            "self" => own,
            "super" => self.at(&Kin::Rust, &[folder_of(own_folder)]),
            "crate" => above
                .find(is_root)
                .map_or(as_root, |folder| self.at(&Kin::Rust, &[folder])),
            _ => self.child(&Kin::Rust, &own, name).unwrap_or_default(),
        }
    }

    fn other(&self, from: &str, written: &str) -> Module {
        let kin = Kin::of(from);
        let beside = relative(from, written);
        if self.files.has(&beside) {
            return Module::of_file(&beside);
        }
        let is_file = written.contains('/') || written.contains('.') && Kin::of(written) == kin;
        let path = if is_file {
            stem_of(written).into()
        } else {
            written.replace("::", "/").replace(['.', '\\'], "/")
        };
        let parts: Vec<&str> = path
            .split('/')
            .filter(|it| !it.is_empty() && !it.starts_with(['.', '$']))
            .collect();
        self.at(&kin, &self.files.stems_ending_in(&parts.join("/")))
    }
}

/// The path that `written` leads to from the file `from`.
fn relative(from: &str, written: &str) -> String {
    let mut parts: Vec<&str> = folder_of(from).split_terminator('/').collect();
    for part in written.split('/') {
        if part == ".." {
            parts.pop();
        } else if !part.is_empty() && part != "." {
            parts.push(part);
        }
    }
    parts.join("/")
}
