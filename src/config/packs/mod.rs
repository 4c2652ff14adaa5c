//! Packs: a persona, a ladder and checks for a model, known false positives, and patterns for the
//! `rules` reviewer.
//!
//! Shipped packs come first, then the user's, then the repository's, and a later one takes the
//! place of an earlier one.

mod folder;
mod lore;
mod pack;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub use folder::{PackFolder, Provenance};
pub use pack::{Pack, Reach, Tool};
pub use rules::{Finder, Rule, Tests};

use super::ConfigError;
use crate::model::{UserError, nearest};

#[derive(Clone, Debug, Default)]
pub struct Packs {
    packs: BTreeMap<String, Arc<Pack>>,
    /// Those of a pack that has been replaced stay, so that a new persona does not turn off the
    /// search for secrets.
    rules: Vec<(Arc<Rule>, Reach)>,
    pub broken: Vec<Broken>,
    /// What the repository wants checked by every reviewer.
    added: Vec<Arc<Pack>>,
    /// Why some of that is not to be had.
    pub lacking: Vec<UserError>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Broken {
    pub id: String,
    pub provenance: Provenance,
    pub error: UserError,
}

impl Packs {
    pub fn shipped() -> Self {
        Self::of(PackFolder::shipped())
    }

    /// `user` is the folder that holds the user's packs.
    pub fn load(user: &Path, of_repository: Vec<PackFolder>) -> Self {
        Self::of(
            PackFolder::shipped()
                .chain(PackFolder::all_in(user, Provenance::User))
                .chain(of_repository),
        )
    }

    pub fn of(folders: impl IntoIterator<Item = PackFolder>) -> Self {
        let mut packs = Self::default();
        for folder in folders {
            if let Err(error) = packs.take(&folder) {
                packs.broken.push(Broken {
                    id: folder.id,
                    provenance: folder.provenance,
                    error: error.into(),
                });
            }
        }
        packs
    }

    fn take(&mut self, folder: &PackFolder) -> Result<(), ConfigError> {
        let (mut pack, rules) = (Pack::read(folder)?, rules::read(folder)?);
        // Where it says nothing of a severity, the default pack's words hold.
        for (severity, meaning) in self
            .packs
            .get(Pack::DEFAULT)
            .iter()
            .flat_map(|usual| &usual.severity_ladder)
        {
            pack.severity_ladder
                .entry(*severity)
                .or_insert_with(|| meaning.clone());
        }
        self.rules.retain(|(known, _)| {
            known.pack != pack.id || rules.iter().all(|rule| rule.id != known.id)
        });
        pack.rule_ids = rules.iter().map(|rule| rule.id.clone()).collect();
        self.rules.extend(
            rules
                .into_iter()
                .map(|rule| (Arc::new(rule), pack.applies_to.clone())),
        );
        self.packs.insert(pack.id.clone(), Arc::new(pack));
        Ok(())
    }

    /// Has every pack carry these too.
    pub fn add_to_all(&mut self, ids: &[String]) {
        self.added = ids
            .iter()
            .filter_map(|id| self.packs.get(id).cloned())
            .collect();
        self.lacking = ids.iter().filter_map(|id| self.get(id).err()).collect();
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Pack>> {
        self.packs.values()
    }

    /// Whether there is a folder of that name, be it broken.
    pub fn knows(&self, id: &str) -> bool {
        self.packs.contains_key(id) || self.broken.iter().any(|broken| broken.id == id)
    }

    pub fn get(&self, id: &str) -> Result<Arc<Pack>, UserError> {
        let Some(pack) = self.packs.get(id) else {
            let near = nearest(id, self.packs.keys().map(String::as_str)).unwrap_or_default();
            let hint = format!(
                "did you mean `{near}`? A repository's pack counts once the base of the change has it"
            );
            let broken = self.broken.iter().rfind(|broken| broken.id == id);
            return Err(broken.map_or(
                UserError::new(format!("there is no pack `{id}`"), hint),
                |it| it.error.clone(),
            ));
        };
        let added: Vec<_> = self
            .added
            .iter()
            .filter(|other| other.id != id)
            .cloned()
            .collect();
        Ok(if added.is_empty() {
            Arc::clone(pack)
        } else {
            Arc::new(Pack {
                added,
                ..Pack::clone(pack)
            })
        })
    }

    /// Each with the files that its pack applies to.
    pub fn rules(&self) -> &[(Arc<Rule>, Reach)] {
        &self.rules
    }

    /// A line for each broken pack.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.broken.iter().map(
            |Broken {
                 id,
                 provenance,
                 error,
             }| {
                let instead = self
                    .packs
                    .get(id)
                    .filter(|pack| pack.provenance < *provenance);
                let instead =
                    instead.map(|pack| format!(", so the {} one is used", pack.provenance));
                format!(
                    "The {provenance} pack `{id}` is broken{}: {error}",
                    instead.unwrap_or_default()
                )
            },
        )
    }
}
