//! Follows a reference such as `shop.Cart().total` name by name, and hashes the definitions on its
//! way.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use sha2::{Digest, Sha256};

use super::lookup::{Lookup, Scope, Target, definitions};
use super::modules::Location;
use super::outline::Outline;
use super::source::Hash;
use crate::syntax::{Import, ItemKind, Kin, Reference, Segment, is_test_path};

/// How many steps are taken from a constant to the names in its value, or from a class to its base.
const MAX_STEPS: usize = 3;

pub struct Resolver<'a> {
    pub lookup: Lookup<'a>,
    hashes: RefCell<HashMap<(Key, usize), Option<Hash>>>,
    names: RefCell<HashMap<(String, String), Vec<Target>>>,
}

/// What a hash was worked out for.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Definition {
        path: String,
        name: String,
        position: usize,
    },
    Search {
        kin: Kin,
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

    /// All that each name of the reference may stand for.
    fn follow(
        &self,
        file: &Rc<Outline>,
        owner: Option<&str>,
        reference: &Reference,
    ) -> Vec<Target> {
        let mut targets = self.first(file, owner, reference);
        let mut passed = targets.clone();
        for pair in reference.segments.windows(2) {
            targets = self.member(&file.kin, &targets, &pair[0], &pair[1]);
            passed.extend(targets.iter().cloned());
        }
        // A script may export one function or value in place of names.
        for target in targets {
            if let (Kin::Javascript, Target::Module(module)) = (&file.kin, target) {
                passed.extend(self.lookup.whole(&module));
            }
        }
        passed
    }

    fn first(&self, file: &Rc<Outline>, owner: Option<&str>, reference: &Reference) -> Vec<Target> {
        let first = &reference.segments[0];
        if reference.is_member {
            return by_name(&file.kin, None, first);
        }
        if file.kin == Kin::Rust && first.is_scope {
            match self.lookup.locate(file, &first.name) {
                Location::Here(module) => return vec![Target::Module(module)],
                Location::Outside => return vec![Target::Outside(Hash::default())],
                Location::Unknown => {}
            }
        }
        let is_self = ["self", "this", "cls", "Self"].contains(&first.name.as_str());
        let name = if is_self {
            owner.unwrap_or(&first.name)
        } else {
            &first.name
        };
        let key = (file.path.clone(), name.to_owned());
        let mut targets = self
            .names
            .borrow_mut()
            .entry(key)
            .or_insert_with(|| self.lookup.name(file, name))
            .clone();

        let may_be_elsewhere = match file.kin {
            // A header only declares what another file defines.
            Kin::C => true,
            _ if !targets.is_empty() || !file.named(name).is_empty() => false,
            // There a name from another file is imported, unless it is a macro or a global.
            Kin::Go | Kin::Rust => first.is_called && !name.starts_with(char::is_uppercase),
            Kin::Python | Kin::Javascript | Kin::Jvm => {
                first.is_called || name.starts_with(char::is_uppercase)
            }
            _ => true,
        };
        if may_be_elsewhere {
            // A lone name in small letters is a variable, and no field of some other type.
            let is_variable =
                !first.is_called && !name.starts_with(char::is_uppercase) && file.kin != Kin::Ruby;
            let scope = if file.kin.needs_receiver() || is_variable {
                Scope::Free
            } else {
                Scope::Any
            };
            targets.push(Target::Search(name.into(), scope));
        }
        targets
    }

    /// What `segment` may be, where `previous` may be any of `targets`.
    fn member(
        &self,
        kin: &Kin,
        targets: &[Target],
        previous: &Segment,
        segment: &Segment,
    ) -> Vec<Target> {
        let mut members = Vec::new();
        let mut is_unknown = targets.is_empty();
        for target in targets {
            match target {
                Target::Module(module) => {
                    members.extend(self.lookup.in_module(kin, module, &segment.name))
                }
                Target::Outside(_) if !previous.is_called => members.push(target.clone()),
                Target::Definition {
                    file,
                    name,
                    position,
                } if file.named(name)[*position].kind == ItemKind::Type => {
                    let own =
                        definitions(file, &segment.name, |it| it.owner.as_ref() == Some(name));
                    is_unknown |= own.is_empty();
                    members.extend(own);
                }
                _ => is_unknown = true,
            }
        }
        if is_unknown {
            members.extend(by_name(kin, Some(previous), segment));
        }
        members
    }

    fn hashes_of(&self, user: &Outline, targets: &[Target], steps: usize) -> Vec<Hash> {
        targets
            .iter()
            .filter_map(|target| self.hash_of(user, target, steps))
            .collect()
    }

    /// None for a module, and for a search that finds nothing.
    fn hash_of(&self, user: &Outline, target: &Target, steps: usize) -> Option<Hash> {
        match target {
            Target::Module(_) => None,
            Target::Text(hash) | Target::Outside(hash) => Some(*hash),
            Target::Definition {
                file,
                name,
                position,
            } => {
                let key = Key::Definition {
                    path: file.path.clone(),
                    name: name.clone(),
                    position: *position,
                };
                self.combined(key, steps, || {
                    let definition = &file.named(name)[*position];
                    let mut hashes = vec![definition.hash];
                    if steps > 0 {
                        for reference in &definition.made_from {
                            let targets = self.follow(file, definition.owner.as_deref(), reference);
                            hashes.extend(self.hashes_of(file, &targets, steps - 1));
                        }
                    }
                    hashes
                })
            }
            Target::Search(name, scope) => {
                let is_for_test = is_test_path(&user.path);
                let key = Key::Search {
                    kin: user.kin.clone(),
                    is_for_test,
                    name: name.clone(),
                    scope: scope.clone(),
                };
                // Few of these are really meant. With all that they are made from, they would span
                // the repository.
                self.combined(key, 0, || {
                    self.hashes_of(user, &self.lookup.search(user, name, scope), 0)
                })
            }
        }
    }

    /// One hash for all that `find` returns, in whatever order. It is worked out once.
    fn combined(&self, key: Key, steps: usize, find: impl FnOnce() -> Vec<Hash>) -> Option<Hash> {
        let key = (key, steps);
        if let Some(hash) = self.hashes.borrow().get(&key) {
            return *hash;
        }
        let hashes = Vec::from_iter(BTreeSet::from_iter(find()));
        let hash = (!hashes.is_empty()).then(|| Sha256::digest(hashes.concat()).into());
        self.hashes.borrow_mut().insert(key, hash);
        hash
    }
}

/// What a member may be when the type of its value is not known.
fn by_name(kin: &Kin, previous: Option<&Segment>, segment: &Segment) -> Vec<Target> {
    let scope = match previous.filter(|previous| previous.is_scope) {
        _ if *kin != Kin::Rust => Scope::Any,
        Some(path) if path.name.len() == 1 || path.name == "Self" => Scope::Any,
        Some(path) if path.name.starts_with(char::is_uppercase) => {
            Scope::MemberOf(path.name.clone())
        }
        Some(_) => Scope::Free,
        None if segment.is_called => Scope::Any,
        // A field is part of its type's definition.
        None => return Vec::new(),
    };
    vec![Target::Search(segment.name.clone(), scope)]
}
