//! What the change is meant to do: the user's own words, the spec, the pull request and the commit
//! messages.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::layer::LayerContent;
use crate::encoding::decode_document;
use crate::git::Repo;
use crate::model::{
    Change, ChangeInfo, ContextItem, ExternalContext, Head, Layer, one_line, pluralize,
};
use crate::redact::without_addresses;

/// The largest spec that is read, in bytes.
const MAX_SPEC_SIZE: u64 = 256 << 10;
const MAX_COMMITS: usize = 50;

/// Adds the intent and the spec that the user has given.
pub fn add_supplied(intent: Option<&str>, spec: Option<&Path>, supplied: &mut ExternalContext) {
    if let Some(intent) = intent {
        let topic = "The person who asks for this review says:";
        supplied.intent.push((topic.into(), intent.into()));
    }

    if let Some(path) = spec {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match read_spec(path, &name) {
            Ok(text) => supplied.intent.push((format!("The spec, {name}:"), text)),
            Err(gap) => supplied.gaps.push((Layer::Intent, gap)),
        }
    }
}

/// Reads a spec file. The error message is recorded as a gap.
fn read_spec(path: &Path, name: &str) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_SPEC_SIZE + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read the spec {name}: {error}"))?;
    if bytes.len() as u64 > MAX_SPEC_SIZE {
        return Err(format!(
            "the spec {name} has over {} KB",
            MAX_SPEC_SIZE >> 10
        ));
    }

    let text = decode_document(&bytes);
    if text.contains('\0') {
        return Err(format!("the spec {name} is no text"));
    }
    Ok(text.replace("\r\n", "\n"))
}

pub fn gather(change: &Change, repo: Option<&Repo>) -> LayerContent {
    let info = &change.info;
    let mut content = LayerContent::default();

    // Topics with their texts, the most important first.
    let mut texts = info.external_context.intent.clone();
    if let Some(pull) = &info.pull {
        texts.push((
            ContextItem::CI_TOPIC.into(),
            one_line(&pull.check_summary(), 400),
        ));
        texts.push(("Description:".into(), pull.description.clone()));
        for issue in &pull.issues {
            let topic = format!(
                "It closes #{}, {}:",
                issue.number,
                one_line(&issue.title, 200)
            );
            texts.push((topic, issue.description.clone()));
        }
    }
    for (rank, (topic, text)) in texts.into_iter().enumerate() {
        let text = text.trim();
        if !text.is_empty() {
            content
                .items
                .push(ContextItem::new(Layer::Intent, topic, text, rank));
        }
    }

    if let Some(repo) = repo {
        for message in commit_messages(info, repo, &mut content.gaps) {
            let topic = "The commit log:";
            let rank = content.items.len();
            let item = ContextItem::background(Layer::Intent, topic, message, rank);
            content.items.push(item);
        }
    }
    content
}

/// The messages of the change's commits, without what only repeats the message before or the
/// title.
fn commit_messages(info: &ChangeInfo, repo: &Repo, gaps: &mut Vec<String>) -> Vec<String> {
    let Some(base) = &info.base else {
        return Vec::new();
    };
    let tip = match &info.head {
        Head::Commit(id) => id,
        _ => "HEAD",
    };
    let mut commits = match repo.commits(base, tip) {
        Ok(commits) => commits,
        Err(error) => {
            // This is not a gap, since a repository without commits has no messages to miss.
            tracing::debug!(%error, "cannot read the commit messages");
            return Vec::new();
        }
    };
    if commits.len() > MAX_COMMITS {
        let unread = pluralize(commits.len() - MAX_COMMITS, "later commit message");
        gaps.push(format!("{unread} not read"));
        commits.truncate(MAX_COMMITS);
    }

    let mut messages: Vec<String> = commits
        .iter()
        .map(|commit| without_addresses(without_credits(&commit.message).trim()))
        .collect();
    messages.dedup();
    for message in &mut messages {
        let (subject, body) = message.split_once('\n').unwrap_or((message.as_str(), ""));
        if subject == info.title {
            *message = body.trim().to_owned();
        }
    }
    messages.retain(|message| !message.is_empty());
    messages
}

/// Leaves out lines such as `Signed-off-by: …`, which say nothing of the code.
fn without_credits(message: &str) -> String {
    let is_credit = |line: &str| {
        let key = line.split_once(": ").map_or("", |(key, _)| key);
        !key.contains(' ') && key.to_lowercase().ends_with("-by")
    };
    let lines: Vec<&str> = message.lines().filter(|line| !is_credit(line)).collect();
    lines.join("\n")
}
