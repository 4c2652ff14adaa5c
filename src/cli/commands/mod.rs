//! The commands, a file each. Every file has the command's `Args` and a function `run`.
//!
//! The doc comments on clap's types, here and in those files, are the text of `--help`.

mod completions;
mod demo;
mod doctor;
mod escaped;
mod eval;
mod fix;
mod hook;
mod inbox;
mod init;
mod mark;
mod mutes;
mod open;
mod packs;
mod plan;
mod post;
mod prove;
mod prune;
mod ps;
mod review;
mod runs;
mod schema;
mod serve;
mod show;
mod stats;
mod watch;
mod worker;

use clap::Subcommand;

use super::{CommandResult, Context};

#[derive(Subcommand)]
pub enum Command {
    /// Review a change in the cockpit, the full-screen interface
    Open(open::Args),
    /// Review a change and print the report. Progress goes to stderr
    Review(review::Args),
    /// Show who would review what, and the estimated cost, without calling a model
    Plan(plan::Args),
    /// Reopen a saved review, or print it with --format
    Show(show::Args),
    /// List the saved reviews (runs), newest first
    Runs(runs::Args),
    /// Accept or dismiss a finding, or mark it a false positive
    Mark(mark::Args),
    /// Run the test that reproduces a finding, or have one written
    Prove(prove::Args),
    /// Have an agent fix the accepted findings in a copy, and print the patch
    Fix(fix::Args),
    /// Review whenever a coding agent finishes, or before each push
    Hook(hook::Args),
    /// Post a review's findings and comments to its pull request
    Post(post::Args),
    /// List open pull requests, and choose which to review
    Inbox(inbox::Args),
    /// Review a repository's pull requests after each push
    Watch(watch::Args),
    /// Run a server that receives webhooks and reviews a team's pull requests
    Serve(serve::Args),
    /// Run reviewers on this machine for a server
    Worker(worker::Args),
    /// Show how often each reviewer is right, and what it costs
    Stats(stats::Args),
    /// List or unmute the findings that your false-positive marks have muted
    Mutes(mutes::Args),
    /// Trace a bug fix back to the review that let the bug through
    Escaped(escaped::Args),
    /// Measure review quality, on recorded comments or on commits with known bugs
    Eval(eval::Args),
    /// List, show, check and create packs, the instructions for reviewers
    Packs(packs::Args),
    /// Play a sample review. It calls no model and saves nothing
    Demo(demo::Args),
    /// List the reviewer processes that are running
    Ps(ps::Args),
    /// Show which agents work here, and how to fix the others
    Doctor(doctor::Args),
    /// Write a commented config.toml for the agents that are installed
    Init(init::Args),
    /// Delete the diffs, prompts and logs of old runs, and keep their statistics
    Prune(prune::Args),
    /// Print the JSON Schema of a format
    Schema(schema::Args),
    /// Print completions for a shell, or the man page
    Completions(completions::Args),
}

impl Command {
    /// Whether the command is a service, which logs JSON lines.
    pub fn logs_json(&self) -> bool {
        matches!(self, Self::Serve(_) | Self::Worker(_))
    }

    pub fn run(self, context: &Context) -> CommandResult {
        match self {
            Self::Open(args) => open::run(context, args),
            Self::Review(args) => review::run(context, args),
            Self::Plan(args) => plan::run(context, args),
            Self::Packs(args) => packs::run(context, &args),
            Self::Show(args) => show::run(context, args),
            Self::Runs(args) => runs::run(context, &args),
            Self::Mark(args) => mark::run(context, args),
            Self::Prove(args) => prove::run(context, &args),
            Self::Fix(args) => fix::run(context, args),
            Self::Hook(args) => hook::run(context, args),
            Self::Post(args) => post::run(context, &args),
            Self::Inbox(args) => inbox::run(context, &args),
            Self::Watch(args) => watch::run(context, &args),
            Self::Stats(args) => stats::run(context, args),
            Self::Serve(args) => serve::run(context, args),
            Self::Worker(args) => worker::run(context, args),
            Self::Mutes(args) => mutes::run(context, &args),
            Self::Escaped(args) => escaped::run(context, &args),
            Self::Eval(args) => eval::run(context, &args),
            Self::Demo(args) => demo::run(context, &args),
            Self::Ps(args) => ps::run(context, &args),
            Self::Doctor(args) => doctor::run(context, &args),
            Self::Init(args) => init::run(context, &args),
            Self::Prune(args) => prune::run(context, &args),
            Self::Schema(args) => schema::run(&args),
            Self::Completions(args) => completions::run(&args),
        }
    }
}
