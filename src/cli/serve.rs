//! `swisscheese serve`

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::args::RepositoryArgs;
use super::{Context, Exit, Outcome};
use crate::cockpit::Signals;
use crate::config::{Config, POSTGRES_URL, ReviewerSettings, SandboxMode, names_project, variable};
use crate::engine::PanelChoice;
use crate::forge::Forges;
use crate::model::UserError;
use crate::queue::Watcher;
use crate::reviewers::Site;
use crate::server::{Access, Server, webhook_secret};
use crate::store::Duty;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8484")]
    listen: SocketAddr,
    #[command(flatten)]
    repositories: RepositoryArgs,
    /// Post each review and a commit status, call the code owners, and approve where the settings
    /// allow
    #[arg(long)]
    post: bool,
    /// Review drafts too
    #[arg(long)]
    drafts: bool,
    /// When a repository is first served, review only this many of those that are open already
    #[arg(long, value_name = "N", default_value_t = 10)]
    backlog: usize,
    /// Hand the reviewers' calls to workers, through this database. SWISSCHEESE_POSTGRES keeps a
    /// password out of sight
    #[arg(long, value_name = "URL")]
    postgres: Option<String>,
    /// Where workers reach this server, if not at the address that it listens on
    #[arg(long, value_name = "URL")]
    advertise: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let secret = webhook_secret()?;
    let config = unattended(context)?;
    let postgres = args.postgres.or(variable(POSTGRES_URL));
    require_voter(context, &config, postgres.is_some())?;
    let forges = Arc::new(
        Forges::new(&config, &context.folders, |notice| tracing::debug!(notice))
            .for_gate(args.post),
    );
    let projects = args.repositories.resolve(context, &forges)?;
    let access = Access::from_environment(secret, &projects)?;
    if let Some(name) = config
        .serve
        .approve
        .iter()
        .find(|name| !projects.iter().any(|project| names_project(name, project)))
    {
        tracing::warn!(name, "`approve` names no repository that is served here");
    }
    for project in projects.iter().filter(|_| args.post) {
        // A forge that is down must not keep the server from storing deliveries.
        forges
            .check_login(project)
            .or_else(|error| if error.may_pass() { Ok(()) } else { Err(error) })?;
    }
    let taken = |error| {
        UserError::new(
            format!("cannot listen on {}: {error}", args.listen),
            "choose another address with --listen",
        )
    };
    let (address, listener) = TcpListener::bind(args.listen)
        .and_then(|listener| Ok((listener.local_addr()?, listener)))
        .map_err(taken)?;
    let url = args
        .advertise
        .unwrap_or_else(|| format!("http://{address}"));
    let (panel, routes) = match postgres {
        Some(postgres) => with_workers(&postgres, url, &config)?,
        None => Default::default(),
    };
    let watcher = Watcher {
        forges: &forges,
        config: &config,
        folders: &context.folders,
        // No clone of anybody's is written to.
        cwd: "/".as_ref(),
        projects,
        takes_drafts: args.drafts,
        backlog: args.backlog,
        duty: if args.post { Duty::Gate } else { Duty::Review },
        panel,
        say: &|_| (),
    };
    let mut signals = None;
    let stop = async || match signals
        .get_or_insert_with(|| Signals::listen().inspect(|_| tracing::info!(%address, "listening")))
    {
        Ok(signals) => signals.next().await,
        Err(error) => tracing::error!(%error),
    };
    Server::run(
        &watcher,
        Arc::clone(&forges),
        access,
        listener,
        routes,
        stop,
    )
    .map(|()| Exit::Success)
}

/// Linters and the built-in rules can only flag. With nothing but those, every pull request would
/// be blocked for good.
fn require_voter(context: &Context, config: &Config, has_workers: bool) -> Result<(), UserError> {
    let votes = |settings: &ReviewerSettings| settings.agent.can_vote() && !settings.judge_only;
    let site = Site::new(config, &context.folders, None);
    let mut candidates = if has_workers {
        // Whether they work is known only on the workers' hosts.
        if config.reviewers.is_empty()
            || config.reviewers.iter().any(|entry| votes(entry.get_ref()))
        {
            return Ok(());
        }
        Vec::new()
    } else if config.reviewers.is_empty() {
        crate::cockpit::block_on(async { Ok(site.detected().await) })?
    } else {
        crate::cockpit::block_on(async { Ok(site.configured().await) })?
    };
    candidates.retain(|found| {
        votes(&found.settings) && (found.is_installed || !config.reviewers.is_empty())
    });
    let mut faults = Vec::new();
    for candidate in &candidates {
        match &candidate.reviewer {
            Ok(_) => return Ok(()),
            Err(fault) => faults.push(format!("{}: {fault}", candidate.settings.name)),
        }
    }
    let why = if !faults.is_empty() {
        faults.join("; ")
    } else if config.reviewers.is_empty() {
        "no agent CLI is on this user's PATH".into()
    } else {
        "each configured reviewer is a linter or only a judge".into()
    };
    Err(UserError::new(
        format!("no reviewer can clear a hunk ({why})"),
        "log in to an agent CLI as this user, or add a [[reviewer]]; `swisscheese doctor` shows what works",
    ))
}

/// The settings for a process that reviews strangers' code with nobody watching. From here on it
/// logs, as JSON lines.
pub fn unattended(context: &Context) -> Result<Config, UserError> {
    let mut config = context.config()?;
    if config.review.sandbox != SandboxMode::Off {
        crate::cockpit::block_on(Site::new(&config, &context.folders, None).check_sandbox())
            .map_err(|fault| {
                UserError::new(
                    format!("there is no sandbox: {}", fault.cause),
                    format!("{}, or set sandbox = \"off\"", fault.hint),
                )
            })?;
        config.review.sandbox = SandboxMode::Require;
    }
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_current_span(false)
        .with_span_list(false)
        .with_writer(std::io::stderr)
        .finish()
        // The queue's own lines would show its tickets, which are secrets.
        .with(Targets::new().with_target(env!("CARGO_CRATE_NAME"), tracing::Level::INFO))
        .init();
    Ok(config)
}

#[cfg(feature = "workers")]
fn with_workers(
    postgres: &str,
    url: String,
    config: &Config,
) -> Result<(PanelChoice, axum::Router), UserError> {
    if config.reviewers.is_empty() {
        return Err(UserError::new(
            "agents on other hosts cannot be detected",
            "seat them with [[reviewer]], here and on each worker",
        ));
    }
    let dispatcher = crate::server::Dispatcher::connect(
        postgres,
        url,
        config.review.sandbox != SandboxMode::Off,
    )?;
    let routes = dispatcher.routes();
    Ok((
        PanelChoice {
            dispatch: Some(Arc::new(dispatcher)),
            ..PanelChoice::default()
        },
        routes,
    ))
}

#[cfg(not(feature = "workers"))]
fn with_workers(_: &str, _: String, _: &Config) -> Result<(PanelChoice, axum::Router), UserError> {
    Err(super::worker::not_built())
}
