//! `swisscheese inbox`

use super::args::{DataFormat, RepositoryArgs};
use super::{Context, Exit, Outcome, open, output};
use crate::cockpit::{self, Errand};
use crate::engine::{self, Order, PanelChoice, Remote, Selection, Start, Subject, Unconfirmed};
use crate::forge::ForgeError;
use crate::model::{UserError, one_line};
use crate::queue::{Desk, Entry, Inbox};
use crate::report::{self, Filter};
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repositories: RepositoryArgs,
    /// List the runs of this server, with the token in SWISSCHEESE_SERVER_TOKEN
    #[arg(long, value_name = "URL", conflicts_with = "repo")]
    server: Option<String>,
    /// Print the list, also in a terminal
    #[arg(long)]
    format: Option<DataFormat>,
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    let config = context.config()?;
    let (forges, remote) = (
        context.forges(&config),
        args.server.as_deref().map(Remote::new).transpose()?,
    );
    let mut desk = remote.clone().map_or_else(
        || Store::open(&context.folders.data).map(Desk::Here),
        |remote| Ok(Desk::Server(remote)),
    )?;
    let projects = match remote
        .is_none()
        .then(|| args.repositories.resolve(context, &forges))
    {
        Some(Err(ForgeError::NoRemote(_)))
            if args.repositories.is_empty() && !context.has_remotes() =>
        {
            Vec::new()
        }
        projects => projects.transpose()?.unwrap_or_default(),
    };
    let review = |entry: &Entry| {
        let subject = match (remote.clone(), &entry.run) {
            (None, _) => {
                let selection = engine::selection_of(
                    forges.open(&entry.pull.id, &context.cwd)?,
                    Selection::default(),
                );
                Subject::Change {
                    selection,
                    start: Start::OrResume,
                }
            }
            (Some(remote), Some(run)) => Subject::Remote {
                remote,
                id: Some(run.to_string()),
                cwd: context.cwd.clone(),
            },
            (Some(_), None) => {
                return Err(UserError::new(
                    format!("the server has not reviewed {}", entry.pull.id),
                    "queue it with r",
                ));
            }
        };
        let (config, folders, panel) = (
            config.clone(),
            context.folders.clone(),
            PanelChoice::default(),
        );
        open::in_cockpit(
            context,
            Order {
                subject,
                config,
                folders,
                panel,
                unconfirmed: Unconfirmed::Ask,
                on_screen: true,
            },
            &Filter::default(),
        )
    };
    let mut place = cockpit::InboxPlace::default();
    loop {
        let mut inbox = match &desk {
            Desk::Here(store) => Inbox::fetch(&forges, store, &projects)?,
            Desk::Server(remote) => remote.get("/inbox")?,
        };
        match args.format {
            Some(DataFormat::Json) => {
                return output::print(&report::json(&inbox, true)).map(|()| Exit::Success);
            }
            None if output::is_terminal() => {}
            _ => return output::print(&text(&inbox)).map(|()| Exit::Success),
        }
        match cockpit::inbox(&mut inbox, &mut desk, &mut place, &config, &context.folders)? {
            Errand::Quit => return Ok(Exit::Success),
            Errand::Refresh => {}
            Errand::Review(pulls) => {
                let mut chosen = inbox
                    .pulls
                    .iter()
                    .filter(|entry| pulls.contains(&entry.pull.id));
                place.trouble = chosen.try_for_each(|entry| review(entry).map(drop)).err();
            }
        }
    }
}

fn text(inbox: &Inbox) -> String {
    let row = |entry: &Entry| {
        let heat: Vec<String> = entry
            .heat
            .iter()
            .map(|(state, hunks)| format!("{hunks} {state}"))
            .collect();
        let (pull, waits) = (&entry.pull, if entry.waits_for_me { "you" } else { "" });
        [
            pull.id.to_string(),
            waits.into(),
            entry.outcome(),
            heat.join(", "),
            entry.queued(),
            pull.author.clone(),
            one_line(&pull.title, 70),
        ]
    };
    let header = [
        "PULL",
        "WAITS FOR",
        "DECISION",
        "HEAT",
        "QUEUE",
        "AUTHOR",
        "TITLE",
    ]
    .map(String::from);
    match inbox.pulls.is_empty() {
        true => "No pull request is open.\n".into(),
        false => output::table(
            &std::iter::once(header)
                .chain(inbox.pulls.iter().map(row))
                .collect::<Vec<_>>(),
        ),
    }
}
