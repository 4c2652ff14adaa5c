//! Tells an agent's shell from a person's, so that an agent cannot set its own findings aside.
//!
//! Both agents name themselves in the environment of their commands. A command can clear that, so
//! each hook also notes its agent's process, and whatever descends from one counts as the agent.
//! This stops an agent that takes a short cut. One that rewrites our files can do as it likes.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files;
use super::kind::HookKind;
use super::registry::Registry;
use crate::config::Folders;
use crate::git::Repo;
use crate::model::UserError;
use crate::sandbox::environment;

const MAX_ANCESTORS: usize = 64;
/// Between an agent and its hook there is one shell, or two.
const MAX_STEPS_TO_AGENT: usize = 3;

/// Fails if an agent runs this command, and the repository at `folder` has a hook. `action`
/// completes "an agent may not".
pub fn refuse_agent(folders: &Folders, folder: &Path, action: &str) -> Result<(), UserError> {
    if calling_agent(folders).is_none() {
        return Ok(());
    }
    let hooks = Registry::load(folders)?.hooks;
    let Ok(repo) = Repo::discover(folder) else {
        return Ok(());
    };
    if hooks.iter().all(|hook| hook.repository != repo.common_dir) {
        return Ok(());
    }
    Err(UserError::usage(
        format!("a hook reviews this repository, so a command that an agent runs may not {action}"),
        "that is for the user to do, in a terminal of their own; tell them what you think and why",
    ))
}

/// The agent whose shell runs this command, if any.
pub fn calling_agent(folders: &Folders) -> Option<HookKind> {
    let is_set = |name| environment::value(name).is_some();
    // An editor's extension also sets `CLAUDECODE`, in the terminals that a person types in.
    let has_terminal = std::io::stdin().is_terminal() || std::io::stderr().is_terminal();
    if is_set("CLAUDE_CODE_CHILD_SESSION") || (is_set("CLAUDECODE") && !has_terminal) {
        return Some(HookKind::Claude);
    }
    if is_set("CODEX_THREAD_ID") || is_set("CODEX_SANDBOX") {
        return Some(HookKind::Codex);
    }
    let agents = noted_agents(folders);
    if agents.is_empty() {
        return None;
    }
    let ancestors = ancestors();
    let mut agents = agents.into_iter();
    let agent = agents.find(|(_, process)| ancestors.contains(process))?;
    Some(agent.0)
}

/// Notes the process of the agent that has started this hook.
pub fn note_agent(folders: &Folders, kind: HookKind) -> Result<(), UserError> {
    let mut near = ancestors().into_iter().take(MAX_STEPS_TO_AGENT);
    let Some(process) = near.find(|process| !process.name.ends_with("sh")) else {
        return Ok(());
    };
    // Anything else, such as a terminal in which someone tries the hook, also runs their commands.
    let is_agent = process.name.starts_with(&kind.to_string());
    let noted = (kind, process);
    if !is_agent || noted_agents(folders).contains(&noted) {
        return Ok(());
    }
    let path = note_path(folders);
    let _lock = files::lock_note(&path)?;
    let mut agents = noted_agents(folders);
    agents.retain(|(_, process)| Process::read(process.id).is_some());
    agents.push(noted);
    files::write_note(&path, &agents)
}

fn note_path(folders: &Folders) -> PathBuf {
    files::folder(folders).join("agents.json")
}

fn noted_agents(folders: &Folders) -> Vec<(HookKind, Process)> {
    files::read_note(&note_path(folders)).unwrap_or_else(|error| {
        tracing::debug!(%error, "cannot read which agents are running");
        Vec::new()
    })
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Process {
    id: u32,
    name: String,
    /// Tells it from a later process with the same id.
    started: u64,
}

impl Process {
    /// The process with this id, and the id of its parent. `None` on a system without `/proc`.
    fn read(id: u32) -> Option<(Self, u32)> {
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        let process = Self {
            id,
            name: name.to_owned(),
            started: fields.get(19)?.parse().ok()?,
        };
        Some((process, fields.get(1)?.parse().ok()?))
    }
}

/// The processes that led to this one, the nearest first.
fn ancestors() -> Vec<Process> {
    let mut ancestors = Vec::new();
    let mut id = std::os::unix::process::parent_id();
    while ancestors.len() < MAX_ANCESTORS
        && let Some((process, parent)) = Process::read(id)
    {
        ancestors.push(process);
        id = parent;
    }
    ancestors
}
