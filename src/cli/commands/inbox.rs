//! `swisscheese inbox`: lists open pull requests, and opens the chosen ones in the cockpit.

use std::sync::Arc;

use crate::cli::args::{DataFormat, RepositoryArgs};
use crate::cli::{CommandResult, Context, Exit, interactive, logging, output};
use crate::cockpit::{self, InboxExit, InboxSources, InboxState, Keymap};
use crate::config::Config;
use crate::engine::{
    self, ConsentMode, PanelOptions, RunOptions, Selection, ServerClient, StartMode, Subject,
};
use crate::forge::{ForgeError, Forges};
use crate::model::{Project, UserError, now_millis, one_line};
use crate::queue::{Activity, Inbox, InboxEntry, QueueBackend};
use crate::report::{self, Filter};
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repositories: RepositoryArgs,
    /// List the pull requests on this server. Put your token in SWISSCHEESE_SERVER_TOKEN
    #[arg(long, value_name = "URL", conflicts_with = "repo")]
    server: Option<String>,
    /// Print the list instead of opening it in the cockpit
    #[arg(long)]
    format: Option<DataFormat>,
}

pub fn run(context: &Context, args: &Args) -> CommandResult {
    let config = context.config()?;
    let forges = Arc::new(context.forges(&config));
    let server = args.server.as_deref().map(ServerClient::new).transpose()?;
    let backend = match &server {
        Some(server) => QueueBackend::Server(server.clone()),
        None => QueueBackend::Local(context.open_store()?),
    };
    let projects = match backend {
        QueueBackend::Local(_) => listed_projects(context, &args.repositories, &forges)?,
        QueueBackend::Server(_) => Vec::new(),
    };

    if args.format.is_some() || !output::is_terminal() {
        let mut inbox = match &backend {
            QueueBackend::Local(store) => Inbox::fetch(&forges, store, &projects)?,
            QueueBackend::Server(server) => server.get("/inbox")?,
        };
        inbox.add_activities(Activity::read_all(&forges, &inbox.first_pulls()));
        inbox.sort();
        let text = match args.format {
            Some(DataFormat::Json) => report::json(&inbox),
            Some(DataFormat::Text) | None => render(&inbox),
        };
        output::print(&text)?;
        return Ok(Exit::Success);
    }

    logging::switch_to_file(context)?;
    let mut state = InboxState::new(Keymap::new(&config)?, backend, |notify| {
        // The list is loaded behind the screen, where notices must not go to stderr.
        let forges = Arc::new(Forges::new(&config, &context.folders, notify));
        let list_forges = Arc::clone(&forges);
        let data = context.folders.data.clone();
        let server = server.clone();
        InboxSources {
            list: Arc::new(move || match &server {
                Some(server) => server.get("/inbox"),
                None => Inbox::fetch(&list_forges, &Store::open(&data)?, &projects),
            }),
            activities: Arc::new(move |pulls| Activity::read_all(&forges, pulls)),
        }
    });
    while let InboxExit::Review(pulls) = cockpit::inbox(&mut state, &config, &context.folders)? {
        let entries = state.entries().iter();
        let chosen = entries.filter(|entry| pulls.contains(&entry.pull.id));
        match open_each(context, &config, &forges, server.as_ref(), chosen) {
            Ok(()) => state.select_next_after(&pulls),
            // The inbox shows the error when it reopens.
            Err(error) => state.message = Some(error.to_string()),
        }
    }
    state.finish()?;
    Ok(Exit::Success)
}

/// Returns the projects to list. Outside a clone with a remote there are none, and the inbox then
/// shows the pull requests that concern the user on any forge.
fn listed_projects(
    context: &Context,
    repositories: &RepositoryArgs,
    forges: &Forges,
) -> Result<Vec<Project>, ForgeError> {
    match repositories.resolve(context, forges) {
        Err(ForgeError::NoRemote(_)) if repositories.is_empty() && !context.has_remotes() => {
            Ok(Vec::new())
        }
        projects => projects,
    }
}

/// Opens `entries` in the cockpit, one after the other, and stops at the first error.
fn open_each<'a>(
    context: &Context,
    config: &Config,
    forges: &Forges,
    server: Option<&ServerClient>,
    entries: impl Iterator<Item = &'a InboxEntry>,
) -> Result<(), UserError> {
    for entry in entries {
        let options = RunOptions {
            subject: subject_of(entry, context, forges, server)?,
            config: config.clone(),
            folders: context.folders.clone(),
            panel: PanelOptions::default(),
            consent: ConsentMode::Ask,
            on_screen: true,
        };
        interactive::run(context, options, &Filter::default())?;
    }
    Ok(())
}

/// What to open for `entry`: the server's run of it, or else the pull request itself.
fn subject_of(
    entry: &InboxEntry,
    context: &Context,
    forges: &Forges,
    server: Option<&ServerClient>,
) -> Result<Subject, UserError> {
    let Some(remote) = server else {
        let opened = forges.open_diff(&entry.pull.id, &context.cwd)?;
        return Ok(Subject::Change {
            selection: engine::select_pull(opened, Selection::default()),
            start: StartMode::ResumeOrNew,
        });
    };
    let Some(run) = &entry.run else {
        return Err(UserError::usage(
            format!("the server has not reviewed {}", entry.pull.id),
            "press r to queue it",
        ));
    };
    Ok(Subject::Remote {
        remote: remote.clone(),
        id: Some(run.to_string()),
        cwd: context.cwd.clone(),
    })
}

fn render(inbox: &Inbox) -> String {
    if inbox.pulls.is_empty() {
        return "No pull request is open.\n".into();
    }
    let header = [
        "PULL",
        "NEEDS YOU",
        "CI",
        "SIZE",
        "AGE",
        "DECISION",
        "HUNKS",
        "QUEUE",
        "AUTHOR",
        "TITLE",
    ];
    let rows = inbox.pulls.iter().map(|entry| {
        let ci = entry.activity.as_ref().and_then(|activity| activity.ci);
        let heat: Vec<String> = entry
            .heat
            .iter()
            .map(|(state, hunks)| format!("{hunks} {state}"))
            .collect();
        [
            entry.pull.id.to_string(),
            entry.needs().join(", "),
            ci.map_or_else(String::new, |state| state.to_string()),
            entry.size_label(),
            entry.age_label(now_millis()),
            entry.decision_label(),
            heat.join(", "),
            entry.job_label(),
            entry.pull.author.clone(),
            one_line(&entry.pull.title, 70),
        ]
    });
    let mut text = output::table(header, rows);
    for entry in &inbox.pulls {
        for problem in entry
            .activity
            .iter()
            .flat_map(|activity| &activity.problems)
        {
            text += &format!("{}: {problem}\n", entry.pull.id);
        }
    }
    text
}
