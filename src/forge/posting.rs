//! Posts a review. The forge is the only record of what has been posted, so it is read first, and
//! nothing that it has is sent again: not after a crash, and not from another machine.

use serde::Serialize;

use super::anchor::{Anchor, ForgeFile};
use super::draft::{Remark, Submission, key, remarks};
use super::hosts::Connection;
use super::markup::{Marker, code, fenced, is_quick_action};
use super::posted::{SEQUEL, Summaries, verdict_key};
use super::{ForgeError, Forges, Result, bots, is_same_account, summary, team};
use crate::model::*;
use crate::redact::PLACEHOLDER;
use crate::review::{Outcome, Review};

/// About a hundred in one review are known to fail.
const MOST_ON_LINES: usize = 50;
/// Bytes. GitHub takes 65,536 characters, and the marker needs some.
const LONGEST_TEXT: usize = 60_000;
/// GitLab's limit on the lines above a comment that a suggestion can replace.
const MOST_LINES_ABOVE: u32 = 100;

/// What was sent, or would be.
#[derive(Clone, Debug, Serialize)]
pub struct Receipt {
    pub pull: String,
    pub url: String,
    pub verdict: Verdict,
    pub summary: Option<String>,
    pub comments: Vec<SentComment>,
    /// How many remarks are in the summary, and how many the forge had already.
    pub in_summary: usize,
    pub already_posted: usize,
    /// How many had no room, and go out with the next post.
    #[serde(skip)]
    pub left_over: usize,
    /// Whether the summary took the place of the last one.
    pub updates_summary: bool,
    /// How many threads of ours were resolved, since their findings are fixed, and how many opened
    /// again.
    pub resolved: usize,
    pub reopened: usize,
    pub notices: Vec<String>,
    /// Whether only the verdict was sent, and to a server in place of the forge.
    #[serde(skip)]
    pub is_on_server: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct SentComment {
    #[serde(flatten)]
    pub place: Place,
    pub body: String,
}

impl Receipt {
    fn empty(pull: &PullHeading, verdict: Verdict) -> Self {
        Self {
            pull: pull.id.to_string(),
            url: pull.url.clone(),
            verdict,
            summary: None,
            comments: Vec::new(),
            in_summary: 0,
            already_posted: 0,
            left_over: 0,
            updates_summary: false,
            resolved: 0,
            reopened: 0,
            notices: Vec::new(),
            is_on_server: false,
        }
    }

    pub fn of_verdict_on_server(pull: &PullHeading, verdict: Verdict) -> Self {
        Self {
            is_on_server: true,
            ..Self::empty(pull, verdict)
        }
    }

    pub fn is_empty(&self) -> bool {
        self.summary.is_none() && self.comments.is_empty() && self.resolved + self.reopened == 0
    }

    /// "2 line comments and the summary (approve)".
    pub fn contents(&self) -> String {
        let verdict = if self.verdict == Verdict::Comment {
            String::new()
        } else {
            format!(" ({})", self.verdict)
        };
        let lines = Some(self.comments.len())
            .filter(|lines| *lines > 0)
            .map(|lines| count(lines, "line comment"));
        let article = if self.updates_summary {
            "an update of the"
        } else {
            "the"
        };
        let summary = self
            .summary
            .as_ref()
            .map(|_| format!("{article} summary{verdict}"));
        let threads = |number, what| (number > 0).then(|| count(number, what));
        [
            lines,
            summary,
            threads(self.resolved, "resolved thread"),
            threads(self.reopened, "reopened thread"),
        ]
        .into_iter()
        .flatten()
        .reduce(|a, b| format!("{a} and {b}"))
        .unwrap_or("nothing new".into())
    }
}

/// A review on its way. A forge's client takes it apart as its API needs.
pub struct Outgoing {
    pub verdict: Verdict,
    /// The commit that was reviewed.
    pub head: String,
    forge: ForgeKind,
    /// The user's own words, and the program's.
    message: String,
    summary: String,
    /// What the summary stands for. Its cost and its reviewers are no news.
    result_key: String,
    /// Those without an anchor go into the summary.
    remarks: Vec<(Remark, Option<Anchor>)>,
    posted: Summaries,
    receipt: Receipt,
}

impl Outgoing {
    fn plan(
        connection: &Connection,
        pull: &Pull,
        review: &Review,
        submission: &Submission,
    ) -> Result<Self> {
        let (forge, viewer, id) = (&connection.forge, connection.viewer()?, &pull.heading.id);
        let reviewed = &review.info.pull.as_deref().unwrap_or(pull).heading;
        let (head, has_moved) = (
            reviewed.head.clone(),
            !reviewed.is_same_change(&pull.heading),
        );
        let posted = Summaries::read(forge.summaries(pull, viewer)?);
        let is_posted = |remark: &Remark| {
            let finding = if let Passage::Finding(id) = &remark.passage {
                review.findings.get(id)
            } else {
                None
            };
            // A finding whose thread is attached elsewhere is its twin, and not itself.
            let on_lines = |key| {
                pull.threads
                    .iter()
                    .flat_map(|thread| &thread.ours)
                    .any(|ours| ours.keys.contains(key))
            };
            match finding.filter(|_| !has_moved) {
                Some(finding) if team::thread_of(review, finding, &pull.threads).is_some() => true,
                Some(_) => remark.keys.iter().any(|key| posted.have(key)),
                None => remark
                    .keys
                    .iter()
                    .any(|key| posted.have(key) || on_lines(key)),
            }
        };
        let chosen = remarks(review)
            .into_iter()
            .filter(|remark| submission.passages.contains(&remark.passage));
        let (old, new): (Vec<Remark>, Vec<Remark>) = chosen.partition(is_posted);
        let files = match new.is_empty() || has_moved {
            true => review
                .index
                .files()
                .iter()
                .map(|file| ForgeFile::like(file))
                .collect(),
            false => forge.files(pull)?,
        };
        let anchor = |remark: &Remark| {
            let ours = review
                .index
                .files()
                .iter()
                .find(|file| file.path == remark.place.path && remark.is_on_diff)?;
            files
                .iter()
                .find(|file| file.path == remark.place.path)?
                .anchor(&remark.place, ours)
        };
        let anchors: Vec<_> = new.iter().map(anchor).collect();
        let mut remarks: Vec<_> = new.into_iter().zip(anchors).collect();
        remarks
            .iter_mut()
            .filter(|(_, anchor)| anchor.is_some())
            .skip(MOST_ON_LINES)
            .for_each(|(_, anchor)| *anchor = None);
        let threads = if has_moved { &[][..] } else { &pull.threads };
        let edited = old.iter().filter(|remark| remark.is_edited).count();
        let unsent = format!(
            "{} posted before, which your edits here do not change",
            count(edited, "finding")
        );
        let notices = (edited > 0).then_some(unsent).into_iter().collect();
        let summary = summary(review, threads);
        let verdict = submission.verdict;
        let receipt = Receipt {
            already_posted: old.len(),
            notices,
            ..Receipt::empty(&pull.heading, verdict)
        };
        let message = submission
            .passages
            .iter()
            .find(|passage| matches!(passage, Passage::Message(_)));
        let message = message
            .and_then(|passage| review.said.wordings.get(passage))
            .cloned()
            .unwrap_or_default();
        let Outcome {
            decision, reasons, ..
        } = review.outcome();
        let result_key = key(&(
            &head,
            &reviewed.target_branch,
            decision,
            reasons,
            bots::uncounted(review, threads),
        ));
        let mut outgoing = Self {
            verdict,
            head,
            forge: id.project.forge,
            message,
            summary,
            result_key,
            remarks,
            posted,
            receipt,
        };
        if has_moved {
            let moved = match reviewed.head == pull.heading.head {
                true => {
                    "the target branch has changed, and the new diff was not reviewed".to_owned()
                }
                false => format!(
                    "the head has moved on to {:.10}, which was not reviewed",
                    pull.heading.head
                ),
            };
            outgoing.summary += &format!(" Since then {moved}.");
            outgoing.only_comment(&moved);
        } else if pull.heading.state != PullState::Open {
            outgoing.only_comment(&format!("it is {}", pull.heading.state));
        } else if id.project.forge == ForgeKind::Github
            && is_same_account(viewer, &pull.heading.author)
            && verdict != Verdict::Comment
        {
            outgoing.only_comment("it is your own pull request");
        }
        Ok(outgoing)
    }

    /// Each with a number, by which it can be moved to the summary, and its text.
    pub fn on_lines(&self) -> impl Iterator<Item = (usize, &Anchor, String)> {
        self.remarks
            .iter()
            .enumerate()
            .filter_map(|(number, (remark, anchor))| {
                let marker = Marker {
                    keys: remark.keys.clone(),
                    severity: remark.severity,
                };
                Some((
                    number,
                    anchor.as_ref()?,
                    marker.seal(
                        &self.text(remark, anchor.as_ref()),
                        self.forge == ForgeKind::Gitlab,
                    ),
                ))
            })
    }

    fn text(&self, remark: &Remark, anchor: Option<&Anchor>) -> String {
        let Place {
            side,
            line_start,
            line_end,
            ..
        } = remark.place;
        let (is_gitlab, above) = (
            self.forge == ForgeKind::Gitlab,
            line_end.saturating_sub(line_start),
        );
        let suggestion = remark.suggestion.as_ref().map(|code| {
            // A placeholder would be committed, and a defused quick action is no longer the code
            // that was meant.
            let is_whole = !(code.contains(PLACEHOLDER)
                || is_gitlab
                    && (above > MOST_LINES_ABOVE
                        || code.replace('\r', "").lines().any(is_quick_action)));
            let applies =
                is_whole && side == Side::New && anchor.is_some_and(|anchor| anchor.is_exact);
            let tag = if is_gitlab {
                format!("suggestion:-{above}+0")
            } else {
                "suggestion".into()
            };
            fenced(if applies { &tag } else { "" }, code)
        });
        let says_where = anchor.is_none_or(|anchor| !anchor.is_exact || is_gitlab && above > 0);
        let place = says_where.then(|| code(&remark.place.to_string()));
        let whole = [place, Some(remark.text.clone()), suggestion]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n\n");
        // Cutting it could open up what was escaped, so what is left is shown as code.
        if whole.len() > LONGEST_TEXT / 2 {
            fenced(
                "",
                &format!(
                    "{}…",
                    &whole[..whole.floor_char_boundary(LONGEST_TEXT / 2 - 100)]
                ),
            )
        } else {
            whole
        }
    }

    /// None if it would say nothing new, unless it `is_needed` to carry line comments.
    pub fn summary(&self, is_needed: bool) -> Option<String> {
        let (text, marker, moved) = self.compose();
        (is_needed || moved > 0 || !marker.keys.is_empty())
            .then(|| marker.seal(&text, self.forge == ForgeKind::Gitlab))
    }

    /// Also returns how many remarks it has room for.
    fn compose(&self) -> (String, Marker, usize) {
        let message_key = Some(&self.message)
            .filter(|text| !text.is_empty())
            .map(|text| key(&(&self.head, text)));
        let is_news = !self.posted.end_with(&self.result_key)
            || !self.posted.give(&self.head, self.verdict)
            || message_key
                .as_ref()
                .is_some_and(|key| !self.posted.have(key));
        let (mut marker, mut moved) = (Marker::default(), 0);
        let mut text = SEQUEL.to_owned();
        if is_news {
            // GitLab's API has no way to say this.
            let asks = (self.forge == ForgeKind::Gitlab && self.verdict == Verdict::RequestChanges)
                .then_some("**Changes requested.**");
            let parts = [asks.unwrap_or_default(), &self.message, &self.summary];
            text = parts
                .into_iter()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("\n\n");
            let keys = [
                Some(self.result_key.clone()),
                verdict_key(&self.head, self.verdict),
                message_key,
            ];
            marker.keys.extend(keys.into_iter().flatten());
        }
        for (remark, _) in self.remarks.iter().filter(|(_, anchor)| anchor.is_none()) {
            let part = format!("\n\n---\n\n{}", self.text(remark, None));
            if text.len() + part.len() + 20 * (marker.keys.len() + remark.keys.len())
                <= LONGEST_TEXT
            {
                (text, moved) = (text + &part, moved + 1);
                marker.keys.extend(remark.keys.iter().cloned());
            }
        }
        (text, marker, moved)
    }

    pub fn only_comment(&mut self, why: &str) {
        let lost = if self.verdict == Verdict::Comment {
            String::new()
        } else {
            format!("posted as a comment, and not as {}: ", self.verdict)
        };
        self.receipt.notices.push(format!("{lost}{why}"));
        self.verdict = Verdict::Comment;
    }

    /// One remark, or all.
    pub fn move_to_summary(&mut self, number: Option<usize>, why: &ForgeError) {
        let meant = self
            .remarks
            .iter_mut()
            .enumerate()
            .filter(|(own, _)| number.is_none_or(|number| number == *own));
        meant.for_each(|(_, (_, anchor))| *anchor = None);
        self.receipt
            .notices
            .push(format!("moved to the summary, since {why}"));
        self.receipt.notices.dedup();
    }

    pub fn confirm_summary(&mut self) {
        self.receipt.summary = self.receipt.summary.take().or_else(|| self.summary(true));
    }

    /// A new result that comes with nothing else takes the place of the last, so that five pushes
    /// leave one summary.
    fn update_summary(&mut self, send: impl FnOnce(u64, &str) -> Result<()>) -> Result<()> {
        let (is_plain, text) = (
            self.compose().1.keys == [self.result_key.clone()],
            self.summary(false),
        );
        let Some(((id, result), text)) = self.posted.last_if_plain().zip(text.filter(|_| is_plain))
        else {
            return Ok(());
        };
        match send(id, &text) {
            // It is then posted anew.
            Err(ForgeError::Refused { .. } | ForgeError::NotFound { .. }) => return Ok(()),
            sent => sent?,
        }
        result.clone_from(&self.result_key);
        (self.receipt.summary, self.receipt.updates_summary) = (Some(text), true);
        Ok(())
    }

    /// A token that may comment need not be one that may resolve, so a refusal costs only this.
    fn resolve(&mut self, due: Vec<(&Thread, bool)>, send: impl Fn(&Thread, bool) -> Result<()>) {
        for (thread, is_resolved) in due {
            match send(thread, is_resolved) {
                Ok(()) if is_resolved => self.receipt.resolved += 1,
                Ok(()) => self.receipt.reopened += 1,
                Err(error) => {
                    return self
                        .receipt
                        .notices
                        .push(format!("threads were left as they are, since {error}"));
                }
            }
        }
    }

    fn into_receipt(self) -> Receipt {
        let comments: Vec<_> = self
            .on_lines()
            .map(|(number, _, body)| SentComment {
                place: self.remarks[number].0.place.clone(),
                body,
            })
            .collect();
        let in_summary = self.compose().2;
        let left = self.remarks.len() - comments.len() - in_summary;
        let mut receipt = Receipt {
            verdict: self.verdict,
            comments,
            in_summary,
            left_over: left,
            ..self.receipt
        };
        receipt.notices.extend((left > 0).then(|| {
            format!(
                "{} had no room; post again to send the rest",
                count(left, "remark")
            )
        }));
        receipt
    }
}

impl Forges {
    /// The pull request as it is now, with its threads.
    pub fn refresh(&self, id: &PullId) -> Result<Pull> {
        let connection = self.connect(&id.project)?;
        connection.viewer()?;
        let pull = connection.pull(id)?;
        self.with_threads(pull)
    }

    pub fn with_threads(&self, pull: Pull) -> Result<Pull> {
        let connection = self.connect(&pull.heading.id.project)?;
        Ok(Pull {
            threads: self.threads(&connection, &pull)?,
            ..pull
        })
    }
}

/// `pull` is fresh from [`Forges::refresh`].
pub fn post(
    forges: &Forges,
    pull: &Pull,
    review: &Review,
    submission: &Submission,
    is_dry_run: bool,
) -> Result<Receipt> {
    let connection = forges.connect(&pull.heading.id.project)?;
    let mut outgoing = Outgoing::plan(&connection, pull, review, submission)?;
    let (forge, or_not) = (
        &connection.forge,
        |send: &dyn Fn() -> Result<()>| if is_dry_run { Ok(()) } else { send() },
    );
    // Only the review of the present head can say what is fixed.
    if review
        .info
        .pull
        .as_ref()
        .is_some_and(|own| own.heading.is_same_change(&pull.heading))
    {
        outgoing.resolve(
            team::resolutions(review, &pull.threads),
            |thread, is_resolved| or_not(&|| forge.set_resolved(pull, thread, is_resolved)),
        );
    }
    outgoing.update_summary(|id, text| or_not(&|| forge.rewrite_summary(pull, id, text)))?;
    let needs_summary = outgoing.forge == ForgeKind::Github && outgoing.on_lines().next().is_some();
    let is_idle = outgoing.summary(false).is_none() && outgoing.on_lines().next().is_none();
    if is_dry_run || is_idle {
        outgoing.receipt.summary = outgoing
            .receipt
            .summary
            .take()
            .or_else(|| outgoing.summary(needs_summary));
        return Ok(outgoing.into_receipt());
    }
    match forge.submit(pull, connection.viewer()?, &mut outgoing) {
        // It may have arrived all the same. It is never sent again unseen.
        Err(error @ ForgeError::Unconfirmed { .. }) => {
            let again = Submission {
                verdict: outgoing.verdict,
                ..submission.clone()
            };
            let left = forges
                .refresh(&pull.heading.id)
                .and_then(|pull| post(forges, &pull, review, &again, true));
            left.ok().filter(Receipt::is_empty).ok_or(error)?;
            outgoing.confirm_summary();
        }
        sent => sent?,
    }
    Ok(outgoing.into_receipt())
}
