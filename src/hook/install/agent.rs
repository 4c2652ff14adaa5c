//! The `Stop` hook in the user's settings for Claude Code or Codex.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::command::HookCommand;
use super::edit::Edit;
use super::json::{self, Handler};
use crate::hook::files;
use crate::hook::kind::HookKind;
use crate::hook::registry::Additions;
use crate::model::UserError;
use crate::sandbox::environment;

/// How many seconds longer the agent waits than a review may take. An agent that gives up first
/// ends its turn, and nobody learns that the review did not finish.
const AGENT_WAITS_LONGER: u64 = 60;

pub fn settings_file(kind: HookKind) -> Result<PathBuf, UserError> {
    let (variable, folder, file) = match kind {
        HookKind::Codex => ("CODEX_HOME", ".codex", "hooks.json"),
        _ => ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
    };
    let folder = match environment::value(variable) {
        Some(folder) => std::path::absolute(folder).ok(),
        None => std::env::home_dir().map(|home| home.join(folder)),
    };
    let hint = format!("set HOME or {variable}");
    let folder = folder.ok_or_else(|| UserError::new("cannot find your home folder", hint))?;
    Ok(folder.join(file))
}

pub fn install(
    kind: HookKind,
    file: &Path,
    command: &HookCommand,
) -> Result<(Vec<Edit>, Option<Additions>), UserError> {
    // We always exit with 0. Anything else means that we are missing or have crashed, and the agent
    // would read 2 as "go on working", without end.
    let failure = json!({"systemMessage": format!(
        "Swisscheese could not run, so nothing was reviewed. If it has moved, run: swisscheese \
         hook install {kind}"
    )});
    let handler = Handler {
        r#type: "command",
        command: format!("{} || echo '{failure}'", command.line),
        timeout: command.timeout + AGENT_WAITS_LONGER,
        status_message: "Swisscheese is reviewing the change",
    };
    let old = read(file)?;
    let (text, mut additions) =
        json::add(old.as_deref().unwrap_or(""), &kind.signature(), &handler)
            .map_err(|problem| broken(file, &problem))?;
    if old.as_ref() == Some(&text) {
        return Ok((Vec::new(), None));
    }
    if let Some(additions) = &mut additions {
        additions.has_new_file = old.is_none();
    }
    let (shown, _) =
        json::add("", &kind.signature(), &handler).map_err(|problem| broken(file, &problem))?;
    let edit = Edit::Write {
        path: file.to_owned(),
        text,
        shown,
        mode: files::PRIVATE,
    };
    Ok((vec![edit], additions))
}

pub fn remove(
    kind: HookKind,
    file: &Path,
    additions: Option<&Additions>,
) -> Result<Vec<Edit>, UserError> {
    // Without a note of what we added, the file stays, with at least its outer braces.
    let unknown = Additions {
        existing_levels: 1,
        ..Additions::default()
    };
    let additions = additions.unwrap_or(&unknown);
    let old = read(file)?.unwrap_or_default();
    let removed = json::remove(&old, &kind.signature(), additions);
    let Some(text) = removed.map_err(|problem| broken(file, &problem))? else {
        return Ok(Vec::new());
    };
    if text.is_empty() && additions.has_new_file {
        return Ok(vec![Edit::Delete(files::link_target(file))]);
    }
    Ok(vec![Edit::Write {
        path: file.to_owned(),
        text,
        shown: String::new(),
        mode: files::PRIVATE,
    }])
}

pub fn is_installed(kind: HookKind, file: &Path) -> Result<bool, UserError> {
    let text = read(file)?.unwrap_or_default();
    let position = json::position(&text, &kind.signature());
    Ok(position
        .map_err(|problem| broken(file, &problem))?
        .is_some())
}

/// What in the agent's own settings keeps it from running the hook in `file`.
pub fn obstacle(kind: HookKind, file: &Path) -> Option<UserError> {
    let text_of = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
    if kind == HookKind::Claude {
        let settings: Value =
            serde_json::from_str(text_of(file).trim_start_matches('\u{feff}')).ok()?;
        if settings["disableAllHooks"] != true {
            return None;
        }
        let hint = format!("remove `disableAllHooks` from {}", file.display());
        return Some(UserError::config(
            "Claude Code's hooks are turned off",
            hint,
        ));
    }

    let path = file.with_file_name("config.toml");
    let settings: Value = toml::from_str(&text_of(&path)).unwrap_or_default();
    if settings["features"]["hooks"] == false || settings["features"]["codex_hooks"] == false {
        let hint = format!("turn them on under [features] in {}", path.display());
        return Some(UserError::config("Codex's hooks are turned off", hint));
    }
    let (group, handler) = json::position(&text_of(file), &kind.signature()).ok()??;
    // Codex may have resolved the links on the way to its folder.
    let real_file = file.parent()?.canonicalize().ok()?.join(file.file_name()?);
    let ours = [file, &real_file].map(|file| format!("{}:stop:{group}:{handler}", file.display()));
    let mut states = settings["hooks"]["state"].as_object().into_iter().flatten();
    let is_trusted = states.any(|(key, state)| {
        ours.contains(key) && state["trusted_hash"].is_string() && state["enabled"] != false
    });
    if is_trusted {
        return None;
    }
    Some(UserError::config(
        "Codex skips the hook until you trust it",
        "start Codex, type /hooks, and trust it",
    ))
}

fn read(file: &Path) -> Result<Option<String>, UserError> {
    let text = files::read(file)?.map(String::from_utf8).transpose();
    text.map_err(|_| broken(file, "it is not saved as UTF-8"))
}

fn broken(file: &Path, problem: &str) -> UserError {
    UserError::config(
        format!("cannot use {}: {problem}", file.display()),
        "correct the file, which was left as it is, and try again",
    )
}
