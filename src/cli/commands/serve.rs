//! `swisscheese serve`: reviews pull requests for a team, as webhooks announce them.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use tokio::runtime::Runtime;

use crate::cli::args::RepositoryArgs;
use crate::cli::{CommandResult, Context, Exit, service};
use crate::cockpit::Signals;
use crate::config::{Config, POSTGRES_URL_VARIABLE, ReviewerSettings, env_variable, names_project};
use crate::engine::PanelOptions;
use crate::forge::Forges;
use crate::model::{Project, UserError};
use crate::queue::Watcher;
use crate::reviewers::ReviewerResolver;
use crate::runtime::{self, Threads, block_on};
use crate::server::{Access, Server, webhook_secret};
use crate::store::WatchMode;

#[derive(clap::Args)]
pub struct Args {
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8484")]
    listen: SocketAddr,
    #[command(flatten)]
    repositories: RepositoryArgs,
    /// Post each review and a commit status, ask code owners to review, and approve where the
    /// settings allow it
    #[arg(long)]
    post: bool,
    /// Review drafts too
    #[arg(long)]
    drafts: bool,
    /// How many already open pull requests to review when a repository is first served
    #[arg(long, value_name = "N", default_value_t = 10)]
    backlog: usize,
    /// Run reviewers on workers, through this PostgreSQL database. If the URL has a password, set
    /// SWISSCHEESE_POSTGRES instead
    #[arg(long, value_name = "URL")]
    postgres: Option<String>,
    /// The URL at which workers reach this server. The default is the --listen address
    #[arg(long, value_name = "URL")]
    advertise: Option<String>,
}

pub fn run(context: &Context, args: Args) -> CommandResult {
    let secret = webhook_secret()?;
    let config = service::start(context)?;
    let postgres = args.postgres.or(env_variable(POSTGRES_URL_VARIABLE));
    require_voter(context, &config, postgres.is_some())?;
    let forges = Forges::new(&config, &context.folders, |notice| tracing::debug!(notice));
    let forges = Arc::new(forges.for_gate(args.post));
    let projects = args.repositories.resolve(context, &forges)?;
    let access = Access::from_environment(secret, &projects)?;
    warn_of_unserved_approval(&config, &projects);
    if args.post {
        check_logins(&forges, &projects)?;
    }
    let (listener, address) = bind(args.listen)?;
    let url = args
        .advertise
        .unwrap_or_else(|| format!("http://{address}"));
    let runtime = runtime::start(Threads::PerCore)?;
    let (panel, worker_routes) = match postgres {
        Some(postgres) => connect_workers(&runtime, &postgres, url, &config)?,
        None => (PanelOptions::default(), Router::new()),
    };
    let watcher = Watcher {
        forges: &forges,
        config: &config,
        folders: &context.folders,
        // The server never writes to a clone that it happens to be started in.
        cwd: "/".as_ref(),
        projects,
        reviews_drafts: args.drafts,
        backlog: args.backlog,
        mode: if args.post {
            WatchMode::Gate
        } else {
            WatchMode::Review
        },
        panel,
        print_progress: &|_| (),
    };
    // The signal handlers need the server's runtime, so they are installed on the first call.
    // "listening" is logged only after that, when it is safe to send the server a signal.
    let mut signals = None;
    let wait_for_stop = async || {
        let signals = signals.get_or_insert_with(|| {
            let signals = Signals::listen();
            if signals.is_ok() {
                tracing::info!(%address, "listening");
            }
            signals
        });
        match signals {
            Ok(signals) => signals.next().await,
            Err(error) => tracing::error!(%error),
        }
    };
    Server::run(
        runtime,
        &watcher,
        Arc::clone(&forges),
        access,
        listener,
        worker_routes,
        wait_for_stop,
    )?;
    Ok(Exit::Success)
}

fn warn_of_unserved_approval(config: &Config, projects: &[Project]) {
    let is_served = |name: &str| projects.iter().any(|project| names_project(name, project));
    if let Some(name) = config.serve.approve.iter().find(|name| !is_served(name)) {
        tracing::warn!(
            name,
            "`approve` under [serve] lists a repository that is not served here"
        );
    }
}

fn check_logins(forges: &Forges, projects: &[Project]) -> Result<(), UserError> {
    for project in projects {
        match forges.check_login(project) {
            Ok(()) => {}
            // A forge that is down must not keep the server from storing deliveries.
            Err(error) if error.is_transient() => {
                tracing::debug!(repository = project.key(), %error, "cannot check the login yet");
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Returns the listener with its address, which differs from `address` for port 0.
fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), UserError> {
    let cannot_listen = |error: std::io::Error| {
        UserError::system(
            format!("cannot listen on {address}"),
            error,
            "choose another address with --listen",
        )
    };
    let listener = TcpListener::bind(address).map_err(cannot_listen)?;
    let bound = listener.local_addr().map_err(cannot_listen)?;
    Ok((listener, bound))
}

/// Fails unless some reviewer can clear a hunk. Linters and the built-in rules can only flag, so
/// with nothing but those, every pull request would be blocked for good.
fn require_voter(context: &Context, config: &Config, has_workers: bool) -> Result<(), UserError> {
    let votes = |settings: &ReviewerSettings| settings.agent.can_vote() && !settings.judge_only;
    let is_configured = !config.reviewers.is_empty();
    let resolver = ReviewerResolver::new(config, &context.folders, None);
    let candidates = if has_workers {
        // Whether the reviewers work is known only on the workers' hosts.
        if !is_configured || config.reviewers.iter().any(|entry| votes(entry.get_ref())) {
            return Ok(());
        }
        Vec::new()
    } else if is_configured {
        block_on(async { Ok(resolver.configured().await) })?
    } else {
        block_on(async { Ok(resolver.detected().await) })?
    };

    let mut problems = Vec::new();
    for candidate in &candidates {
        if votes(&candidate.settings) && (candidate.is_installed || is_configured) {
            match &candidate.reviewer {
                Ok(_) => return Ok(()),
                Err(error) => problems.push(format!("{}: {error}", candidate.settings.name)),
            }
        }
    }
    let why = if !problems.is_empty() {
        problems.join("; ")
    } else if is_configured {
        "each configured reviewer is a linter or only a judge".into()
    } else {
        "no agent CLI is on this user's PATH".into()
    };
    Err(UserError::config(
        format!("no AI reviewer is available, so no pull request could pass ({why})"),
        "log in to an agent CLI as this user, or add a [[reviewer]]; `swisscheese doctor` shows \
         what works",
    ))
}

/// Returns a panel whose calls go to workers, and the routes by which those reach this server.
#[cfg(feature = "workers")]
fn connect_workers(
    runtime: &Runtime,
    postgres: &str,
    url: String,
    config: &Config,
) -> Result<(PanelOptions, Router), UserError> {
    use crate::config::SandboxMode;
    use crate::server::{Dispatcher, RemoteRunners};

    if config.reviewers.is_empty() {
        return Err(UserError::config(
            "no reviewer is configured, and agents on workers cannot be detected",
            "add a [[reviewer]] to config.toml for each, here and on every worker",
        ));
    }
    let is_sandboxed = config.review.sandbox != SandboxMode::Off;
    let dispatcher = Dispatcher::connect(runtime, postgres, url, is_sandboxed)?;
    let routes = dispatcher.routes();
    let runners = RemoteRunners {
        dispatcher: dispatcher.clone(),
        queue_timeout: std::time::Duration::from_secs(config.review.timeout.0),
    };
    let panel = PanelOptions {
        remote_reviewers: Some(Arc::new(dispatcher)),
        runners: Some(Arc::new(runners)),
        ..PanelOptions::default()
    };
    Ok((panel, routes))
}

#[cfg(not(feature = "workers"))]
fn connect_workers(
    _: &Runtime,
    _: &str,
    _: String,
    _: &Config,
) -> Result<(PanelOptions, Router), UserError> {
    Err(service::workers_not_built())
}
