//! Installs and removes hooks, and tells why an installed one would not run.

mod agent;
mod command;
mod edit;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod json;
mod payers;
mod pre_push;

use std::path::{Path, PathBuf};

use self::command::HookCommand;
use self::edit::Edit;
use self::payers::Payers;
use super::agent_shell::refuse_agent;
use super::files;
use super::kind::HookKind;
use super::registry::{Additions, InstalledHook, Registry};
use super::run::fork_point;
use crate::config::{Config, Folders};
use crate::git::Repo;
use crate::model::{UserError, now_millis};
use crate::sandbox::environment;

/// A hook that is ready to be installed. Nothing is written before [`Self::apply`].
pub struct Installation<'a> {
    folders: &'a Folders,
    repo: Repo,
    hook: InstalledHook,
    command: HookCommand,
    who_pays: String,
}

impl<'a> Installation<'a> {
    pub fn prepare(
        kind: HookKind,
        cwd: &Path,
        folders: &'a Folders,
        config: &Config,
        timeout: u64,
    ) -> Result<Self, UserError> {
        let repo = Repo::discover(cwd)?;
        let latest_start = fork_point(&repo);
        let mut start = latest_start.clone();
        // Installing again agrees to new reviewers, and to new settings in the repository.
        if let Some(earlier) = Registry::load(folders)?.find(kind, &repo) {
            start.clone_from(&earlier.start);
            refuse_agent(folders, cwd, "install it again")?;
        }
        let command = HookCommand::new(kind, folders, timeout)?;
        let payers = Payers::find(config, folders)?;
        let hook = InstalledHook {
            kind,
            repository: repo.common_dir.clone(),
            file: file_of(kind, &repo)?,
            program: command.program.clone(),
            installed_at: now_millis(),
            start,
            latest_start,
            payers: payers.of_detected,
        };
        Ok(Self {
            folders,
            repo,
            hook,
            command,
            who_pays: payers.description,
        })
    }

    /// What the hook does, what will be written, and who will pay.
    pub fn describe(&self) -> Result<String, UserError> {
        let when = match self.hook.kind {
            HookKind::Claude => "Whenever Claude Code finishes a turn",
            HookKind::Codex => "Whenever Codex finishes a turn",
            HookKind::PrePush => "Before each push",
        };
        let repository = self.hook.repository_name();
        let mut text = format!("{when} in {repository}, the change will be reviewed.\n\n");
        let (edits, _) = self.edits()?;
        if edits.is_empty() {
            text += &format!("{} has the hook already.\n", self.hook.file.display());
        }
        for edit in edits {
            text += &edit.describe();
        }
        Ok(format!("{text}\n{}", self.who_pays))
    }

    /// Installs the hook, and returns what the user should know or do next.
    pub fn apply(self) -> Result<String, UserError> {
        let _lock = files::lock_note(&Registry::path(self.folders))?;
        let mut registry = Registry::load(self.folders)?;
        // The files may have changed while the user was reading.
        let (edits, additions) = self.edits()?;
        let kind = self.hook.kind;
        let file = &self.hook.file;
        let has_new_folder = !file.parent().is_some_and(Path::exists);
        for edit in &edits {
            edit.apply()?;
        }
        if let Some(additions) = additions {
            let additions = Additions {
                has_new_folder,
                ..additions
            };
            registry.additions.insert(file.clone(), additions);
        }
        // One repository can have the hook in several files, as with two accounts for one agent.
        registry
            .hooks
            .retain(|hook| !hook.is_for(kind, &self.repo) || hook.file != *file);
        registry.hooks.insert(0, self.hook.clone());
        registry.save(self.folders)?;

        let mut text = format!("Installed. `swisscheese hook remove {kind}` takes it out again.\n");
        if kind == HookKind::PrePush {
            text += "To skip it for one push, use `git push --no-verify`.\n";
            if !file.starts_with(&self.repo.common_dir) && file.starts_with(self.repo.root()) {
                text +=
                    "Each work tree has its own hooks folder, so install it in the others too.\n";
            }
        } else if let Some(obstacle) = agent::obstacle(kind, file) {
            text += &format!("It does not run yet: {obstacle}.\n");
        } else if kind == HookKind::Codex && !edits.is_empty() {
            text += "Codex skips a new or changed hook until you trust it: type /hooks there.\n";
        } else if !edits.is_empty() {
            text += "Restart the agent if it is running.\n";
        }
        Ok(text)
    }

    fn edits(&self) -> Result<(Vec<Edit>, Option<Additions>), UserError> {
        match self.hook.kind {
            HookKind::PrePush => pre_push::install(&self.repo, &self.hook.file, &self.command),
            kind => agent::install(kind, &self.hook.file, &self.command),
        }
    }
}

/// Removes the hook of the repository at `cwd`, and returns what was done.
pub fn remove(kind: HookKind, cwd: &Path, folders: &Folders) -> Result<String, UserError> {
    let repo = Repo::discover(cwd)?;
    refuse_agent(folders, cwd, "remove it")?;
    let _lock = files::lock_note(&Registry::path(folders))?;
    let mut registry = Registry::load(folders)?;
    let mut hook_files = Vec::new();
    for hook in &registry.hooks {
        if hook.is_for(kind, &repo) {
            hook_files.push(hook.file.clone());
        }
    }
    let mut was_installed = !hook_files.is_empty();
    if !was_installed {
        hook_files.push(file_of(kind, &repo)?);
    }
    // A repository that is gone cannot remove its own hook.
    let stays = |hook: &InstalledHook| hook.kind != kind || hook.repository.exists();
    registry
        .hooks
        .retain(|hook| stays(hook) && !hook.is_for(kind, &repo));

    let mut notes = String::new();
    for file in hook_files {
        let others = registry.users_of(&file);
        if !others.is_empty() {
            let names: Vec<String> = others.iter().map(|hook| hook.repository_name()).collect();
            notes += &format!(
                "It stays in {}, for {}.\n",
                file.display(),
                names.join(", ")
            );
            continue;
        }
        let additions = registry.additions.remove(&file);
        let edits = match kind {
            HookKind::PrePush => pre_push::remove(&file, additions.as_ref())?,
            _ => agent::remove(kind, &file, additions.as_ref())?,
        };
        for edit in &edits {
            edit.apply()?;
            was_installed = true;
        }
        if additions.is_some_and(|additions| additions.has_new_folder)
            && let Some(folder) = file.parent()
            && let Err(error) = std::fs::remove_dir(folder)
        {
            tracing::debug!(%error, "the hook's folder is in use, and stays");
        }
    }
    registry.save(folders)?;
    if was_installed {
        Ok(format!(
            "Removed the {kind} hook from this repository.\n{notes}"
        ))
    } else {
        Ok(format!("This repository has no {kind} hook.\n"))
    }
}

/// Why `hook` would not run.
pub fn problems(hook: &InstalledHook) -> Vec<UserError> {
    let kind = hook.kind;
    let reinstall = format!("run `swisscheese hook install {kind}` in the repository");
    if !hook.repository.exists() {
        return vec![UserError::new(
            "the repository has moved or is gone",
            reinstall,
        )];
    }
    let mut problems = Vec::new();
    let is_installed = match kind {
        HookKind::PrePush => pre_push::is_installed(&hook.file),
        _ => agent::is_installed(kind, &hook.file),
    };
    match is_installed {
        Ok(true) if kind == HookKind::PrePush => {}
        Ok(true) => problems.extend(agent::obstacle(kind, &hook.file)),
        Ok(false) => problems.push(UserError::new(
            "the file no longer has the hook",
            &reinstall,
        )),
        Err(error) => problems.push(error),
    }
    if environment::find(hook.program.as_os_str()).is_none() {
        let cause = format!("it runs {}, which is gone", hook.program.display());
        problems.push(UserError::new(cause, reinstall));
    }
    problems
}

fn file_of(kind: HookKind, repo: &Repo) -> Result<PathBuf, UserError> {
    match kind {
        HookKind::PrePush => pre_push::script_file(repo),
        _ => agent::settings_file(kind),
    }
}
