//! `swisscheese watch`

use std::time::{Duration, Instant};

use super::args::{DataFormat, RepositoryArgs};
use super::{Context, Exit, Outcome, output};
use crate::contract::{PullHeading, UserError, one_line, printable};
use crate::forge::Reference;
use crate::report;
use crate::service::{Queue, Watcher};
use crate::store::{Job, JobState, Store};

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
    },
    /// Begin no further review, in any process
    Pause,
    /// Go on after a pause
    Resume,
    /// Never review this pull request
    Ignore { pull: String },
    /// Queue this pull request, even if it failed, was skipped or is ignored
    Retry { pull: String },
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    let mut store = Store::open(&context.folders.data)?;
    let said = match &args.control {
        None => return watch(context, args, &mut store),
        Some(Control::Status { format }) => status(&store, *format)?,
        Some(Control::Pause) => store.set_paused(true).map(|()| "Paused. A review under way is finished.\n".into())?,
        Some(Control::Resume) => store.set_paused(false).map(|()| "Resumed.\n".into())?,
        Some(Control::Ignore { pull }) => {
            let pull = find(context, pull)?;
            store.ignore(&pull).map(|()| format!("{} is ignored until `watch retry`.\n", pull.id))?
        }
        Some(Control::Retry { pull }) => {
            let pull = find(context, pull)?;
            store.retry(&pull).map(|()| format!("{} is queued for `watch`.\n", pull.id))?
        }
    };
    output::print(&said).map(|()| Exit::Success)
}

fn find(context: &Context, text: &str) -> Result<PullHeading, UserError> {
    let unknown = || UserError::new(format!("`{text}` names no pull request"), "pass a number, owner/repo#N or a URL");
    Ok(context.forges(&context.config()?).find(&Reference::parse(text).ok_or_else(unknown)?, &context.cwd)?)
}

/// It needs no orderly end: a kill leaves nothing that the next start does not take up.
fn watch(context: &Context, args: &Args, store: &mut Store) -> Outcome {
    let config = context.config()?;
    let (forges, say) = (context.forges(&config), &|line: &str| output::remark(&printable(line)));
    let projects = args.repositories.resolve(context, &forges)?;
    projects.iter().filter(|_| args.post).try_for_each(|project| forges.check_login(project))?;
    let (folders, cwd, takes_drafts, backlog, posts) =
        (&context.folders, &*context.cwd, args.drafts, args.backlog, args.post);
    let watcher = Watcher {
        forges: &forges,
        config: &config,
        folders,
        cwd,
        projects,
        takes_drafts,
        backlog,
        posts,
        is_gate: false,
        panel: Default::default(),
        say,
    };
    watcher.projects.iter().try_for_each(|project| watcher.poll(store, project))?;
    let names: Vec<&str> = watcher.projects.iter().map(|project| &*project.repository).collect();
    say(&format!(
        "Watching {}{}",
        names.join(", "),
        if store.is_paused()? { "; paused until `watch resume`" } else { "" }
    ));
    let (mut polled, mut exit) = (Instant::now(), Exit::Success);
    loop {
        match watcher.work(store)? {
            Some(JobState::Failed) => exit = Exit::Incomplete,
            Some(_) => {}
            None if args.once => return Ok(exit),
            None => std::thread::sleep(PULSE),
        }
        if !args.once && polled.elapsed().as_secs() >= config.review.poll.0 {
            let faults = watcher.projects.iter().filter_map(|project| watcher.poll(store, project).err());
            faults.for_each(|error| say(&format!("warning: {error}")));
            polled = Instant::now();
        }
    }
}

fn status(store: &Store, format: DataFormat) -> Result<String, UserError> {
    let queue @ Queue { jobs, paused } = &Queue::read(store)?;
    let row = |job: &Job| {
        let state = if job.ignored { "ignored".into() } else { job.state.to_string() };
        [
            job.pull.to_string(),
            format!("{:.8}", job.head),
            state,
            one_line(job.detail.as_deref().unwrap_or_default(), 200),
        ]
    };
    let rows: Vec<_> =
        std::iter::once(["PULL", "HEAD", "STATE", "DETAIL"].map(String::from)).chain(jobs.iter().map(row)).collect();
    let table = if jobs.is_empty() { "The queue is empty.\n".into() } else { output::table(&rows) };
    Ok(match format {
        DataFormat::Json => report::json(queue, true),
        DataFormat::Text => table + if *paused { "Paused until `watch resume`.\n" } else { "" },
    })
}
