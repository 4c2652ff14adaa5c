//! The command line: it parses the arguments, runs one command, and turns the result into an exit
//! code.
//!
//! Each command has a file in `commands/`. The files beside that folder hold what several share.

mod args;
mod commands;
mod context;
mod diagnosis;
mod headless;
mod interactive;
mod logging;
mod output;
mod service;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::commands::Command;
use self::context::Context;
use crate::change::ChangeError;
use crate::model::{UserError, printable, similar_name};
use crate::reviewers::{WATCHDOG_COMMAND, run_watchdog};

/// Review code in the terminal with several AI reviewers, so that one catches what another misses
#[derive(Parser)]
#[command(name = "swisscheese", version, max_term_width = 100)]
#[command(
    override_usage = "swisscheese [TARGET] [OPTIONS] [-- PATH...]\n       swisscheese <COMMAND>"
)]
#[command(
    after_help = "Without a command, it runs `open`. See `swisscheese help open` for the targets \
                  and options."
)]
struct Cli {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    directory: Option<PathBuf>,
    /// Write a diagnostic log to stderr, or to a file if the cockpit opens
    #[arg(long, global = true)]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

/// The program's exit codes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Exit {
    Success = 0,
    /// A finding fails the check. Used only with `--check` or `--fail-on`, and by `fix`.
    ChangesNeeded = 1,
    CouldNotRun = 2,
    Incomplete = 3,
}

type CommandResult = Result<Exit, UserError>;

/// Runs the program with the arguments of this process.
pub fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    // The program also starts itself, as a reviewer's watchdog and as a helper of the sandbox.
    if let [_, command, stamp, temp_dirs @ ..] = &args[..]
        && command == WATCHDOG_COMMAND
    {
        run_watchdog(&stamp.to_string_lossy(), temp_dirs);
        return ExitCode::SUCCESS;
    }
    if let Some(code) = args.get(1..).and_then(crate::sandbox::run_helper) {
        return code.into();
    }

    let cli = match Cli::try_parse_from(with_default_command(args.clone())) {
        Ok(cli) => cli,
        Err(error) => {
            if error.kind() == clap::error::ErrorKind::UnknownArgument
                && let Some(hint) = mistyped_command_hint(&args)
            {
                output::print_stderr(&printable(&format!("{}\n hint: {hint}", error.render())));
                return ExitCode::from(Exit::CouldNotRun as u8);
            }
            error.exit()
        }
    };
    let exit = match run(cli) {
        Ok(exit) => exit,
        Err(mut error) => {
            if is_unknown_revision(&error)
                && let Some(hint) = mistyped_command_hint(&args)
            {
                error.hint = format!("{hint} If not, {}", error.hint);
            }
            logging::log_error_chain(&error);
            let message = format!("error: {}\n hint: {}", error.cause, error.hint);
            output::print_stderr(&printable(&message));
            Exit::CouldNotRun
        }
    };
    if let Some(path) = logging::log_file_path() {
        output::print_stderr(&printable(&format!("The log is in {}", path.display())));
    }
    ExitCode::from(exit as u8)
}

fn run(cli: Cli) -> CommandResult {
    let context = Context::new(cli.directory, cli.verbose)?;
    if context.verbose {
        logging::start_verbose(&context, cli.command.logs_json());
    }
    if let Err(error) = context.recover_patch() {
        output::print_stderr(&printable(&format!("warning: {error}")));
    }
    cli.command.run(&context)
}

/// Inserts `open` where no command is named.
///
/// Making its options those of the top level would be simpler. But they could then be given before
/// another command, and be ignored.
fn with_default_command(mut args: Vec<OsString>) -> Vec<OsString> {
    if let Some(position) = position_of_missing_command(&args) {
        args.insert(position, "open".into());
    }
    args
}

/// Suggests a command, if none is named and the word in its place is close to one.
fn mistyped_command_hint(args: &[OsString]) -> Option<String> {
    let word = args.get(position_of_missing_command(args)?)?.to_str()?;
    if word.starts_with('-') {
        return None;
    }
    let cli = Cli::command();
    let names = cli.get_subcommands().map(clap::Command::get_name);
    let name = similar_name(word, names.chain(["help"]))?;
    Some(format!("did you mean the command `swisscheese {name}`?"))
}

fn is_unknown_revision(error: &UserError) -> bool {
    error.sources().any(|source| {
        matches!(
            source.downcast_ref::<ChangeError>(),
            Some(ChangeError::UnknownRevision { .. })
        )
    })
}

/// Where the command would be in `args`, if they name none.
fn position_of_missing_command(args: &[OsString]) -> Option<usize> {
    let arg_at = |position: usize| args.get(position).and_then(|arg| arg.to_str());
    // The global options may come before the command.
    let mut position = 1;
    loop {
        match arg_at(position) {
            Some("-C") => position += 2,
            Some(option) if option.starts_with("-C") || option == "--verbose" => position += 1,
            _ => break,
        }
    }
    let is_command = |word: &str| {
        ["help", "-h", "--help", "-V", "--version"].contains(&word)
            || Cli::command().find_subcommand(word).is_some()
    };
    if position > args.len() || arg_at(position).is_some_and(is_command) {
        return None;
    }
    Some(position)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(line: &str) -> Vec<OsString> {
        with_default_command(line.split(' ').map(Into::into).collect())
    }

    fn expand(line: &str) -> OsString {
        arguments(line).join(" ".as_ref())
    }

    #[test]
    fn the_arguments_are_well_defined() {
        Cli::command().debug_assert();
    }

    #[test]
    fn open_is_the_default_command() {
        assert_eq!(expand("sc"), "sc open");
        assert_eq!(
            expand("sc -C review main -- runs"),
            "sc -C review open main -- runs"
        );
        assert_eq!(expand("sc -Cdir runs"), "sc -Cdir runs");
    }

    #[test]
    fn verbose_does_not_hide_the_command() {
        assert_eq!(expand("sc --verbose runs"), "sc --verbose runs");
        assert_eq!(
            expand("sc --verbose -C dir main"),
            "sc --verbose -C dir open main"
        );
    }

    #[test]
    fn verbose_may_come_before_or_after_the_command() {
        for line in [
            "sc --verbose",
            "sc main --verbose",
            "sc --verbose runs",
            "sc watch status --verbose",
        ] {
            assert!(
                Cli::try_parse_from(arguments(line)).unwrap().verbose,
                "{line}"
            );
        }
    }
}
