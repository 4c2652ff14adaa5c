//! The command line, environment and input with which a process is about to be started.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::PauseSignal;
use crate::sandbox::environment::Environment;

#[derive(Debug)]
pub struct Launch {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub cwd: PathBuf,
    pub env: Environment,
    pub stdin: String,
    /// Whether more may be written to the process after `stdin`.
    pub keeps_stdin_open: bool,
    /// Whether a sandbox lets the process write to the copy of the code.
    pub can_write_checkout: bool,
    /// The folders that the watchdog removes if we are killed.
    pub temp_dirs: Vec<PathBuf>,
    pub pause: PauseSignal,
}

impl Launch {
    pub fn new(program: impl Into<OsString>, cwd: &Path, env: Environment) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            cwd: cwd.into(),
            env,
            stdin: String::new(),
            keeps_stdin_open: false,
            can_write_checkout: false,
            temp_dirs: Vec::new(),
            pause: PauseSignal::default(),
        }
    }

    pub fn args<T: Into<OsString>>(&mut self, args: impl IntoIterator<Item = T>) {
        self.args.extend(args.into_iter().map(Into::into));
    }

    /// Adds `flag`, followed by its value.
    pub fn option(&mut self, flag: &str, value: impl ToString) {
        self.args([flag.to_owned(), value.to_string()]);
    }

    /// Adds `flag` and its value, if there is a value.
    pub fn option_if_some(&mut self, flag: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.option(flag, value);
        }
    }

    /// Puts `new` in the place of the argument `old`.
    pub fn replace_arg(&mut self, old: &str, new: &str) {
        for arg in &mut self.args {
            if arg == old {
                *arg = new.into();
            }
        }
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), value.into()));
    }
}
