//! A command line that each layer of the sandbox wraps in its own.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use super::environment::Environment;

/// A program to run, with all that it is given.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub cwd: PathBuf,
    pub env: Environment,
}

impl Invocation {
    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.retain(|(existing, _)| existing != name);
        self.env.push((name.into(), value.into()));
    }

    pub fn remove_proxy_variables(&mut self) {
        self.env
            .retain(|(name, _)| !name.to_string_lossy().to_lowercase().ends_with("_proxy"));
    }

    /// Returns the invocation `wrapper <args> <this program> <its args>`.
    pub fn wrapped_in(self, wrapper: &Path, mut args: Vec<OsString>) -> Self {
        args.push(self.program);
        args.extend(self.args);
        Self {
            program: wrapper.into(),
            args,
            cwd: self.cwd,
            env: self.env,
        }
    }
}

/// The path of our own program, for use as a wrapper. After an upgrade has replaced that file,
/// Linux still has a link to the one that is running.
pub fn own_program() -> std::io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    if cfg!(target_os = "linux") && !path.exists() {
        Ok("/proc/self/exe".into())
    } else {
        Ok(path)
    }
}

/// Converts `status` to an exit code as a shell does: 128 plus the signal for a killed program.
pub fn exit_code(status: ExitStatus) -> u8 {
    match (status.code(), status.signal()) {
        (Some(code), _) => code as u8,
        (None, Some(signal)) => (128 + signal) as u8,
        (None, None) => 1,
    }
}
