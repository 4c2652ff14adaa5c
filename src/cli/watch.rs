//! `swisscheese watch`

use std::time::{Duration, Instant};

use super::args::{DataFormat, RepositoryArgs};
use super::{Context, Exit, Outcome, output};
use crate::engine::Remote;
use crate::forge::Reference;
use crate::model::{PullId, UserError, one_line, printable};
use crate::queue::{Desk, Poller, Queue, Steering, Watcher, Worked};
use crate::report;
use crate::store::{Duty, Job, Store};

/// How often an idle watcher looks at the queue, which others can change.
const PULSE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(flatten)]
    repositories: RepositoryArgs,
    /// Post each review, with all its standing findings
    #[arg(long)]
    post: bool,
    /// Review drafts too
    #[arg(long)]
    drafts: bool,
    /// When a repository is first watched, review only this many of those that are open already
    #[arg(long, value_name = "N", default_value_t = 10)]
    backlog: usize,
    /// Look once, work off the queue, and exit
    #[arg(long)]
    once: bool,
    #[command(subcommand)]
    control: Option<Control>,
}

#[derive(clap::Subcommand)]
enum Control {
    /// Show the queue
    Status {
        #[arg(long, default_value = "text")]
        format: DataFormat,
        #[command(flatten)]
        queue: WhichQueue,
    },
    /// Begin no further review, in any process
    Pause(WhichQueue),
    /// Go on after a pause
    Resume(WhichQueue),
    /// Review this pull request no more
    Ignore {
        pull: String,
        #[command(flatten)]
        queue: WhichQueue,
    },
    /// Review this pull request's head, even if it failed, is held back or is ignored
    Retry {
        pull: String,
        #[command(flatten)]
        queue: WhichQueue,
    },
}

#[derive(clap::Args)]
struct WhichQueue {
    /// Use the queue of this server, with the token in SWISSCHEESE_SERVER_TOKEN
    #[arg(long, value_name = "URL")]
    server: Option<String>,
}

impl WhichQueue {
    fn open(&self, context: &Context) -> Result<Desk, UserError> {
        Ok(match &self.server {
            Some(url) => Desk::Server(Remote::new(url)?),
            None => Desk::Here(Store::open(&context.folders.data)?),
        })
    }
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    let said = match &args.control {
        None => return watch(context, args),
        Some(Control::Status { format, queue }) => status(&queue.open(context)?.queue()?, *format),
        Some(Control::Pause(queue)) => {
            queue.open(context)?.steer(&Steering::Paused(true))?;
            "Paused. A review under way is finished.\n".into()
        }
        Some(Control::Resume(queue)) => {
            queue.open(context)?.steer(&Steering::Paused(false))?;
            "Resumed.\n".into()
        }
        Some(Control::Ignore { pull, queue }) => {
            let mut desk = queue.open(context)?;
            let pull = find(context, &desk, pull)?;
            desk.steer(&Steering::Ignore(pull.clone()))?;
            format!("{pull} is ignored until `watch retry`.\n")
        }
        Some(Control::Retry { pull, queue }) => {
            let mut desk = queue.open(context)?;
            let pull = find(context, &desk, pull)?;
            desk.steer(&Steering::Retry(pull.clone()))?;
            format!("{pull} is queued.\n")
        }
    };
    output::print(&said).map(|()| Exit::Success)
}

/// On a server it is looked up in the queue, so that neither a clone nor a forge token is needed.
fn find(context: &Context, desk: &Desk, text: &str) -> Result<PullId, UserError> {
    let unknown = || {
        UserError::new(
            format!("`{text}` names no pull request"),
            "pass a number, owner/repo#N or a URL",
        )
    };
    let reference = Reference::parse(text).ok_or_else(unknown)?;
    if let Desk::Here(_) = desk {
        return Ok(context
            .forges(&context.config()?)
            .find(&reference, &context.cwd)?
            .id);
    }
    let fitting: Vec<PullId> = desk
        .queue()?
        .jobs
        .into_iter()
        .map(|job| job.pull)
        .filter(|id| reference.fits(id))
        .collect();
    match fitting.as_slice() {
        [pull] => Ok(pull.clone()),
        [] => Err(UserError::new(
            format!("the server knows no open pull request `{text}`"),
            "`swisscheese watch status --server URL` lists those that it knows",
        )),
        several => {
            let names: Vec<String> = several
                .iter()
                .map(|pull| format!("{}/{pull}", pull.project.host))
                .collect();
            Err(UserError::new(
                format!("`{text}` fits several pull requests"),
                format!("name one of {}", names.join(", ")),
            ))
        }
    }
}

/// It needs no orderly end: a kill leaves nothing that the next start does not take up.
fn watch(context: &Context, args: &Args) -> Outcome {
    let mut store = Store::open(&context.folders.data)?;
    let config = context.config()?;
    let forges = context.forges(&config);
    let projects = args.repositories.resolve(context, &forges)?;
    if args.post {
        for project in &projects {
            forges.check_login(project)?;
        }
    }
    let say = &|line: &str| output::remark(&printable(line));
    let watcher = Watcher {
        forges: &forges,
        config: &config,
        folders: &context.folders,
        cwd: &context.cwd,
        projects,
        takes_drafts: args.drafts,
        backlog: args.backlog,
        duty: if args.post { Duty::Post } else { Duty::Review },
        panel: Default::default(),
        say,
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
    say(&format!("Watching {}{pause}", names.join(", ")));
    let mut polled = Instant::now();
    let mut exit = Exit::Success;
    loop {
        let worked = match watcher.look_next(&mut store)? {
            None => watcher.review_next(&mut store)?,
            looked => looked,
        };
        match worked {
            Some(Worked::Failed) => exit = Exit::Incomplete,
            Some(Worked::Well) => {}
            None if args.once => return Ok(exit),
            None => std::thread::sleep(PULSE),
        }
        if !args.once && polled.elapsed().as_secs() >= config.review.poll.0 {
            for poller in &mut pollers {
                if let Err(error) = poller.poll(&mut store) {
                    say(&format!("warning: {error}"));
                }
            }
            polled = Instant::now();
        }
    }
}

fn status(queue: &Queue, format: DataFormat) -> String {
    let Queue { jobs, paused } = queue;
    let row = |job: &Job| {
        let state = if job.ignored {
            "ignored".into()
        } else {
            job.state.to_string()
        };
        [
            job.pull.to_string(),
            format!("{:.8}", job.head),
            state,
            one_line(job.detail.as_deref().unwrap_or_default(), 200),
        ]
    };
    let rows: Vec<_> = std::iter::once(["PULL", "HEAD", "STATE", "DETAIL"].map(String::from))
        .chain(jobs.iter().map(row))
        .collect();
    let table = if jobs.is_empty() {
        "The queue is empty.\n".into()
    } else {
        output::table(&rows)
    };
    match format {
        DataFormat::Json => report::json(queue, true),
        DataFormat::Text => {
            table
                + if *paused {
                    "Paused until `watch resume`.\n"
                } else {
                    ""
                }
        }
    }
}
