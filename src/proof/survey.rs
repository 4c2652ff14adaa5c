//! What reproductions would run with in the user's checkout, for `doctor`. It runs no project code.

use std::path::Path;

use serde::Serialize;

use super::copies::outline_of_work_tree;
use super::repository::names_of_remotes;
use super::toolchains::{Installed, Toolchains};
use super::workspace::in_background;
use crate::config::{ProofMode, ProofTable};
use crate::git::Repo;
use crate::model::UserError;

#[derive(Serialize)]
pub struct Survey {
    pub mode: ProofMode,
    /// False outside a checkout, where there is no project to look at.
    pub in_checkout: bool,
    /// Each toolchain that was found, with its version and its dependencies.
    pub toolchains: Vec<String>,
    /// The programs that the project has code for, and that are not installed.
    pub missing: Vec<&'static str>,
    pub setup: Vec<String>,
    /// The command that runs the project's tests. It is empty if that is not known.
    pub test: Vec<String>,
}

impl Survey {
    pub async fn of(folder: &Path, table: &ProofTable) -> Result<Self, UserError> {
        let folder = folder.to_owned();
        let table = table.clone();
        in_background(move || Self::look(&folder, &table)).await
    }

    fn look(folder: &Path, table: &ProofTable) -> Self {
        let repo = Repo::discover(folder).ok();
        let names = repo.as_ref().map(names_of_remotes).unwrap_or_default();
        let settings = table.for_repository(&names);
        let mut survey = Self {
            mode: settings.mode,
            in_checkout: false,
            toolchains: Vec::new(),
            missing: Vec::new(),
            setup: settings.setup,
            test: settings.test,
        };
        let Some(repo) = repo.filter(|repo| repo.work_tree.is_some()) else {
            return survey;
        };
        let tree = match outline_of_work_tree(&repo) {
            Ok(tree) => tree,
            Err(error) => {
                tracing::warn!(%error, "cannot list the files of the checkout");
                return survey;
            }
        };

        let mut installed = Installed::default();
        installed.add_checkouts_of(&repo);
        let toolchains = Toolchains::find(&tree, &installed);
        survey.in_checkout = true;
        survey.toolchains = toolchains
            .found
            .iter()
            .map(|found| found.summary())
            .collect();
        survey.missing = toolchains
            .missing
            .iter()
            .map(|missing| missing.program)
            .collect();
        let paths: Vec<&str> = tree.paths().collect();
        if survey.test.is_empty()
            && let Some((command, _)) = toolchains.test_command(&tree, &paths)
        {
            survey.test = command;
        }
        survey
    }
}
