//! Finds the files that an import names, by each language's rules as far as paths tell them.

use super::files::HeadFiles;
use crate::context::paths::{folder_of, join_path, last_part, stem_of};
use crate::syntax::LanguageGroup;

/// A module in the repository. It has several files if it is a package, or if the import is
/// ambiguous.
#[derive(Clone, Default)]
pub struct Module {
    pub files: Vec<String>,
    /// The folders that contain its submodules.
    pub folders: Vec<String>,
}

/// Where an import leads.
#[derive(Clone)]
pub enum Location {
    /// The module is in the repository.
    Local(Module),
    /// The module is part of the language or a dependency, or no longer exists.
    External,
    /// The module may be in the repository, under a name assigned by a build tool.
    Unknown,
}

impl Module {
    fn of_file(path: &str) -> Self {
        Self::of_files(vec![path.into()])
    }

    fn of_files(files: Vec<String>) -> Self {
        Self {
            files,
            folders: Vec::new(),
        }
    }

    fn with_folder(path: &str, folder: &str) -> Self {
        Self {
            files: vec![path.into()],
            folders: vec![folder.into()],
        }
    }

    /// Returns this module as a `Location`, or `otherwise` if it has no files or folders.
    fn or(self, otherwise: Location) -> Location {
        if self.files.is_empty() && self.folders.is_empty() {
            otherwise
        } else {
            Location::Local(self)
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
            let Some(text) = read(path) else {
                continue;
            };
            let name = text
                .lines()
                .find_map(|line| line.strip_prefix("module ")?.split_whitespace().next());
            if let Some(name) = name {
                go_modules.push((name.trim_matches('"').to_owned(), folder_of(path)));
            }
        }
        Self { files, go_modules }
    }

    /// Finds the module that the file `from` imports as `written`. For Rust, `written` is only the
    /// first segment of the path.
    pub fn locate(&self, from: &str, written: &str) -> Location {
        match LanguageGroup::of(from) {
            LanguageGroup::Python => self.python(from, written).or(Location::External),
            LanguageGroup::Javascript => self.javascript(from, written),
            LanguageGroup::Go => self.go(written).or(Location::External),
            LanguageGroup::Rust if ["std", "core", "alloc"].contains(&written) => {
                Location::External
            }
            LanguageGroup::Rust => self.rust(from, written).or(Location::Unknown),
            _ => self.other(from, written).or(Location::Unknown),
        }
    }

    /// The submodule `name`, in Python or Rust.
    pub fn child(&self, group: &LanguageGroup, parent: &Module, name: &str) -> Option<Module> {
        let stems: Vec<String> = parent
            .folders
            .iter()
            .map(|folder| join_path(folder, name))
            .collect();
        let child = self.at(group, &stems);
        // In Python a folder is a package even without a file of its own.
        let exists = !child.files.is_empty()
            || (*group == LanguageGroup::Python && !child.folders.is_empty());
        if exists { Some(child) } else { None }
    }

    /// The files in this folder, which in Go and Java see each other's names.
    pub fn package(&self, group: &LanguageGroup, folder: &str) -> Vec<String> {
        let inside = self.files.starting_with(join_path(folder, ""));
        inside
            .filter(|path| folder_of(path) == folder && LanguageGroup::of(path) == *group)
            .map(str::to_owned)
            .collect()
    }

    /// The module at these paths, which have no extensions. Each may be a file, a folder or both.
    fn at(&self, group: &LanguageGroup, stems: &[impl AsRef<str>]) -> Module {
        let entry_names: &[&str] = match group {
            LanguageGroup::Python => &["__init__"],
            LanguageGroup::Rust => &["mod", "lib", "main"],
            LanguageGroup::Javascript => &["index"],
            _ => &[],
        };

        let mut module = Module::default();
        for stem in stems.iter().map(AsRef::as_ref) {
            for name in entry_names {
                module
                    .files
                    .extend(self.files_with_stem(group, &join_path(stem, name)));
            }
            module.files.extend(self.files_with_stem(group, stem));

            if *group == LanguageGroup::Jvm {
                module.files.extend(self.package(group, stem));
            } else if self.has_code_under(group, stem) {
                module.folders.push(stem.into());
            }
        }
        module
    }

    fn files_with_stem(&self, group: &LanguageGroup, stem: &str) -> Vec<String> {
        self.files
            .starting_with(format!("{stem}."))
            .filter(|path| stem_of(path) == stem && LanguageGroup::of(path) == *group)
            .map(str::to_owned)
            .collect()
    }

    fn has_code_under(&self, group: &LanguageGroup, folder: &str) -> bool {
        self.files
            .starting_with(join_path(folder, ""))
            .any(|path| LanguageGroup::of(path) == *group)
    }

    fn python(&self, from: &str, written: &str) -> Module {
        let dotted = written.trim_start_matches('.');
        let path = dotted.replace('.', "/");
        let leading_dots = written.len() - dotted.len();
        if leading_dots > 0 {
            let mut folder = from;
            for _ in 0..leading_dots {
                folder = folder_of(folder);
            }
            return self.at(
                &LanguageGroup::Python,
                &[join_path(folder, &path).trim_end_matches('/')],
            );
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
        self.at(&LanguageGroup::Python, &stems)
    }

    fn javascript(&self, from: &str, written: &str) -> Location {
        // `export { a as b }` takes from the file itself.
        if written.is_empty() {
            return Location::Local(Module::of_file(from));
        }

        if written.starts_with('.') {
            let path = relative(from, written);
            if self.files.has(&path) {
                return Location::Local(Module::of_file(&path));
            }
            // TypeScript imports `a.ts` as `a.js`.
            let stem = if LanguageGroup::of(&path) == LanguageGroup::Javascript {
                stem_of(&path)
            } else {
                &path
            };
            return self
                .at(&LanguageGroup::Javascript, &[stem])
                .or(Location::Unknown);
        }

        let path = match written.split_once('/') {
            // An alias such as `@/` or `@app/` stands for some folder.
            Some((alias, rest)) if alias.starts_with(['@', '~', '#', '$']) => rest,
            _ => written,
        };
        let module = self.at(
            &LanguageGroup::Javascript,
            &self.files.stems_ending_in(path),
        );
        Module::of_files(module.files).or(Location::Unknown)
    }

    fn go(&self, written: &str) -> Module {
        let mut folders = vec![format!("vendor/{written}")];
        for (name, folder) in &self.go_modules {
            if let Some(rest) = written.strip_prefix(name)
                && (rest.is_empty() || rest.starts_with('/'))
            {
                folders.push(format!("{folder}{rest}").trim_start_matches('/').into());
            }
        }
        // Without a `go.mod`, any ending of the import's path may be the folder.
        if self.go_modules.is_empty() {
            for (at, _) in written.match_indices('/') {
                folders.push(written[at + 1..].into());
            }
            folders.push(written.into());
        }

        let mut files: Vec<String> = folders
            .iter()
            .flat_map(|folder| self.package(&LanguageGroup::Go, folder))
            .collect();
        files.retain(|path| !path.ends_with("_test.go"));
        Module::of_files(files)
    }

    fn rust(&self, from: &str, name: &str) -> Module {
        let is_entry = ["mod.rs", "lib.rs", "main.rs"].contains(&last_part(from));
        let own_folder = if is_entry {
            folder_of(from)
        } else {
            stem_of(from)
        };
        let own = Module::with_folder(from, own_folder);
        match name {
            "self" => own,
            "super" => self.at(&LanguageGroup::Rust, &[folder_of(own_folder)]),
            "crate" => self.rust_crate_root(from),
            _ => self
                .child(&LanguageGroup::Rust, &own, name)
                .unwrap_or_default(),
        }
    }

    fn rust_crate_root(&self, from: &str) -> Module {
        let mut folder = folder_of(from);
        loop {
            if ["lib.rs", "main.rs"]
                .iter()
                .any(|name| self.files.has(&join_path(folder, name)))
            {
                return self.at(&LanguageGroup::Rust, &[folder]);
            }
            if folder.is_empty() {
                // A test or an example is the root of its own crate, with its modules beside it.
                return Module::with_folder(from, folder_of(from));
            }
            folder = folder_of(folder);
        }
    }

    fn other(&self, from: &str, written: &str) -> Module {
        let group = LanguageGroup::of(from);
        let beside = relative(from, written);
        if self.files.has(&beside) {
            return Module::of_file(&beside);
        }
        let is_file =
            written.contains('/') || written.contains('.') && LanguageGroup::of(written) == group;
        let path = if is_file {
            stem_of(written).into()
        } else {
            written.replace("::", "/").replace(['.', '\\'], "/")
        };
        let parts: Vec<&str> = path
            .split('/')
            .filter(|part| !part.is_empty() && !part.starts_with(['.', '$']))
            .collect();
        self.at(&group, &self.files.stems_ending_in(&parts.join("/")))
    }
}

/// Resolves the relative path `written` against the folder of the file `from`.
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
