//! What the change is meant to do.

use std::io::Read;

use super::{Gathered, Sources};
use crate::encoding::decode_document;
use crate::git::Repo;
use crate::model::{Change, Clue, Head, Layer, Supplied, count, one_line};
use crate::redact::without_addresses;

/// Bytes.
const LARGEST_SPEC: u64 = 256 << 10;
const MOST_COMMITS: usize = 50;

pub fn supply(sources: &Sources, supplied: &mut Supplied) {
    supplied.intent.extend(
        sources
            .intent
            .clone()
            .map(|text| ("The person who asks for this review says:".into(), text)),
    );
    let Some(path) = &sources.spec else { return };
    let (name, mut bytes) = (
        path.file_name().unwrap_or_default().to_string_lossy(),
        Vec::new(),
    );
    let gap = match std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_SPEC + 1).read_to_end(&mut bytes))
    {
        Err(error) => format!("cannot read the spec {name}: {error}"),
        Ok(size) if size as u64 > LARGEST_SPEC => {
            format!("the spec {name} has over {} KB", LARGEST_SPEC >> 10)
        }
        Ok(_) if decode_document(&bytes).contains('\0') => format!("the spec {name} is no text"),
        Ok(_) => {
            let text = decode_document(&bytes).replace("\r\n", "\n");
            return supplied.intent.push((format!("The spec, {name}:"), text));
        }
    };
    supplied.gaps.push((Layer::Intent, gap));
}

pub fn gather(change: &Change, repo: Option<&Repo>) -> Gathered {
    let (info, mut gathered) = (&change.info, Gathered::default());
    let mut texts = info.supplied.intent.clone();
    if let Some(pull) = &info.pull {
        texts.push(("CI:".into(), one_line(&pull.check_summary(), 400)));
        texts.push(("Description:".into(), pull.description.clone()));
        let heading = |number, title| format!("It closes #{number}, {}:", one_line(title, 200));
        texts.extend(pull.issues.iter().map(|issue| {
            (
                heading(issue.number, &issue.title),
                issue.description.clone(),
            )
        }));
    }
    let tip = if let Head::Commit(id) = &info.head {
        id
    } else {
        "HEAD"
    };
    // A repository without commits has no messages, and lacks none.
    let mut commits = repo
        .zip(info.base.as_ref())
        .and_then(|(repo, base)| repo.commits(base, tip).ok())
        .unwrap_or_default();
    if commits.len() > MOST_COMMITS {
        gathered.gaps.push(format!(
            "{} not read",
            count(
                commits.split_off(MOST_COMMITS).len(),
                "later commit message"
            )
        ));
    }
    let mut messages: Vec<String> = commits
        .iter()
        .map(|commit| without_addresses(commit.message.trim()))
        .collect();
    messages.dedup();
    // The title has said it.
    messages.retain(|message| *message != info.title);
    texts.extend(
        messages
            .into_iter()
            .map(|message| ("Commit messages, oldest first:".into(), message)),
    );
    let clue = |(rank, (topic, text)): (usize, (String, String))| {
        Clue::new(Layer::Intent, topic, text.trim(), rank)
    };
    gathered.clues.extend(
        texts
            .into_iter()
            .enumerate()
            .map(clue)
            .filter(|clue| !clue.text.is_empty()),
    );
    gathered
}
