//! The command line: a file for each command.

mod args;
mod completions;
mod demo;
mod doctor;
mod escaped;
mod eval;
mod inbox;
mod init;
mod mark;
mod mutes;
mod open;
mod output;
mod packs;
mod plan;
mod post;
mod prune;
mod ps;
mod review;
mod runs;
mod sandbox_state;
mod schema;
mod serve;
mod show;
mod stats;
mod watch;
mod worker;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::config::{Config, Folders};
use crate::forge::Forges;
use crate::model::{UserError, printable};
use crate::reviewers::{WARDEN_COMMAND, keep_watch};

/// A code-review cockpit that stacks imperfect reviewers, so that their holes don't line up
#[derive(Parser)]
#[command(name = "swisscheese", version, max_term_width = 100)]
#[command(
    override_usage = "swisscheese [TARGET] [OPTIONS] [-- PATH...]\n       swisscheese <COMMAND>"
)]
#[command(
    after_help = "Without a command, `open` is meant; `swisscheese help open` lists its targets and options."
)]
struct Cli {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    directory: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Open a change in the cockpit and start the panel
    Open(open::Args),
    /// Review a change without the cockpit: the report on stdout, progress on stderr
    Review(review::Args),
    /// Show who would review what, and at what cost; it spends nothing
    Plan(plan::Args),
    /// Reopen a run, or print it with --format
    Show(show::Args),
    /// List runs, newest first
    Runs(runs::Args),
    /// Record your verdict on a finding
    Mark(mark::Args),
    /// Post a run to its pull request
    Post(post::Args),
    /// Pick among open pull requests
    Inbox(inbox::Args),
    /// Review each new revision of a repository's pull requests
    Watch(watch::Args),
    /// Review pull requests for a team, as webhooks announce them
    Serve(serve::Args),
    /// Run a server's reviewers on this host
    Worker(worker::Args),
    /// Show how each reviewer's findings have fared
    Stats(stats::Args),
    /// List and lift what false-positive marks have muted
    Mutes(mutes::Args),
    /// Trace a bug fix back to the review that let the bug through
    Escaped(escaped::Args),
    /// Score the merge on recorded comments, or the live panel on commits with known bugs
    Eval(eval::Args),
    /// List, show, check and scaffold packs
    Packs(packs::Args),
    /// Play a sample review with scripted reviewers; it costs nothing and stores nothing
    Demo(demo::Args),
    /// List the reviewer processes that are running
    Ps(ps::Args),
    /// Show which agents work here, and how to mend the others
    Doctor(doctor::Args),
    /// Write a commented config.toml from what is found here
    Init(init::Args),
    /// Delete the diffs, prompts and logs of old runs, and keep their scores
    Prune(prune::Args),
    /// Print the JSON Schema of a format
    Schema(schema::Args),
    /// Print completions for a shell, or the man page
    Completions(completions::Args),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Exit {
    Success = 0,
    /// Only with `--check`.
    Objection = 1,
    CouldNotRun = 2,
    Incomplete = 3,
}

type Outcome = Result<Exit, UserError>;

/// What every command starts from.
struct Context {
    cwd: PathBuf,
    folders: Folders,
}

impl Context {
    fn forges(&self, config: &Config) -> Forges {
        Forges::new(config, &self.folders, output::remark)
    }

    fn has_remotes(&self) -> bool {
        crate::git::Repo::discover(&self.cwd).is_ok_and(|repo| !repo.remotes().is_empty())
    }

    fn config(&self) -> Result<Config, UserError> {
        Ok(Config::load(&self.folders.config_file())?)
    }
}

/// Runs the program with the arguments of this process.
pub fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    if let [_, command, stamp, litter @ ..] = &args[..]
        && command == WARDEN_COMMAND
    {
        keep_watch(&stamp.to_string_lossy(), litter);
        return ExitCode::SUCCESS;
    }
    if let Some(code) = args.get(1..).and_then(crate::sandbox::run_helper) {
        return code.into();
    }
    let exit = run(Cli::parse_from(with_default_command(args))).unwrap_or_else(|error| {
        output::remark(&printable(&format!(
            "error: {}\n hint: {}",
            error.cause, error.hint
        )));
        Exit::CouldNotRun
    });
    ExitCode::from(exit as u8)
}

fn run(cli: Cli) -> Outcome {
    let directory = cli.directory.unwrap_or_else(|| ".".into());
    let cwd = directory.join(".").canonicalize();
    let cwd = cwd.map_err(|error| {
        UserError::new(
            format!("cannot enter {}: {error}", directory.display()),
            "name a folder that exists",
        )
    })?;
    let context = Context {
        cwd,
        folders: Folders::locate()?,
    };
    match cli.command {
        Command::Open(args) => open::run(&context, args),
        Command::Review(args) => review::run(&context, args),
        Command::Plan(args) => plan::run(&context, args),
        Command::Packs(args) => packs::run(&context, &args),
        Command::Show(args) => show::run(&context, args),
        Command::Runs(args) => runs::run(&context, &args),
        Command::Mark(args) => mark::run(&context, args),
        Command::Post(args) => post::run(&context, &args),
        Command::Inbox(args) => inbox::run(&context, &args),
        Command::Watch(args) => watch::run(&context, &args),
        Command::Stats(args) => stats::run(&context, args),
        Command::Serve(args) => serve::run(&context, args),
        Command::Worker(args) => worker::run(&context, args),
        Command::Mutes(args) => mutes::run(&context, &args),
        Command::Escaped(args) => escaped::run(&context, &args),
        Command::Eval(args) => eval::run(&context, &args),
        Command::Demo(args) => demo::run(&context, &args),
        Command::Ps(args) => ps::run(&context, &args),
        Command::Doctor(args) => doctor::run(&context, &args),
        Command::Init(args) => init::run(&context, &args),
        Command::Prune(args) => prune::run(&context, &args),
        Command::Schema(args) => schema::run(&args),
        Command::Completions(args) => completions::run(&args),
    }
}

/// Puts `open` in where no command is named. Were its options also the top level's, they could be
/// given before another command and be ignored.
fn with_default_command(mut args: Vec<OsString>) -> Vec<OsString> {
    let mut at = 1;
    while let Some(option) = args
        .get(at)
        .and_then(|arg| arg.to_str())
        .filter(|arg| arg.starts_with("-C"))
    {
        at += if option == "-C" { 2 } else { 1 };
    }
    let is_command = |word: &str| {
        ["help", "-h", "--help", "-V", "--version"].contains(&word)
            || Cli::command().find_subcommand(word).is_some()
    };
    if at <= args.len()
        && !args
            .get(at)
            .and_then(|arg| arg.to_str())
            .is_some_and(is_command)
    {
        args.insert(at, "open".into());
    }
    args
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_are_well_defined() {
        Cli::command().debug_assert();
    }

    #[test]
    fn open_is_the_default_command() {
        let expand = |line: &str| {
            with_default_command(line.split(' ').map(Into::into).collect()).join(" ".as_ref())
        };
        assert_eq!(expand("sc"), "sc open");
        assert_eq!(
            expand("sc -C review main -- runs"),
            "sc -C review open main -- runs"
        );
        assert_eq!(expand("sc -Cdir runs"), "sc -Cdir runs");
    }
}
