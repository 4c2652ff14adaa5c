//! Dispatches the hidden subcommands with which the sandbox starts our own program again.
//!
//! Some of the work has to be done by a separate process, or from inside the sandbox. Using our own
//! program for it means that nothing else has to be installed.

use std::ffi::OsString;

use super::mechanism::bridge;
#[cfg(target_os = "linux")]
use super::mechanism::landlock;
use super::probe;
use super::process::supervisor;

/// The code with which a shell says that it cannot run a program.
const EXIT_CANNOT_RUN: u8 = 127;

/// Runs the helper that `args` name, and returns its exit code. Returns None if they name no
/// helper. `args` do not include the program's own name.
pub fn run_helper(args: &[OsString]) -> Option<u8> {
    let [command, settings, rest @ ..] = args else {
        return None;
    };
    let settings = settings.to_string_lossy();
    let result = match (command.to_str()?, rest) {
        (probe::COMMAND, []) => probe::run(&settings),
        (supervisor::COMMAND, [program, args @ ..]) => supervisor::run(&settings, program, args),
        (bridge::COMMAND, [program, args @ ..]) => bridge::run(&settings, program, args),
        #[cfg(target_os = "linux")]
        (landlock::COMMAND, [program, args @ ..]) => landlock::run(&settings, program, args),
        _ => return None,
    };

    match result {
        Ok(code) => Some(code),
        Err(error) => {
            let program = rest.first().unwrap_or(command);
            eprintln!("cannot run {} in the sandbox: {error}", program.display());
            Some(EXIT_CANNOT_RUN)
        }
    }
}
