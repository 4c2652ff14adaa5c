//! Reads the code and the finding that a question is about.
//!
//! No text is taken from the screen. A few lines by themselves may not show that they hold a secret,
//! so the whole file is redacted before they are cut out. What a review would not get is refused.

use std::collections::BTreeMap;

use crate::change::{ChangedFileReader, Contents, FileText, WithheldFiles, of_commit};
use crate::engine::event_log::EventLog;
use crate::engine::messages::QuestionSubject;
use crate::git::{GitError, Repo};
use crate::model::{
    ChangeInfo, FileDiff, FindingDetails, Head, Place, Side, Topic, TopicId, UserError,
};
use crate::redact::{Redactor, is_key_file, is_or_was_key_file};

/// This many lines are shown on each side of the chosen ones.
const NEIGHBOURS: u32 = 10;
const MAX_CODE_BYTES: usize = 40_000;
const MAX_LINE_BYTES: usize = 2_000;

/// A redactor that also knows the secrets which the change's history reveals.
///
/// An earlier commit may use a value that only another commit shows to be a password, and that the
/// change no longer has. So a question about earlier code has all the commits read.
pub fn redactor_for(log: &EventLog, subject: &QuestionSubject) -> Result<Redactor, UserError> {
    let info = &log.change().info;
    let mut files = subject.history_files.clone();
    if subject.revision != info.revision
        && let (Some(root), Some(base), Some(tip)) = (&info.root, &info.base, &info.tip)
    {
        let repo = Repo::discover(root)?;
        let (commits, _) = repo.commit_log(base, tip)?;
        for commit in &commits {
            for file in of_commit(&repo, info, commit, log.redactor())? {
                files.push(file.diff);
            }
        }
    }
    Ok(log.redactor().also_hiding_secrets_of(&files))
}

pub fn read(
    log: &EventLog,
    redactor: &Redactor,
    id: TopicId,
    subject: &QuestionSubject,
) -> Result<Topic, UserError> {
    let mut topic = Topic {
        id,
        place: subject.places.first().cloned(),
        revision: subject.revision.clone(),
        quote: String::new(),
        code: String::new(),
        finding: None,
    };
    if let Some(id) = &subject.finding {
        let Some(finding) = log.review().findings.get(id) else {
            return Err(UserError::new(
                "this finding has just been merged with another",
                "select it again, and ask again",
            ));
        };
        topic.finding = Some(finding_text(finding.details()));
    }

    let file = subject.file.as_deref();
    for place in &subject.places {
        check_is_shared(log, &place.path, file)?;
        if place.side == Side::Old
            && let Some(file) = file
        {
            check_is_shared(log, file.base_path(), None)?;
        }
        // The diff shows a changed file. Any other needs its text.
        if place.is_whole_file() && file.is_some() {
            continue;
        }
        let lines = lines_around(log, redactor, subject, place);
        if lines.is_empty() && topic.finding.is_none() {
            return Err(UserError::new(
                format!("cannot read {place}"),
                "ask about lines of the diff",
            ));
        }
        if topic.code.is_empty() {
            topic.quote = lines.get(&place.line_end).cloned().unwrap_or_default();
        }
        if place.side == Side::Old {
            topic.code += "Before the change:\n";
        }
        topic.code += &numbered(&lines, place);
    }
    Ok(topic)
}

/// Fails if reviewers may not have the file at `path`.
pub fn check_is_shared(
    log: &EventLog,
    path: &str,
    shown: Option<&FileDiff>,
) -> Result<(), UserError> {
    let change = log.change();
    let refusal = |reason: &str| {
        Err(UserError::new(
            format!("reviewers do not get {path} ({reason})"),
            "ask about another file",
        ))
    };
    let changed = change.files.iter().find(|file| file.path == path);
    for file in changed.map(|file| &**file).into_iter().chain(shown) {
        if let Some(reason) = change.info.skip_reason(file) {
            return refusal(&reason);
        }
        if is_or_was_key_file(file) {
            return refusal("key file");
        }
    }
    if is_key_file(path) {
        return refusal("key file");
    }
    if changed.is_some() {
        return Ok(());
    }

    match is_withheld(&change.info, path) {
        Ok(false) => Ok(()),
        Ok(true) => refusal("excluded or encrypted"),
        Err(error) => refusal(&format!("it may be encrypted: {error}")),
    }
}

fn is_withheld(info: &ChangeInfo, path: &str) -> Result<bool, GitError> {
    let repo = match &info.root {
        Some(root) if info.head != Head::Patch => Some(Repo::discover(root)?),
        _ => None,
    };
    WithheldFiles::new(info, repo.as_ref()).is_withheld(path)
}

/// The redacted lines of `place` and their neighbours, by number.
fn lines_around(
    log: &EventLog,
    redactor: &Redactor,
    subject: &QuestionSubject,
    place: &Place,
) -> BTreeMap<u32, String> {
    let first = place.line_start.saturating_sub(NEIGHBOURS).max(1);
    let wanted = first..place.line_end.saturating_add(NEIGHBOURS + 1);
    let info = &log.change().info;
    let whole = match &subject.file {
        Some(file) => {
            let old = subject.old_text.as_deref();
            let plain = ChangedFileReader::open(info).read_with(old, file, place.side);
            plain.map(|plain| FileText::new(redactor.text(&plain.text).into_inner()))
        }
        None => log.contents().untouched(&place.path),
    };
    let mut lines = BTreeMap::new();
    if let Some(whole) = whole {
        lines.extend((first..).zip(whole.lines(&wanted).map(str::to_owned)));
        return lines;
    }

    if subject.revision != info.revision {
        return lines;
    }
    // Of a patch, only the hunks may be known.
    let files = log.change().files.iter();
    let files = files.filter(|file| file.path == place.path);
    for line in files
        .flat_map(|file| &file.hunks)
        .flat_map(|hunk| hunk.lines())
    {
        if let Some(number) = line.number(place.side)
            && wanted.contains(&number)
        {
            lines.insert(number, line.text.to_owned());
        }
    }
    lines
}

fn numbered(lines: &BTreeMap<u32, String>, place: &Place) -> String {
    let mut text = String::new();
    for (number, line) in lines {
        if text.len() > MAX_CODE_BYTES {
            text += "(The rest is left out.)\n";
            break;
        }
        let marker = if place.lines().contains(number) {
            '>'
        } else {
            ' '
        };
        let kept = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
        let ellipsis = if kept.len() < line.len() { "…" } else { "" };
        text += &format!("{marker}{number:>5} {}{ellipsis}\n", kept.trim_end());
    }
    text
}

fn finding_text(details: &FindingDetails) -> String {
    let mut text = format!(
        "{} {} at {}\n{}\n{}",
        details.severity, details.category, details.place, details.claim, details.evidence
    );
    if let Some(code) = &details.suggestion {
        text += &format!("\nSuggested in place of those lines:\n{code}");
    }
    text
}
