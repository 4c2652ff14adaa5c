//! Follows a reference such as `shop.Cart().total` name by name, and hashes the definitions on its
//! way.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use sha2::{Digest, Sha256};

use super::lookup::{Lookup, Scope, Target, matching_definitions};
use super::modules::Location;
use super::outline::Outline;
use super::source::Hash;
use crate::syntax::{Import, ItemKind, LanguageGroup, Reference, Segment, is_test_path};

/// How many steps are taken from a constant to the names in its value, or from a class to its base.
const MAX_STEPS: usize = 3;

pub struct Resolver<'a> {
    pub lookup: Lookup<'a>,
    /// Cached hashes, keyed by their subject and the number of remaining steps.
    hashes: RefCell<HashMap<(Key, usize), Option<Hash>>>,
    /// Cached lookups, keyed by path and name.
    names: RefCell<HashMap<(String, String), Vec<Target>>>,
}

/// The subject of a cached hash.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Definition {
        path: String,
        name: String,
        position: usize,
    },
    Search {
        group: LanguageGroup,
        is_for_test: bool,
        name: String,
        scope: Scope,
    },
}

impl<'a> Resolver<'a> {
    pub fn new(lookup: Lookup<'a>) -> Self {
        Self {
            lookup,
            hashes: RefCell::default(),
            names: RefCell::default(),
        }
    }

    /// The hashes of all that `reference` may mean.
    /// `owner` is the type whose method holds the reference.
    pub fn hashes(
        &self,
        file: &Rc<Outline>,
        owner: Option<&str>,
        reference: &Reference,
    ) -> Vec<Hash> {
        self.hashes_of(file, &self.follow(file, owner, reference), MAX_STEPS)
    }

    pub fn hashes_of_import(&self, file: &Rc<Outline>, import: &Import) -> Vec<Hash> {
        self.hashes_of(file, &self.lookup.import(file, import), MAX_STEPS)
    }

    /// Returns every target that any segment of `reference` may refer to.
    pub fn follow(
        &self,
        file: &Rc<Outline>,
        owner: Option<&str>,
        reference: &Reference,
    ) -> Vec<Target> {
        let mut targets = self.first(file, owner, reference);
        let mut passed = targets.clone();
        for pair in reference.segments.windows(2) {
            targets = self.member(&file.group, &targets, &pair[0], &pair[1]);
            passed.extend(targets.iter().cloned());
        }
        // A script may export one function or value in place of names.
        for target in targets {
            if let (LanguageGroup::Javascript, Target::Module(module)) = (&file.group, target) {
                passed.extend(self.lookup.whole(&module));
            }
        }
        passed
    }

    /// Returns the possible targets of the first segment of `reference`.
    fn first(&self, file: &Rc<Outline>, owner: Option<&str>, reference: &Reference) -> Vec<Target> {
        let first = &reference.segments[0];
        if reference.is_member {
            return search_by_name(&file.group, None, first);
        }
        if file.group == LanguageGroup::Rust && first.is_scope {
            match self.lookup.locate(file, &first.name) {
                Location::Local(module) => return vec![Target::Module(module)],
                Location::External => return vec![Target::External(Hash::default())],
                Location::Unknown => {}
            }
        }

        let is_self = ["self", "this", "cls", "Self"].contains(&first.name.as_str());
        let name = if is_self {
            owner.unwrap_or(&first.name)
        } else {
            &first.name
        };
        let mut targets = self.look_up_cached(file, name);

        let is_capitalised = name.starts_with(char::is_uppercase);
        let may_be_elsewhere = match file.group {
            // A header only declares what another file defines.
            LanguageGroup::C => true,
            _ if !targets.is_empty() || !file.named(name).is_empty() => false,
            // In these languages, a name from another file must be imported unless it is a macro or
            // a global.
            LanguageGroup::Go | LanguageGroup::Rust => first.is_called && !is_capitalised,
            LanguageGroup::Python | LanguageGroup::Javascript | LanguageGroup::Jvm => {
                first.is_called || is_capitalised
            }
            _ => true,
        };
        if may_be_elsewhere {
            // A lower-case name that is not called, such as `total`, is a variable and not a member
            // of another type.
            let is_variable =
                !first.is_called && !is_capitalised && file.group != LanguageGroup::Ruby;
            let scope = if file.group.needs_receiver() || is_variable {
                Scope::Free
            } else {
                Scope::Any
            };
            targets.push(Target::Search(name.into(), scope));
        }
        targets
    }

    fn look_up_cached(&self, file: &Rc<Outline>, name: &str) -> Vec<Target> {
        let key = (file.path.clone(), name.to_owned());
        let mut names = self.names.borrow_mut();
        names
            .entry(key)
            .or_insert_with(|| self.lookup.name(file, name))
            .clone()
    }

    /// Returns the possible targets of `segment`, given the `targets` of the `previous` segment.
    fn member(
        &self,
        group: &LanguageGroup,
        targets: &[Target],
        previous: &Segment,
        segment: &Segment,
    ) -> Vec<Target> {
        let mut members = Vec::new();
        let mut is_unknown = targets.is_empty();
        for target in targets {
            match target {
                Target::Module(module) => {
                    members.extend(self.lookup.in_module(group, module, &segment.name))
                }
                Target::External(_) if !previous.is_called => members.push(target.clone()),
                Target::Definition {
                    file,
                    name,
                    position,
                } if file.named(name)[*position].kind == ItemKind::Type => {
                    let own = matching_definitions(file, &segment.name, |member| {
                        member.owner.as_ref() == Some(name)
                    });
                    is_unknown |= own.is_empty();
                    members.extend(own);
                }
                _ => is_unknown = true,
            }
        }
        if is_unknown {
            members.extend(search_by_name(group, Some(previous), segment));
        }
        members
    }

    fn hashes_of(&self, user: &Outline, targets: &[Target], steps: usize) -> Vec<Hash> {
        targets
            .iter()
            .filter_map(|target| self.hash_of(user, target, steps))
            .collect()
    }

    /// Returns the hash of a target, or `None` for a module or a search without results.
    fn hash_of(&self, user: &Outline, target: &Target, steps: usize) -> Option<Hash> {
        match target {
            Target::Module(_) => None,
            Target::Text(hash) | Target::External(hash) => Some(*hash),
            Target::Definition {
                file,
                name,
                position,
            } => self.hash_of_definition(file, name, *position, steps),
            Target::Search(name, scope) => self.hash_of_search(user, name, scope),
        }
    }

    fn hash_of_definition(
        &self,
        file: &Rc<Outline>,
        name: &str,
        position: usize,
        steps: usize,
    ) -> Option<Hash> {
        let key = Key::Definition {
            path: file.path.clone(),
            name: name.into(),
            position,
        };
        self.combined(key, steps, || {
            let definition = &file.named(name)[position];
            let mut hashes = vec![definition.hash];
            if steps > 0 {
                for reference in &definition.dependencies {
                    let targets = self.follow(file, definition.owner.as_deref(), reference);
                    hashes.extend(self.hashes_of(file, &targets, steps - 1));
                }
            }
            hashes
        })
    }

    fn hash_of_search(&self, user: &Outline, name: &str, scope: &Scope) -> Option<Hash> {
        let key = Key::Search {
            group: user.group.clone(),
            is_for_test: is_test_path(&user.path),
            name: name.into(),
            scope: scope.clone(),
        };
        // Do not follow the dependencies of search results. Most results are false matches, and
        // their dependencies would span the repository.
        self.combined(key, 0, || {
            self.hashes_of(user, &self.lookup.search(user, name, scope), 0)
        })
    }

    /// Combines the hashes that `find` returns into one, regardless of their order, and caches it.
    fn combined(&self, key: Key, steps: usize, find: impl FnOnce() -> Vec<Hash>) -> Option<Hash> {
        let key = (key, steps);
        if let Some(hash) = self.hashes.borrow().get(&key) {
            return *hash;
        }

        let mut hashes = find();
        hashes.sort_unstable();
        hashes.dedup();
        let hash = if hashes.is_empty() {
            None
        } else {
            Some(Sha256::digest(hashes.concat()).into())
        };
        self.hashes.borrow_mut().insert(key, hash);
        hash
    }
}

/// Returns a search for a member whose receiver has an unknown type.
fn search_by_name(
    group: &LanguageGroup,
    previous: Option<&Segment>,
    segment: &Segment,
) -> Vec<Target> {
    let scope = match previous.filter(|previous| previous.is_scope) {
        _ if *group != LanguageGroup::Rust => Scope::Any,
        // `T::new` or `Self::new`
        Some(path) if path.name.len() == 1 || path.name == "Self" => Scope::Any,
        // `Cart::new`
        Some(path) if path.name.starts_with(char::is_uppercase) => {
            Scope::MemberOf(path.name.clone())
        }
        // `cart::total`
        Some(_) => Scope::Free,
        // `cart.total()`
        None if segment.is_called => Scope::Any,
        // A field is part of its type's definition.
        None => return Vec::new(),
    };
    vec![Target::Search(segment.name.clone(), scope)]
}
