//! The shell command that a hook starts us with.

use std::path::{Path, PathBuf};

use crate::config::Folders;
use crate::hook::kind::HookKind;
use crate::model::UserError;
use crate::sandbox::environment;

pub struct HookCommand {
    pub program: PathBuf,
    /// The program with its arguments, for a POSIX shell.
    pub line: String,
    /// After how many seconds a review is stopped.
    pub timeout: u64,
}

impl HookCommand {
    pub fn new(kind: HookKind, folders: &Folders, timeout: u64) -> Result<Self, UserError> {
        let program = program()?;
        let mut line = format!(
            "{}{} --timeout {timeout}",
            quote(&program),
            kind.signature()
        );
        // An agent that is started from an editor or a menu lacks the variables of this shell.
        if environment::value("SWISSCHEESE_HOME").is_some() {
            line = format!("env SWISSCHEESE_HOME={} {line}", quote(&folders.data));
        }
        Ok(Self {
            program,
            line,
            timeout,
        })
    }
}

/// This program, by its name on PATH if it has one. That link outlives an upgrade, and the
/// versioned folder that it leads to does not.
fn program() -> Result<PathBuf, UserError> {
    let running = std::env::current_exe().and_then(|path| path.canonicalize());
    let running = running.map_err(|error| {
        UserError::system(
            "cannot find this program",
            error,
            "install swisscheese again",
        )
    })?;
    match environment::find("swisscheese".as_ref()) {
        Some(found) if found.canonicalize().is_ok_and(|path| path == running) => Ok(found),
        _ => Ok(running),
    }
}

fn quote(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}
