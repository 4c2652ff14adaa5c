//! `swisscheese hook`: installs and removes hooks, and is the command that they run.

use std::io::{IsTerminal, Read};
use std::time::Duration;

use crate::cli::{CommandResult, Context, Exit, output};
use crate::hook::{self, HookKind, Installation};
use crate::model::{UserError, printable};

const MAX_TIMEOUT_SECONDS: u64 = 24 * 60 * 60;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Install a hook for this repository. It first shows what it will write and who will pay
    Install {
        hook: HookKind,
        /// Do not ask before installing
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        limit: TimeLimit,
    },
    /// Remove a hook from this repository
    Remove { hook: HookKind },
    /// What an installed hook runs. It reads the input that the agent or git gives it
    Run {
        hook: HookKind,
        #[command(flatten)]
        limit: TimeLimit,
    },
}

#[derive(clap::Args)]
struct TimeLimit {
    /// Stop a review after this long, and report it as incomplete
    #[arg(
        long,
        value_name = "SECONDS",
        default_value_t = 900,
        value_parser = clap::value_parser!(u64).range(1..=MAX_TIMEOUT_SECONDS)
    )]
    timeout: u64,
}

pub fn run(context: &Context, args: Args) -> CommandResult {
    match args.action {
        Action::Install { hook, yes, limit } => install(context, hook, yes, limit.timeout),
        Action::Remove { hook } => {
            let done = hook::remove(hook, &context.cwd, &context.folders)?;
            output::print(&printable(&done))?;
            Ok(Exit::Success)
        }
        Action::Run { hook, limit } => fire(context, hook, Duration::from_secs(limit.timeout)),
    }
}

fn install(context: &Context, kind: HookKind, is_agreed: bool, timeout: u64) -> CommandResult {
    let config = context.config()?;
    let installation =
        Installation::prepare(kind, &context.cwd, &context.folders, &config, timeout)?;
    output::print(&format!("{}\n", printable(&installation.describe()?)))?;
    if !is_agreed && !confirm()? {
        return Err(UserError::usage(
            "nothing was installed, since you have not agreed",
            "answer y in a terminal, or add --yes",
        ));
    }
    output::print(&printable(&installation.apply()?))?;
    Ok(Exit::Success)
}

fn confirm() -> Result<bool, UserError> {
    if !std::io::stdin().is_terminal() {
        return Ok(false);
    }
    output::print("Install it? [y/N] ")?;
    let mut answer = String::new();
    std::io::stdin()
        .read_line(&mut answer)
        .map_err(unreadable_input)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn fire(context: &Context, kind: HookKind, timeout: Duration) -> CommandResult {
    if std::io::stdin().is_terminal() {
        return Err(UserError::usage(
            "this command is for the agent or git to run",
            "to review now, run `swisscheese review`",
        ));
    }
    let mut input = Vec::new();
    std::io::stdin()
        .read_to_end(&mut input)
        .map_err(unreadable_input)?;
    if kind == HookKind::PrePush {
        let input = String::from_utf8_lossy(&input);
        let say = |text: &str| output::print_stderr(&printable(text));
        if hook::before_push(&input, &context.cwd, &context.folders, timeout, say) {
            return Ok(Exit::Success);
        }
        return Ok(Exit::ChangesNeeded);
    }
    // An agent reads the answer only after the exit code 0.
    let answer = hook::after_turn(kind, &input, &context.cwd, &context.folders, timeout);
    output::print(&crate::report::json_line(&answer))?;
    Ok(Exit::Success)
}

fn unreadable_input(error: std::io::Error) -> UserError {
    UserError::system("cannot read standard input", error, "try again")
}
