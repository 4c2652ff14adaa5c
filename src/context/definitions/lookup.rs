//! Looks one name up: in a file, through its imports and their re-exports, in its package, or in
//! the whole head.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use super::files::HeadFiles;
use super::modules::{Location, Module, Modules};
use super::outline::{Definition, Outline};
use super::source::{Hash, ParsedFile, hash_lines};
use crate::context::parallel::map_in_parallel;
use crate::context::paths::{folder_of, join_path};
use crate::git::Objects;
use crate::syntax::{Import, LanguageGroup, guess_items, is_test_path, mask};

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
    External(Hash),
    /// Any definition with this name.
    Search(String, Scope),
}

/// Which definitions of a name a search may mean.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Scope {
    /// Definitions that do not belong to a type.
    Free,
    /// Members of the type with this name, including any that a Rust trait may provide.
    MemberOf(String),
    Any,
}

/// The (path, name) pairs that one lookup has visited. This stops import cycles.
type Visited = HashSet<(String, String)>;

/// A sorted list of (hash of a defined name, path of the defining file). Names are hashed to save
/// memory.
type Index<'a> = Vec<(u64, &'a str)>;

pub struct Lookup<'a> {
    files: &'a HeadFiles,
    objects: Option<Objects>,
    modules: Modules<'a>,
    outlines: RefCell<HashMap<String, Rc<Outline>>>,
    indexes: RefCell<HashMap<LanguageGroup, Rc<Index<'a>>>>,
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

    /// Returns the text of a file, or `None` if the head does not have it or it cannot be read.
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
        self.outline_of(&ParsedFile::new(
            path,
            &text,
            &mask(&LanguageGroup::of(path), &text),
        ))
    }

    pub fn outline_of(&self, parsed: &ParsedFile) -> Rc<Outline> {
        let mut outlines = self.outlines.borrow_mut();
        let outline = outlines
            .entry(parsed.path.into())
            .or_insert_with(|| Rc::new(Outline::of(parsed)));
        Rc::clone(outline)
    }

    /// Resolves an unqualified `name` in `file`.
    pub fn name(&self, file: &Rc<Outline>, name: &str) -> Vec<Target> {
        let mut targets = self.in_file(file, name, &mut Visited::new());
        if targets.is_empty() {
            for path in self.visible_without_import(file) {
                targets.extend(free_definitions(&self.outline(&path), name));
            }
        }
        targets
    }

    /// The files whose names `file` can use without importing them.
    fn visible_without_import(&self, file: &Outline) -> Vec<String> {
        let mut paths = Vec::new();
        if matches!(file.group, LanguageGroup::Go | LanguageGroup::Jvm) {
            paths = self.modules.package(&file.group, folder_of(&file.path));
            paths.retain(|path| is_test_path(&file.path) || !path.ends_with("_test.go"));
        } else if file.group == LanguageGroup::Python && is_test_path(&file.path) {
            // pytest makes the fixtures in each enclosing `conftest.py` visible.
            let mut folder = file.path.as_str();
            while !folder.is_empty() {
                folder = folder_of(folder);
                paths.push(join_path(folder, "conftest.py"));
            }
        }
        paths
    }

    /// Resolves one of the imports of `file`.
    pub fn import(&self, file: &Rc<Outline>, import: &Import) -> Vec<Target> {
        self.imported(file, import, &Visited::new())
    }

    /// Resolves `name` as a member of `module`.
    pub fn in_module(&self, group: &LanguageGroup, module: &Module, name: &str) -> Vec<Target> {
        self.required_from(group, module, name, &Visited::new())
    }

    pub fn locate(&self, file: &Outline, written: &str) -> Location {
        self.modules.locate(&file.path, written)
    }

    /// Returns a target for the whole text of each file in `module`.
    pub fn whole(&self, module: &Module) -> Vec<Target> {
        module
            .files
            .iter()
            .map(|path| Target::Text(self.outline(path).hash))
            .collect()
    }

    /// Searches the whole head for definitions of `name` that the file `user` could refer to.
    /// Definitions in tests are skipped unless `user` is itself a test.
    pub fn search(&self, user: &Outline, name: &str, scope: &Scope) -> Vec<Target> {
        let index = self.index(&user.group);
        let key = self.hasher.hash_one(name);
        let first = index.partition_point(|(hash, _)| *hash < key);
        let is_for_test = is_test_path(&user.path);

        let mut targets = Vec::new();
        for (_, path) in index[first..].iter().take_while(|(hash, _)| *hash == key) {
            if !is_for_test && is_test_path(path) {
                continue;
            }
            let file = self.outline(path);
            targets.extend(matching_definitions(&file, name, |definition| {
                is_in_scope(&file, definition, scope)
            }));
        }
        targets
    }

    /// Returns the index for a language. The first call reads all files in that language.
    fn index(&self, group: &LanguageGroup) -> Rc<Index<'a>> {
        let mut indexes = self.indexes.borrow_mut();
        let index = indexes
            .entry(group.clone())
            .or_insert_with(|| Rc::new(build_index(self.files, group, &self.hasher)));
        Rc::clone(index)
    }

    /// Returns what `file` defines or imports under `name`.
    fn in_file(&self, file: &Rc<Outline>, name: &str, visited: &mut Visited) -> Vec<Target> {
        if self.files.has_failed() || !visited.insert((file.path.clone(), name.to_owned())) {
            return Vec::new();
        }

        let mut targets = matching_definitions(file, name, |definition| {
            definition.owner.is_none() || !file.group.needs_receiver()
        });
        for import in &file.imports {
            if import.name.as_deref() == Some(name) {
                targets.extend(self.imported(file, import, visited));
            }
        }

        // Try wildcard imports. In languages that run top to bottom, these can also override the
        // file's own definitions.
        if targets.is_empty()
            || matches!(
                file.group,
                LanguageGroup::Python | LanguageGroup::Shell | LanguageGroup::Make
            )
        {
            for import in file.imports.iter().filter(|import| import.name.is_none()) {
                for target in self.imported(file, import, visited) {
                    if let Target::Module(module) = target {
                        targets.extend(self.offered_by(&file.group, &module, name, visited));
                    }
                }
            }
        }
        targets
    }

    fn imported(&self, file: &Rc<Outline>, import: &Import, visited: &Visited) -> Vec<Target> {
        // A path in Rust is followed part by part, since each may be a re-export or a type.
        let mut parts: Vec<&str> = if file.group == LanguageGroup::Rust {
            import.module.split("::").collect()
        } else {
            vec![&import.module]
        };
        parts.extend(import.item.as_deref());
        let path_hash = hash_lines(parts.iter().copied());

        let mut targets = match self.locate(file, parts[0]) {
            Location::Local(module) => vec![Target::Module(module)],
            Location::External => return vec![Target::External(path_hash)],
            Location::Unknown => {
                let mut targets = vec![Target::Text(path_hash)];
                let item = import.item.as_ref().filter(|item| *item != "default");
                if let Some(name) = item.or(import.name.as_ref()) {
                    targets.push(Target::Search(name.clone(), Scope::Free));
                }
                return targets;
            }
        };

        for (position, part) in parts.iter().enumerate().skip(1) {
            let is_item = import.item.is_some() && position + 1 == parts.len();
            for target in std::mem::take(&mut targets) {
                let Target::Module(module) = target else {
                    targets.push(target);
                    continue;
                };
                match self.modules.child(&file.group, &module, part) {
                    Some(child) if !is_item => targets.push(Target::Module(child)),
                    _ => targets.extend(self.required_from(&file.group, &module, part, visited)),
                }
            }
        }
        targets
    }

    /// Resolves a name that `module` is expected to provide. If it is not found, the module may
    /// define it in a way that we do not recognise, so the whole module is returned.
    fn required_from(
        &self,
        group: &LanguageGroup,
        module: &Module,
        name: &str,
        visited: &Visited,
    ) -> Vec<Target> {
        if let (LanguageGroup::Rust, "super", Some(path)) = (group, name, module.files.first())
            && let Location::Local(parent) = self.modules.locate(path, name)
        {
            return vec![Target::Module(parent)];
        }
        // Another import may lead to the same name, and must find it too.
        let mut targets = self.offered_by(group, module, name, &mut visited.clone());
        if targets.is_empty() {
            targets = self.whole(module);
            targets.push(Target::Text(hash_lines([name])));
            if name != "default" {
                targets.push(Target::Search(name.into(), Scope::Free));
            }
        }
        targets
    }

    /// Returns what `module` is known to provide under `name`, which may be nothing.
    fn offered_by(
        &self,
        group: &LanguageGroup,
        module: &Module,
        name: &str,
        visited: &mut Visited,
    ) -> Vec<Target> {
        let mut targets = Vec::new();
        for path in &module.files {
            let file = self.outline(path);
            match group {
                // These languages do not re-export imports.
                LanguageGroup::Go | LanguageGroup::Jvm => {
                    targets.extend(free_definitions(&file, name))
                }
                _ => targets.extend(self.in_file(&file, name, visited)),
            }
        }
        if matches!(group, LanguageGroup::Python | LanguageGroup::Rust)
            && let Some(child) = self.modules.child(group, module, name)
        {
            targets.push(Target::Module(child));
        }
        targets
    }
}

fn build_index<'a>(files: &'a HeadFiles, group: &LanguageGroup, hasher: &RandomState) -> Index<'a> {
    let paths: Vec<&str> = files
        .paths()
        .filter(|path| LanguageGroup::of(path) == *group)
        .collect();
    let index_file = |objects: &Option<Objects>, path: &&'a str| -> Index<'a> {
        // A file that is too large is data. `files` records any other failure.
        let text = files.read(objects, path).unwrap_or_default();
        let items = guess_items(group, &mask(group, &text));
        items
            .iter()
            .map(|item| (hasher.hash_one(item.name.as_str()), *path))
            .collect()
    };

    let mut index = map_in_parallel(&paths, || files.objects(), index_file).concat();
    index.sort_unstable();
    index.dedup();
    index
}

fn is_in_scope(file: &Outline, definition: &Definition, scope: &Scope) -> bool {
    if definition.is_local {
        return false;
    }
    match (scope, &definition.owner) {
        (Scope::Any, _) => true,
        (Scope::Free, owner) => owner.is_none(),
        (Scope::MemberOf(_), None) => false,
        (Scope::MemberOf(name), Some(owner)) => {
            owner == name || file.named(owner).iter().any(|owner| owner.is_trait)
        }
    }
}

/// The definitions of `name` in `file` that belong to no type.
fn free_definitions(file: &Rc<Outline>, name: &str) -> Vec<Target> {
    matching_definitions(file, name, |definition| definition.owner.is_none())
}

/// The definitions of `name` in `file` that `is_wanted` accepts.
pub fn matching_definitions(
    file: &Rc<Outline>,
    name: &str,
    is_wanted: impl Fn(&Definition) -> bool,
) -> Vec<Target> {
    let mut targets = Vec::new();
    for (position, definition) in file.named(name).iter().enumerate() {
        if is_wanted(definition) {
            targets.push(Target::Definition {
                file: Rc::clone(file),
                name: name.into(),
                position,
            });
        }
    }
    targets
}
