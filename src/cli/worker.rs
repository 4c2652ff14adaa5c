//! `swisscheese worker`

use super::{Context, Outcome};
use crate::model::UserError;

#[derive(clap::Args)]
pub struct Args {
    /// The server's database. SWISSCHEESE_POSTGRES keeps a password out of sight
    #[arg(long, value_name = "URL")]
    postgres: Option<String>,
    /// Where the server is, if not where it says
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Take calls only for this reviewer (repeatable)
    #[arg(long, value_name = "NAME")]
    reviewer: Vec<String>,
}

#[cfg(feature = "workers")]
pub fn run(context: &Context, args: Args) -> Outcome {
    use crate::config::{POSTGRES_URL, variable};

    let nowhere = || {
        UserError::new(
            "there is no database to take calls from",
            format!("pass --postgres URL, or set {POSTGRES_URL}"),
        )
    };
    let (postgres, config) = (
        args.postgres
            .or(variable(POSTGRES_URL))
            .ok_or_else(nowhere)?,
        super::serve::unattended(context)?,
    );
    let runtime = tokio::runtime::Runtime::new()
        .map_err(|error| UserError::new(error.to_string(), "check the limit on threads"))?;
    let worker = runtime
        .block_on(crate::server::Worker::new(
            config,
            context.folders.clone(),
            args.server,
            &args.reviewer,
        ))
        .map(std::sync::Arc::new)?;
    runtime.block_on(async {
        let (mut signals, (stop, stopped)) = (crate::cockpit::Signals::listen()?, tokio::sync::watch::channel(false));
        let second_signal = async {
            signals.next().await;
            tracing::info!("draining; a second signal stops at once");
            stop.send_replace(true);
            signals.next().await;
        };
        tokio::select! {
            drained = worker.clone().run(&postgres, stopped) => drained.map(|()| super::Exit::Success),
            () = second_signal => std::process::exit(130),
        }
    })
}

#[cfg(not(feature = "workers"))]
pub fn run(_: &Context, _: Args) -> Outcome {
    Err(not_built())
}

#[cfg(not(feature = "workers"))]
pub fn not_built() -> UserError {
    UserError::new(
        "this build has no support for PostgreSQL",
        "install it with `--features workers`",
    )
}
