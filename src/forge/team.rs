//! Whose each thread is, and what the team has said of ours.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::hosts::Connection;
use super::markup::{Marker, visible};
use super::{ForgeError, Forges, Reaction, Result, is_same_account};
use crate::model::*;
use crate::review::{Review, is_rewording};

impl Reaction {
    /// Takes the names of both forges.
    pub fn new(emoji: &str, by: Account, at: i64) -> Option<Self> {
        let mark = match emoji.split("_tone").next()? {
            "+1" | "thumbsup" => Mark::Accept,
            "-1" | "thumbsdown" => Mark::FalsePositive,
            "confused" => Mark::Dismiss,
            _ => return None,
        };
        Some(Self { by, mark, at })
    }
}

/// A reply is a verdict only if it begins with one, as a statement of its own.
fn mark_in(reply: &str) -> Option<Mark> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)^[\s*_]*(?:(false[ -]positive)|(dismiss(?:ed)?|won['’]?t ?fix)|accept(?:ed)?|agreed|good catch)[*_]*[ \t]*(?:$|[\n.,:;!—–]|- )";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let found = OPENING.captures(reply)?;
    Some(
        found
            .get(1)
            .map(|_| Mark::FalsePositive)
            .or(found.get(2).map(|_| Mark::Dismiss))
            .unwrap_or(Mark::Accept),
    )
}

/// Anyone can paste a marker, so a thread is ours only if it is also by the user.
pub fn sort_out(
    forges: &Forges,
    connection: &Connection,
    pull: &Pull,
    threads: &mut [Thread],
) -> Result<()> {
    let bots = &forges.bots;
    let mut writers = HashMap::new();
    for thread in threads {
        let Some(first) = thread.posts.first().cloned() else {
            continue;
        };
        let Some(marker) = Marker::of(&first.text) else {
            let is_bot = first.author.is_bot
                || bots
                    .iter()
                    .any(|name| is_same_account(name, &first.author.name));
            thread.joins = is_bot && thread.attachment == Attachment::Lines && !thread.is_resolved;
            continue;
        };
        thread.posts[0].text = visible(&first.text).into();
        if connection.host.token.is_some()
            && is_same_account(connection.viewer()?, &first.author.name)
        {
            let began = now();
            let answer = marker
                .severity
                .map(|_| answer(forges, connection, pull, &thread.posts, &mut writers))
                .transpose()?
                .flatten();
            let read_at = writers.values().all(Option::is_some).then_some(began);
            thread.ours = Some(Posted {
                keys: marker.keys,
                severity: marker.severity,
                answer,
                read_at,
            });
        }
    }
    Ok(())
}

/// `writers` remembers who has write access, or that the forge would not say.
fn answer(
    forges: &Forges,
    connection: &Connection,
    pull: &Pull,
    posts: &[Post],
    writers: &mut HashMap<u64, Option<bool>>,
) -> Result<Option<TeamMark>> {
    let Some((first, replies)) = posts.split_first() else {
        return Ok(None);
    };
    let reactions = if first.may_have_reactions {
        connection.forge.reactions(pull, first)?
    } else {
        Vec::new()
    };
    let replies = replies
        .iter()
        .filter(|post| !post.is_edited_by_another)
        .filter_map(|post| {
            Some((
                Reaction {
                    by: post.author.clone(),
                    mark: mark_in(&post.text)?,
                    at: post.at,
                },
                Some(one_line(&post.text, 300)),
            ))
        });
    let mut answers: Vec<_> = reactions
        .into_iter()
        .map(|reaction| (reaction, None))
        .chain(replies)
        .filter(|(it, _)| !it.by.is_bot)
        .collect();
    if forges.is_gate {
        // It would not count, and must not hide the answer of a teammate.
        answers.retain(|(answer, _)| {
            answer.mark.upholds() || !is_same_account(&answer.by.name, &pull.heading.author)
        });
    }
    answers.sort_by_key(|(answer, _)| answer.at);
    for (Reaction { by, mark, at }, words) in answers.into_iter().rev() {
        let ask = || {
            connection
                .forge
                .can_write(&pull.heading.id.project, &by)
                .map(Some)
        };
        let can_write = match writers.get(&by.id).map_or_else(ask, |known| Ok(*known)) {
            Err(ForgeError::NotFound { .. }) => Some(false),
            Err(ForgeError::Refused { status: 403, .. }) => None,
            known => known?,
        };
        writers.insert(by.id, can_write);
        if can_write == Some(true) {
            return Ok(Some(TeamMark {
                mark,
                by: by.name,
                at,
                words,
            }));
        }
    }
    Ok(None)
}

/// Our thread on this defect, from this run or an earlier one. One that called it less severe does
/// not stand for it.
pub fn thread_of<'a>(
    review: &Review,
    finding: &Finding,
    threads: &'a [Thread],
) -> Option<&'a Posted> {
    find_thread(review, finding, threads)?.ours.as_ref()
}

fn find_thread<'a>(
    review: &Review,
    finding: &Finding,
    threads: &'a [Thread],
) -> Option<&'a Thread> {
    let keys = review.fingerprints(finding);
    let ours = || {
        threads
            .iter()
            .filter_map(|thread| Some((thread, thread.ours.as_ref()?)))
            .filter(|(_, ours)| ours.severity >= Some(finding.severity))
    };
    // A comment on an unchanged line is posted by its new number, whichever side it was meant for.
    let overlaps = |place: &Place| {
        finding.sources.iter().any(|source| {
            place.distance(&source.said.place).map_or(
                source.said.place.side == Side::Old && place.path == source.said.place.path,
                |lines| lines == 0,
            )
        })
    };
    let is_here =
        |thread: &Thread| thread.attachment == Attachment::Lines && overlaps(&thread.place);
    let is_alike = |thread: &Thread| {
        let claim = thread
            .posts
            .first()
            .and_then(|post| post.text.lines().find_map(|line| line.split_once("**: ")))
            .map(|(_, claim)| claim);
        claim.is_some_and(|claim| {
            finding
                .sources
                .iter()
                .any(|source| is_rewording(&source.said.claim, claim))
        })
    };
    // Like lines of one file have one fingerprint, so a thread that is still attached must also be
    // at this place.
    let same = ours().find(|(thread, ours)| {
        (is_here(thread) || thread.attachment != Attachment::Lines)
            && ours.keys.iter().any(|key| keys.contains(key))
    });
    same.or_else(|| ours().find(|(thread, _)| is_here(thread) && is_alike(thread)))
        .map(|(thread, _)| thread)
}

/// Our threads whose finding is fixed, or had been and is back, each with whether it is to be
/// resolved.
pub fn resolutions<'a>(review: &Review, threads: &'a [Thread]) -> Vec<(&'a Thread, bool)> {
    let (fixed, open): (Vec<&Finding>, Vec<&Finding>) = review
        .findings
        .all()
        .partition(|finding| finding.fixed.is_some());
    let fixed: Vec<String> = fixed
        .into_iter()
        .flat_map(|finding| review.fingerprints(finding))
        .collect();
    let open: Vec<_> = open
        .into_iter()
        .filter_map(|finding| Some((finding, thread_of(review, finding, threads)?)))
        .collect();
    let is_back = |it: &Finding| {
        it.is_standing()
            && review
                .findings
                .past(&it.id)
                .is_some_and(|past| past.was_fixed_last)
    };
    let due = |thread: &'a Thread| {
        let ours = thread.ours.as_ref().filter(|_| !thread.id.is_empty())?;
        match open.iter().find(|(_, own)| std::ptr::eq(*own, ours)) {
            Some((finding, _)) => {
                (thread.is_resolved && is_back(finding)).then_some((thread, false))
            }
            None => (!thread.is_resolved && ours.keys.iter().any(|key| fixed.contains(key)))
                .then_some((thread, true)),
        }
    };
    threads.iter().filter_map(due).collect()
}

/// Changes whenever the team's answers do. None if no finding of ours has a thread.
pub fn digest_of_answers(threads: &[Thread]) -> Option<String> {
    let ours: Vec<&Posted> = threads
        .iter()
        .filter_map(|thread| thread.ours.as_ref())
        .collect();
    if ours.is_empty() {
        return None;
    }
    let answers: Vec<_> = ours
        .iter()
        .filter_map(|posted| Some((&posted.keys, posted.answer.as_ref()?)))
        .collect();
    Some(if answers.is_empty() {
        String::new()
    } else {
        super::draft::key(&answers)
    })
}

/// A mark that an answer on the forge gives to a finding, or takes back.
pub struct TeamAnswer<'a> {
    pub run: Option<&'a RunId>,
    pub finding: &'a Finding,
    pub author: String,
    pub mark: Option<Mark>,
    pub reason: Option<String>,
    /// None if the forge gives a time that had not yet come.
    pub given_at: Option<i64>,
    /// The fingerprints that the thread was opened with.
    pub keys: &'a [String],
    /// Whether the thread shows the lines that the finding cites now.
    pub is_on_present_lines: bool,
}

/// What brings `review` in line with the team's answers. A later mark of the user's own holds. One
/// of the team's yields only to answers that were all read after it, and goes if it has been taken
/// back.
pub fn team_answers<'a>(review: &'a Review, threads: &'a [Thread]) -> Vec<TeamAnswer<'a>> {
    let open = review
        .findings
        .all()
        .filter(|finding| finding.fixed.is_none());
    open.filter_map(|finding| team_answer(review, finding, find_thread(review, finding, threads)?))
        .collect()
}

fn team_answer<'a>(
    review: &'a Review,
    finding: &'a Finding,
    thread: &'a Thread,
) -> Option<TeamAnswer<'a>> {
    let Posted {
        answer,
        read_at,
        keys,
        ..
    } = thread.ours.as_ref()?;
    let signatures = finding
        .sources
        .iter()
        .filter_map(|source| review.said.marked_by.get(&source.id));
    let last = signatures.max_by_key(|signature| signature.seq);
    let from_team = last.filter(|last| {
        last.author.starts_with('@') && !last.is_inherited && Some(last.at) < *read_at
    });
    let has_same_fingerprint = finding
        .sources
        .iter()
        .any(|source| keys.contains(&review.fingerprint(&source.said)));
    let taken_back = TeamAnswer {
        run: review.run.as_ref(),
        finding,
        author: from_team
            .map(|last| last.author.clone())
            .unwrap_or_default(),
        mark: None,
        reason: None,
        given_at: None,
        keys,
        is_on_present_lines: has_same_fingerprint || thread.attachment == Attachment::Lines,
    };
    let Some(answer) = answer else {
        return (finding.mark.is_some() && from_team.is_some()).then_some(taken_back);
    };
    let given_at = Some(answer.at).filter(|at| *at <= now());
    let has_lapsed = finding
        .lapsed_mark
        .as_ref()
        .is_some_and(|lapsed| lapsed.mark == answer.mark);
    let is_recorded = finding.mark == Some(answer.mark)
        || has_lapsed && last.is_some_and(|last| Some(last.at) >= given_at);
    if is_recorded || from_team.is_none() && last.is_some_and(|last| last.at >= answer.at) {
        return None;
    }
    let reason = match &answer.words {
        Some(words) => format!("{}: {words}", answer.by),
        None => format!("{} reacted", answer.by),
    };
    Some(TeamAnswer {
        author: format!("@{}", answer.by),
        mark: Some(answer.mark),
        reason: Some(reason),
        given_at,
        ..taken_back
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_a_verdict_only_if_it_opens_with_one() {
        assert_eq!(
            [
                "False positive: it is checked",
                "**won't fix**",
                "Good catch!"
            ]
            .map(mark_in),
            [Mark::FalsePositive, Mark::Dismiss, Mark::Accept].map(Some)
        );
        assert_eq!(
            [
                "False positive? No",
                "Not a false positive",
                "> dismiss",
                "Dismiss button is hidden"
            ]
            .map(mark_in),
            [None; 4]
        );
    }
}
