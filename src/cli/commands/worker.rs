//! `swisscheese worker`: runs a server's reviewers on this host. It needs the `workers` feature.

use crate::cli::{CommandResult, Context, service};

#[derive(clap::Args)]
pub struct Args {
    /// The server's PostgreSQL database. If the URL has a password, set SWISSCHEESE_POSTGRES
    /// instead
    #[arg(long, value_name = "URL")]
    postgres: Option<String>,
    /// The server's address, if the one that it advertises cannot be reached from here
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Run only this reviewer (repeatable)
    #[arg(long, value_name = "NAME")]
    reviewer: Vec<String>,
}

#[cfg(feature = "workers")]
pub fn run(context: &Context, args: Args) -> CommandResult {
    use std::sync::Arc;

    use crate::cli::Exit;
    use crate::cockpit::Signals;
    use crate::config::{POSTGRES_URL_VARIABLE, env_variable};
    use crate::model::UserError;
    use crate::server::Worker;

    let Some(postgres) = args.postgres.or(env_variable(POSTGRES_URL_VARIABLE)) else {
        return Err(UserError::usage(
            "a worker needs the URL of the server's PostgreSQL database",
            format!("pass --postgres URL, or set {POSTGRES_URL_VARIABLE}"),
        ));
    };
    let config = service::start(context)?;
    let runtime = crate::runtime::start(crate::runtime::Threads::PerCore)?;
    let folders = context.folders.clone();
    let worker = runtime.block_on(Worker::new(config, folders, args.server, &args.reviewer))?;
    let worker = Arc::new(worker);
    runtime.block_on(async {
        let mut signals = Signals::listen()?;
        let (stop, is_stopping) = tokio::sync::watch::channel(false);
        let second_signal = async {
            signals.next().await;
            tracing::info!("draining; a second signal stops at once");
            stop.send_replace(true);
            signals.next().await;
        };
        tokio::select! {
            drained = Arc::clone(&worker).run(&postgres, is_stopping) => drained?,
            // 130 is the shell's exit code for a process that was stopped by Ctrl-C.
            () = second_signal => std::process::exit(130),
        }
        Ok(Exit::Success)
    })
}

#[cfg(not(feature = "workers"))]
pub fn run(_: &Context, _: Args) -> CommandResult {
    Err(service::workers_not_built())
}
