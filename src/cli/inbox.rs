//! `swisscheese inbox`

use super::args::{DataFormat, RepositoryArgs};
use super::{Context, Exit, Outcome, open, output};
use crate::cockpit::{self, Errand};
use crate::contract::{PullId, one_line};
use crate::engine::{self, Order, PanelChoice, Selection, Start, Subject, Unconfirmed};
use crate::forge::ForgeError;
use crate::report::{self, Filter};
use crate::service::{Entry, Inbox};
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repositories: RepositoryArgs,
    /// Print the list, also in a terminal
    #[arg(long)]
    format: Option<DataFormat>,
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    let config = context.config()?;
    let (forges, mut store) = (context.forges(&config), Store::open(&context.folders.data)?);
    let projects = match args.repositories.resolve(context, &forges) {
        Err(ForgeError::NoRemote(_)) if args.repositories.is_empty() && !context.has_remotes() => Vec::new(),
        projects => projects?,
    };
    let review = |id: &PullId| {
        let selection = engine::selection_of(forges.open(id, &context.cwd)?, Selection::default());
        let (config, folders, panel) = (config.clone(), context.folders.clone(), PanelChoice::default());
        let subject = Subject::Change { selection, start: Start::OrResume };
        open::in_cockpit(
            context,
            Order { subject, config, folders, panel, unconfirmed: Unconfirmed::Ask, on_screen: true },
            &Filter::default(),
        )
    };
    let mut place = cockpit::InboxPlace::default();
    loop {
        let mut inbox = Inbox::fetch(&forges, &store, &projects)?;
        match args.format {
            Some(DataFormat::Json) => return output::print(&report::json(&inbox, true)).map(|()| Exit::Success),
            None if output::is_terminal() => {}
            _ => return output::print(&text(&inbox)).map(|()| Exit::Success),
        }
        match cockpit::inbox(&mut inbox, &mut store, &mut place, &config, &context.folders)? {
            Errand::Quit => return Ok(Exit::Success),
            Errand::Refresh => {}
            Errand::Review(pulls) => place.trouble = pulls.iter().try_for_each(|id| review(id).map(drop)).err(),
        }
    }
}

fn text(inbox: &Inbox) -> String {
    let row = |entry: &Entry| {
        let heat: Vec<String> = entry.heat.iter().map(|(state, hunks)| format!("{hunks} {state}")).collect();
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
    let header = ["PULL", "WAITS FOR", "DECISION", "HEAT", "QUEUE", "AUTHOR", "TITLE"].map(String::from);
    match inbox.pulls.is_empty() {
        true => "No pull request is open.\n".into(),
        false => output::table(&std::iter::once(header).chain(inbox.pulls.iter().map(row)).collect::<Vec<_>>()),
    }
}
