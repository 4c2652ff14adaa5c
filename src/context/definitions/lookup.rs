//! Looks one name up: in a file, through its imports and their re-exports, in its package, or in
//! the whole head.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use super::files::{HeadFiles, joined};
use super::modules::{Location, Module, Modules};
use super::outline::{Definition, Outline};
use super::source::{Hash, Source, hash_lines};
use crate::context::checkout::folder_of;
use crate::context::in_parallel;
use crate::git::Objects;
use crate::syntax::{Import, Kin, guess_items, is_test_path, mask};

/// What a name may stand for.
#[derive(Clone)]
pub enum Target {
    /// One of the definitions that a file has by this name, by its position among them.
    Definition {
        file: Rc<Outline>,
        name: String,
        position: usize,
    },
    Module(Module),
    /// Text that gives the name its meaning without being a definition of it.
    Text(Hash),
    /// An import that leads out of the repository. Where it leads is all there is to compare.
    Outside(Hash),
    /// Any definition with this name.
    Search(String, Scope),
}

/// Which definitions of a name a search may mean.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Scope {
    /// Those that belong to no type.
    Free,
    /// Those of the type with this name, and those that a Rust trait may give it.
    MemberOf(String),
    Any,
}

/// The paths and names that one lookup has passed through. Modules can import each other.
type Seen = HashSet<(String, String)>;

/// The hash of each name that a file defines, with that file's path, in order. It holds no text, to
/// stay small.
type Index<'a> = Vec<(u64, &'a str)>;

pub struct Lookup<'a> {
    files: &'a HeadFiles,
    objects: Option<Objects>,
    modules: Modules<'a>,
    outlines: RefCell<HashMap<String, Rc<Outline>>>,
    indexes: RefCell<HashMap<Kin, Rc<Index<'a>>>>,
    hasher: RandomState,
}

impl<'a> Lookup<'a> {
    pub fn new(files: &'a HeadFiles) -> Self {
        let objects = files.objects();
        let modules = Modules::new(files, |path| files.read(&objects, path));
        Self {
            files,
            objects,
            modules,
            outlines: RefCell::default(),
            indexes: RefCell::default(),
            hasher: RandomState::new(),
        }
    }

    /// None for a file that the head does not have.
    pub fn read(&self, path: &str) -> Option<String> {
        let text = self.files.read(&self.objects, path);
        if text.is_none() && self.files.has(path) {
            self.files.fail(format!("{path} is too large to read"));
        }
        text
    }

    pub fn outline(&self, path: &str) -> Rc<Outline> {
        if let Some(outline) = self.outlines.borrow().get(path) {
            return Rc::clone(outline);
        }
        let text = self.read(path).unwrap_or_default();
        self.outline_of(&Source::new(path, &text, &mask(&Kin::of(path), &text)))
    }

    pub fn outline_of(&self, source: &Source) -> Rc<Outline> {
        let mut outlines = self.outlines.borrow_mut();
        Rc::clone(
            outlines
                .entry(source.path.into())
                .or_insert_with(|| Rc::new(Outline::of(source))),
        )
    }

    /// What `name` is where it stands alone in `file`.
    pub fn name(&self, file: &Rc<Outline>, name: &str) -> Vec<Target> {
        let mut targets = self.in_file(file, name, &mut Seen::new());
        if targets.is_empty() {
            for path in self.seen_without_import(file) {
                targets.extend(definitions(&self.outline(&path), name, |it| {
                    it.owner.is_none()
                }));
            }
        }
        targets
    }

    fn seen_without_import(&self, file: &Outline) -> Vec<String> {
        let mut paths = Vec::new();
        if matches!(file.kin, Kin::Go | Kin::Jvm) {
            paths = self.modules.package(&file.kin, folder_of(&file.path));
            paths.retain(|path| is_test_path(&file.path) || !path.ends_with("_test.go"));
        } else if file.kin == Kin::Python && is_test_path(&file.path) {
            // These hold pytest's fixtures.
            let mut folder = file.path.as_str();
            while !folder.is_empty() {
                folder = folder_of(folder);
                paths.push(joined(folder, "conftest.py"));
            }
        }
        paths
    }

    pub fn import(&self, file: &Rc<Outline>, import: &Import) -> Vec<Target> {
        self.imported(file, import, &Seen::new())
    }

    pub fn in_module(&self, kin: &Kin, module: &Module, name: &str) -> Vec<Target> {
        self.required_from(kin, module, name, &Seen::new())
    }

    pub fn locate(&self, file: &Outline, written: &str) -> Location {
        self.modules.locate(&file.path, written)
    }

    pub fn whole(&self, module: &Module) -> Vec<Target> {
        module
            .files
            .iter()
            .map(|path| Target::Text(self.outline(path).hash))
            .collect()
    }

    /// The definitions of `name` in the whole head that `user` can mean. Code that is no test uses
    /// nothing of a test.
    pub fn search(&self, user: &Outline, name: &str, scope: &Scope) -> Vec<Target> {
        let index = self.index(&user.kin);
        let key = self.hasher.hash_one(name);
        let entries = index[index.partition_point(|(own, _)| *own < key)..]
            .iter()
            .take_while(|(own, _)| *own == key);
        let mut targets = Vec::new();
        for (_, path) in entries.filter(|(_, path)| is_test_path(&user.path) || !is_test_path(path))
        {
            let file = self.outline(path);
            let is_trait = |owner: &str| file.named(owner).iter().any(|it| it.is_trait);
            let fits = |definition: &Definition| match (scope, &definition.owner) {
                _ if definition.is_local => false,
                (Scope::Any, _) => true,
                (Scope::Free, owner) => owner.is_none(),
                (Scope::MemberOf(name), owner) => {
                    owner.as_ref().is_some_and(|it| it == name || is_trait(it))
                }
            };
            targets.extend(definitions(&file, name, fits));
        }
        targets
    }

    /// The first search in a language reads all of its files.
    fn index(&self, kin: &Kin) -> Rc<Index<'a>> {
        let files = self.files;
        let hasher = &self.hasher;
        let build = || {
            let paths: Vec<&str> = files.paths().filter(|path| Kin::of(path) == *kin).collect();
            let entries_of = |objects: &Option<Objects>, path: &&'a str| {
                let items = guess_items(
                    kin,
                    &mask(kin, &files.read(objects, path).unwrap_or_default()),
                );
                items
                    .iter()
                    .map(|item| (hasher.hash_one(item.name.as_str()), *path))
                    .collect::<Index>()
            };
            let mut index = in_parallel(&paths, || files.objects(), entries_of).concat();
            index.sort_unstable();
            index.dedup();
            Rc::new(index)
        };
        Rc::clone(
            self.indexes
                .borrow_mut()
                .entry(kin.clone())
                .or_insert_with(build),
        )
    }

    fn in_file(&self, file: &Rc<Outline>, name: &str, seen: &mut Seen) -> Vec<Target> {
        if self.files.has_failed() || !seen.insert((file.path.clone(), name.to_owned())) {
            return Vec::new();
        }
        let mut targets = definitions(file, name, |it| {
            it.owner.is_none() || !file.kin.needs_receiver()
        });
        for import in file
            .imports
            .iter()
            .filter(|import| import.name.as_deref() == Some(name))
        {
            targets.extend(self.imported(file, import, seen));
        }
        // Where a file runs from top to bottom, what it takes in later can replace what it has.
        if targets.is_empty() || matches!(file.kin, Kin::Python | Kin::Shell | Kin::Make) {
            for import in file.imports.iter().filter(|import| import.name.is_none()) {
                for target in self.imported(file, import, seen) {
                    if let Target::Module(module) = target {
                        targets.extend(self.offered_by(&file.kin, &module, name, seen));
                    }
                }
            }
        }
        targets
    }

    fn imported(&self, file: &Rc<Outline>, import: &Import, seen: &Seen) -> Vec<Target> {
        // A path in Rust is followed part by part, since each may be a re-export or a type.
        let mut parts: Vec<&str> = if file.kin == Kin::Rust {
            import.module.split("::").collect()
        } else {
            vec![&import.module]
        };
        parts.extend(import.item.as_deref());
        let written = hash_lines(parts.iter().copied());
        let mut targets = match self.locate(file, parts[0]) {
            Location::Here(module) => vec![Target::Module(module)],
            Location::Outside => return vec![Target::Outside(written)],
            Location::Unknown => {
                let name = import
                    .item
                    .as_ref()
                    .filter(|item| *item != "default")
                    .or(import.name.as_ref());
                let mut targets = vec![Target::Text(written)];
                targets.extend(name.map(|name| Target::Search(name.clone(), Scope::Free)));
                return targets;
            }
        };
        for (position, part) in parts.iter().enumerate().skip(1) {
            let is_item = import.item.is_some() && position + 1 == parts.len();
            let step = |target| match target {
                Target::Module(module) => match self.modules.child(&file.kin, &module, part) {
                    Some(child) if !is_item => vec![Target::Module(child)],
                    _ => self.required_from(&file.kin, &module, part, seen),
                },
                other => vec![other],
            };
            targets = targets.into_iter().flat_map(step).collect();
        }
        targets
    }

    /// What `module` has by this name. If it seems to have nothing, it may make the name in a way
    /// that is not understood, so all of it counts.
    fn required_from(&self, kin: &Kin, module: &Module, name: &str, seen: &Seen) -> Vec<Target> {
        if let (Kin::Rust, "super", Some(path)) = (kin, name, module.files.first())
            && let Location::Here(parent) = self.modules.locate(path, name)
        {
            return vec![Target::Module(parent)];
        }
        // Another import may lead to the same name, and must find it too.
        let mut targets = self.offered_by(kin, module, name, &mut seen.clone());
        if targets.is_empty() {
            targets = self.whole(module);
            targets.push(Target::Text(hash_lines([name])));
            if name != "default" {
                targets.push(Target::Search(name.into(), Scope::Free));
            }
        }
        targets
    }

    fn offered_by(&self, kin: &Kin, module: &Module, name: &str, seen: &mut Seen) -> Vec<Target> {
        let mut targets = Vec::new();
        for file in module.files.iter().map(|path| self.outline(path)) {
            match kin {
                // There a file does not pass on what it imports.
                Kin::Go | Kin::Jvm => {
                    targets.extend(definitions(&file, name, |it| it.owner.is_none()))
                }
                _ => targets.extend(self.in_file(&file, name, seen)),
            }
        }
        if matches!(kin, Kin::Python | Kin::Rust) {
            targets.extend(self.modules.child(kin, module, name).map(Target::Module));
        }
        targets
    }
}

/// The definitions of `name` in `file` that fit.
pub fn definitions(
    file: &Rc<Outline>,
    name: &str,
    fits: impl Fn(&Definition) -> bool,
) -> Vec<Target> {
    let found = file
        .named(name)
        .iter()
        .enumerate()
        .filter(|(_, definition)| fits(definition));
    found
        .map(|(position, _)| Target::Definition {
            file: Rc::clone(file),
            name: name.into(),
            position,
        })
        .collect()
}
