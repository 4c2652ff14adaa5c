//! Gathers what reviewers are told beside the diff: the packs that hold for a change, and its
//! context.

use std::collections::HashSet;
use std::sync::mpsc::channel;
use std::time::Duration;

use super::Order;
use super::journal::Journal;
use crate::config::{Folders, PackFolder, Packs, RepositorySettings};
use crate::context::{self, PastComment, Recollection};
use crate::forge::Forges;
use crate::git::Repo;
use crate::model::{ChangeInfo, Context, Layer};
use crate::redact::{Redacted, Redactor};

/// A forge that takes longer costs its comments.
const PATIENCE: Duration = Duration::from_secs(5);

pub fn packs(folders: &Folders, info: &ChangeInfo) -> Packs {
    let judged = info
        .root
        .as_deref()
        .and_then(|root| Repo::discover(root).ok())
        .zip(info.judge());
    let own = judged
        .as_ref()
        .map(|(repo, commit)| PackFolder::all_at(repo, commit))
        .unwrap_or_default();
    let mut packs = Packs::load(&folders.packs(), own);
    let settings = judged
        .and_then(|(repo, commit)| RepositorySettings::at(&repo, commit).ok())
        .unwrap_or_default();
    packs.add_to_all(&settings.packs);
    packs
}

/// The work of gathering the context, for any thread to do.
pub fn gatherer(
    order: &Order,
    journal: &Journal,
) -> impl FnOnce() -> Redacted<Context> + Send + use<> {
    let (change, redactor) = (journal.change.clone(), journal.redactor.clone());
    let paths: Vec<&str> = change
        .reviewable()
        .flat_map(|file| [Some(&*file.path), file.old_path.as_deref()])
        .flatten()
        .collect();
    let mut recollection = Recollection::default();
    let is_blind = order.panel.is_blind;
    match journal
        .store
        .past_findings(journal.series, &paths)
        .and_then(|findings| Ok((findings, journal.store.mutes(journal.series)?)))
    {
        Ok(_) if is_blind => {}
        Ok((findings, mutes)) => {
            (recollection.findings, recollection.muted) = (
                findings,
                mutes.all.iter().map(|mute| mute.rated()).collect(),
            )
        }
        Err(error) => recollection
            .gaps
            .push(format!("earlier findings are unknown: {error}")),
    }
    let paths: HashSet<String> = paths.into_iter().map(String::from).collect();
    let (config, folders, info) = (
        order.config.clone(),
        order.folders.clone(),
        change.info.clone(),
    );
    move || {
        let (tell, told) = channel();
        let comments = move || {
            if is_blind {
                Ok(Vec::new())
            } else {
                Forges::new(&config, &folders, |_| ()).past_comments(&info, &paths)
            }
        };
        std::thread::spawn(move || tell.send(comments()));
        let hiding = &redactor;
        let recall = move || {
            let comment = |(path, text): (String, String)| PastComment {
                path,
                text: hiding.text(&text).into_inner(),
            };
            match told.recv_timeout(PATIENCE) {
                Ok(Ok(comments)) => {
                    recollection.comments = comments.into_iter().map(comment).collect()
                }
                Ok(Err(error)) => recollection
                    .gaps
                    .push(format!("past review comments are unknown: {error}")),
                Err(_) => recollection
                    .gaps
                    .push("past review comments are unknown: the forge took too long".into()),
            }
            recollection
        };
        redactor
            .value(context::gather(&change, &redactor, recall))
            .unwrap_or_else(|error| without(&error.to_string()))
    }
}

/// No context at all, and why.
pub fn without(why: &str) -> Redacted<Context> {
    let gaps = vec![(
        Layer::Diff,
        format!("the context could not be gathered: {why}"),
    )];
    Redactor::default()
        .value(Context {
            gaps,
            ..Context::default()
        })
        .unwrap_or_default()
}
