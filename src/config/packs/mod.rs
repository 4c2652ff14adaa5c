//! Loads packs. A pack holds instructions for a model, the meaning of each severity, examples,
//! known false positives, and patterns for the `rules` reviewer.
//!
//! Shipped packs come first, then the user's, then the repository's, and a later one takes the
//! place of an earlier one.

mod examples;
mod false_positives;
mod file_filter;
mod folder;
mod front_matter;
mod pack;
mod pattern;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub use file_filter::FileFilter;
pub use folder::{PackFolder, Provenance};
pub use pack::{Pack, Tool};
pub use rules::{Finder, Rule, Tests};

use super::ConfigError;
use crate::model::UserError;
use crate::model::similar_name;

#[derive(Clone, Debug, Default)]
pub struct Packs {
    packs: BTreeMap<String, Arc<Pack>>,
    /// The rules of all packs. Rules survive when their pack is replaced, so that overriding a
    /// pack's instructions does not disable the search for secrets.
    rules: Vec<(Arc<Rule>, FileFilter)>,
    pub broken: Vec<BrokenPack>,
    /// The packs that the repository adds for every reviewer.
    added: Vec<Arc<Pack>>,
    /// An error for each pack that the repository adds but that is missing or broken.
    pub unavailable: Vec<UserError>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BrokenPack {
    pub id: String,
    pub provenance: Provenance,
    pub error: UserError,
}

impl Packs {
    pub fn shipped() -> Self {
        Self::from_folders(PackFolder::shipped())
    }

    /// Loads the shipped, user and repository packs. `user` is the folder that holds the user's
    /// packs.
    pub fn load(user: &Path, from_repository: Vec<PackFolder>) -> Self {
        Self::from_folders(
            PackFolder::shipped()
                .chain(PackFolder::all_in(user, Provenance::User))
                .chain(from_repository),
        )
    }

    pub fn from_folders(folders: impl IntoIterator<Item = PackFolder>) -> Self {
        let mut packs = Self::default();
        for folder in folders {
            if let Err(error) = packs.add(&folder) {
                tracing::debug!(pack = folder.id, "the pack is broken");
                packs.broken.push(BrokenPack {
                    id: folder.id,
                    provenance: folder.provenance,
                    error: error.into(),
                });
            }
        }
        packs
    }

    fn add(&mut self, folder: &PackFolder) -> Result<(), ConfigError> {
        let mut pack = Pack::read(folder)?;
        let rules = rules::read(folder)?;

        // A severity that the pack does not describe means what it does in the default pack.
        if let Some(default) = self.packs.get(Pack::DEFAULT) {
            for (severity, meaning) in &default.severity_ladder {
                pack.severity_ladder
                    .entry(*severity)
                    .or_insert_with(|| meaning.clone());
            }
        }

        pack.rule_ids = rules.iter().map(|rule| rule.id.clone()).collect();
        let is_replaced = |rule: &Rule| rule.pack == pack.id && pack.rule_ids.contains(&rule.id);
        self.rules.retain(|(rule, _)| !is_replaced(rule));
        for rule in rules {
            self.rules.push((Arc::new(rule), pack.applies_to.clone()));
        }

        self.packs.insert(pack.id.clone(), Arc::new(pack));
        Ok(())
    }

    /// Adds the packs with these ids to every other pack.
    pub fn add_to_all(&mut self, ids: &[String]) {
        self.added = ids
            .iter()
            .filter_map(|id| self.packs.get(id).cloned())
            .collect();
        self.unavailable = ids.iter().filter_map(|id| self.get(id).err()).collect();
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Pack>> {
        self.packs.values()
    }

    /// Whether there is a pack with this id, even a broken one.
    pub fn contains(&self, id: &str) -> bool {
        self.packs.contains_key(id) || self.broken.iter().any(|broken| broken.id == id)
    }

    pub fn get(&self, id: &str) -> Result<Arc<Pack>, UserError> {
        let Some(pack) = self.packs.get(id) else {
            return Err(self.error_for(id));
        };
        let added: Vec<_> = self
            .added
            .iter()
            .filter(|other| other.id != id)
            .cloned()
            .collect();
        if added.is_empty() {
            return Ok(Arc::clone(pack));
        }
        Ok(Arc::new(Pack {
            added,
            ..Pack::clone(pack)
        }))
    }

    /// Says why there is no usable pack with this id.
    fn error_for(&self, id: &str) -> UserError {
        if let Some(broken) = self.broken.iter().rfind(|broken| broken.id == id) {
            return broken.error.clone();
        }
        let ids: Vec<&str> = self.packs.keys().map(String::as_str).collect();
        let help = match similar_name(id, ids.iter().copied()) {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("use one of: {}.", ids.join(", ")),
        };
        UserError::new(
            format!("there is no pack `{id}`"),
            format!("{help} A repository's pack counts once the base of the change has it"),
        )
    }

    /// Each rule, with the files that its pack applies to.
    pub fn rules(&self) -> &[(Arc<Rule>, FileFilter)] {
        &self.rules
    }

    /// Returns one warning per broken pack.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.broken.iter().map(|broken| self.warning(broken))
    }

    fn warning(&self, broken: &BrokenPack) -> String {
        let BrokenPack {
            id,
            provenance,
            error,
        } = broken;
        let mut warning = format!("The {provenance} pack `{id}` is broken");
        if let Some(fallback) = self.packs.get(id)
            && fallback.provenance < *provenance
        {
            warning += &format!(", so the {} one is used", fallback.provenance);
        }
        format!("{warning}: {error}")
    }
}
