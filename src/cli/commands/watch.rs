//! `swisscheese watch`: reviews each new revision of a repository's pull requests. Its subcommands
//! show and control the queue, here or on a server.

use std::time::{Duration, Instant};

use crate::cli::args::{DataFormat, RepositoryArgs};
use crate::cli::{CommandResult, Context, Exit, output};
use crate::engine::{PanelOptions, ServerClient};
use crate::forge::PullReference;
use crate::model::{PullId, UserError, one_line, printable};
use crate::queue::{Poller, Queue, QueueBackend, QueueCommand, Watcher, WorkResult};
use crate::report;
use crate::store::WatchMode;

/// How often an idle watcher checks the queue, which other processes can change.
const IDLE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(flatten)]
    repositories: RepositoryArgs,
    /// Post each review to its pull request, with its open criticals and warnings
    #[arg(long)]
    post: bool,
    /// Review drafts too
    #[arg(long)]
    drafts: bool,
    /// How many already open pull requests to review when a repository is first watched
    #[arg(long, value_name = "N", default_value_t = 10)]
    backlog: usize,
    /// Check for pull requests once, review them, and exit
    #[arg(long)]
    once: bool,
    #[command(subcommand)]
    control: Option<Control>,
}

#[derive(clap::Subcommand)]
enum Control {
    /// Show the queue
    Status {
        /// How to print the result
        #[arg(long, default_value = "text")]
        format: DataFormat,
        #[command(flatten)]
        queue: QueueArgs,
    },
    /// Start no new review until `watch resume`, in any running `watch` or `serve`
    Pause(QueueArgs),
    /// Start reviews again after a pause
    Resume(QueueArgs),
    /// Stop reviewing a pull request
    Ignore {
        /// A number, owner/repo#N or a URL
        pull: String,
        #[command(flatten)]
        queue: QueueArgs,
    },
    /// Review a pull request now, even if it failed, was skipped or is ignored
    Retry {
        /// A number, owner/repo#N or a URL
        pull: String,
        #[command(flatten)]
        queue: QueueArgs,
    },
}

#[derive(clap::Args)]
struct QueueArgs {
    /// Use the queue of this server. Put your token in SWISSCHEESE_SERVER_TOKEN
    #[arg(long, value_name = "URL")]
    server: Option<String>,
}

impl QueueArgs {
    fn open(&self, context: &Context) -> Result<QueueBackend, UserError> {
        Ok(match &self.server {
            Some(url) => QueueBackend::Server(ServerClient::new(url)?),
            None => QueueBackend::Local(context.open_store()?),
        })
    }
}

pub fn run(context: &Context, args: &Args) -> CommandResult {
    let message = match &args.control {
        None => return watch(context, args),
        Some(Control::Status { format, queue }) => {
            render_status(&queue.open(context)?.queue()?, *format)
        }
        Some(Control::Pause(queue)) => {
            queue.open(context)?.apply(&QueueCommand::Paused(true))?;
            "Paused. Reviews that have already started will finish.\n".into()
        }
        Some(Control::Resume(queue)) => {
            queue.open(context)?.apply(&QueueCommand::Paused(false))?;
            "Resumed.\n".into()
        }
        Some(Control::Ignore { pull, queue }) => {
            let mut backend = queue.open(context)?;
            let pull = find_pull(context, &backend, pull)?;
            backend.apply(&QueueCommand::Ignore(pull.clone()))?;
            format!("{pull} is ignored until `watch retry`.\n")
        }
        Some(Control::Retry { pull, queue }) => {
            let mut backend = queue.open(context)?;
            let pull = find_pull(context, &backend, pull)?;
            backend.apply(&QueueCommand::Retry(pull.clone()))?;
            format!("{pull} is queued.\n")
        }
    };
    output::print(&message)?;
    Ok(Exit::Success)
}

/// The pull request that `text` names. On a server it is looked up in the queue, so that neither a
/// clone nor a forge token is needed.
fn find_pull(context: &Context, backend: &QueueBackend, text: &str) -> Result<PullId, UserError> {
    let unknown = || {
        UserError::usage(
            format!("`{text}` is not a pull request"),
            "pass a number, owner/repo#N or a URL",
        )
    };
    let reference = PullReference::parse(text).ok_or_else(unknown)?;
    if let QueueBackend::Local(_) = backend {
        let forges = context.forges(&context.config()?);
        return Ok(forges.find(&reference, &context.cwd)?.id);
    }
    let matching: Vec<PullId> = backend
        .queue()?
        .jobs
        .into_iter()
        .map(|job| job.pull)
        .filter(|id| reference.matches(id))
        .collect();
    match matching.as_slice() {
        [pull] => Ok(pull.clone()),
        [] => Err(UserError::usage(
            format!("the server has no open pull request `{text}`"),
            "`swisscheese watch status --server URL` lists them",
        )),
        several => {
            let names: Vec<String> = several
                .iter()
                .map(|pull| format!("{}/{pull}", pull.project.host))
                .collect();
            Err(UserError::usage(
                format!("`{text}` matches several pull requests"),
                format!("name one of {}", names.join(", ")),
            ))
        }
    }
}

/// Polls and works through the queue. No graceful shutdown is needed, because the next start
/// resumes any interrupted work.
fn watch(context: &Context, args: &Args) -> CommandResult {
    let mut store = context.open_store()?;
    let config = context.config()?;
    let forges = context.forges(&config);
    let projects = args.repositories.resolve(context, &forges)?;
    if args.post {
        for project in &projects {
            forges.check_login(project)?;
        }
    }
    let print_progress = &|line: &str| output::print_stderr(&printable(line));
    let watcher = Watcher {
        forges: &forges,
        config: &config,
        folders: &context.folders,
        cwd: &context.cwd,
        projects,
        reviews_drafts: args.drafts,
        backlog: args.backlog,
        mode: if args.post {
            WatchMode::Post
        } else {
            WatchMode::Review
        },
        panel: PanelOptions::default(),
        print_progress,
    };
    let mut pollers = Poller::for_each_project(&watcher);
    for poller in &mut pollers {
        poller.poll(&mut store)?;
    }
    let names: Vec<&str> = watcher
        .projects
        .iter()
        .map(|project| &*project.repository)
        .collect();
    let pause = if store.is_paused()? {
        "; paused until `watch resume`"
    } else {
        ""
    };
    print_progress(&format!("Watching {}{pause}", names.join(", ")));
    let mut last_poll = Instant::now();
    let mut exit = Exit::Success;
    loop {
        let result = match watcher.sync_next(&mut store)? {
            None => watcher.review_next(&mut store)?,
            synced => synced,
        };
        match result {
            Some(WorkResult::Failed) => exit = Exit::Incomplete,
            Some(WorkResult::Succeeded) => {}
            None if args.once => return Ok(exit),
            None => std::thread::sleep(IDLE_INTERVAL),
        }
        if !args.once && last_poll.elapsed().as_secs() >= config.review.poll.0 {
            for poller in &mut pollers {
                if let Err(error) = poller.poll(&mut store) {
                    print_progress(&format!("warning: {error}"));
                }
            }
            last_poll = Instant::now();
        }
    }
}

fn render_status(queue: &Queue, format: DataFormat) -> String {
    if format == DataFormat::Json {
        return report::json(queue);
    }
    let mut text = if queue.jobs.is_empty() {
        "The queue is empty.\n".into()
    } else {
        let rows = queue.jobs.iter().map(|job| {
            let state = if job.ignored {
                "ignored".into()
            } else {
                job.state.to_string()
            };
            let detail = job.detail.as_deref().unwrap_or_default();
            [
                job.pull.to_string(),
                format!("{:.8}", job.head),
                state,
                one_line(detail, usize::MAX),
            ]
        });
        output::table(["PULL", "HEAD", "STATE", "DETAIL"], rows)
    };
    if queue.paused {
        text += "Paused until `watch resume`.\n";
    }
    text
}
