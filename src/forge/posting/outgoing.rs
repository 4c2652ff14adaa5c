//! A review that is about to be sent, and the texts of its comments and its summary.
//!
//! The texts are composed on demand. A forge can refuse a part of the review, and what is sent next
//! then differs: a comment moves into the summary, or the verdict is dropped.

use super::anchor::Anchor;
use super::own_text::with_suggestions_tagged;
use super::posted::{NO_REPORT_KEY, PostedSummaries, verdict_key};
use super::receipt::{PostReceipt, SentComment};
use super::remarks::Remark;
use super::reproduction;
use super::rules::PostingRules;
use crate::forge::ForgeError;
use crate::forge::markdown::{code_block, code_span};
use crate::forge::marker::{Marker, hash_key};
use crate::model::{Place, Side, Verdict, is_notebook_path, pluralize};

/// GitHub accepts up to 65,536 characters. This limit leaves room for the marker.
const MAX_SUMMARY_BYTES: usize = 60_000;
/// The limit for one remark, which ensures that any remark fits into a summary.
const MAX_REMARK_BYTES: usize = MAX_SUMMARY_BYTES / 2;
/// How much of an overlong remark is kept. This leaves room for a code block around it.
const TRUNCATED_REMARK_BYTES: usize = MAX_REMARK_BYTES - 100;
/// How many bytes one key adds to a marker.
const BYTES_PER_KEY: usize = 20;
/// What stands between the parts of a summary.
const SEPARATOR: &str = "\n\n---\n\n";

/// Everything that is about to be posted, and the receipt that records what happened to it.
pub struct OutgoingReview {
    pub verdict: Verdict,
    /// The commit that was reviewed.
    pub head: String,
    pub(super) rules: &'static PostingRules,
    /// What the user has written about the whole change.
    pub(super) message: String,
    /// What we have written about the whole change. None if the user has left that out.
    pub(super) report: Option<String>,
    /// Identifies the result that is reported.
    pub(super) result_key: String,
    /// The remarks that are not on the forge yet.
    pub(super) remarks: Vec<PlacedRemark>,
    pub(super) posted: PostedSummaries,
    pub(super) receipt: PostReceipt,
}

pub(super) struct PlacedRemark {
    pub remark: Remark,
    /// The lines to attach the remark to. None if the remark goes into the summary.
    pub anchor: Option<Anchor>,
}

/// A remark that is ready to be posted on lines of the diff, or on a whole file.
pub struct LineComment {
    remark_index: usize,
    pub anchor: Anchor,
    pub body: String,
}

struct ComposedSummary {
    text: String,
    marker: Marker,
    /// The indices of the remarks that the text includes.
    remarks: Vec<usize>,
}

impl OutgoingReview {
    pub fn line_comments(&self) -> Vec<LineComment> {
        let mut comments = Vec::new();
        for (remark_index, PlacedRemark { remark, anchor }) in self.remarks.iter().enumerate() {
            let Some(anchor) = anchor else { continue };
            let marker = Marker {
                keys: remark.keys.clone(),
                severity: remark.severity,
            };
            let text = self.remark_text(remark, Some(anchor));
            comments.push(LineComment {
                remark_index,
                anchor: anchor.clone(),
                body: marker.append_to(&text, self.rules.has_quick_actions),
            });
        }
        comments
    }

    /// Returns the summary to post. None if it would say nothing new, unless `is_required` is set
    /// because the forge needs a summary to carry the line comments.
    pub fn summary_text(&self, is_required: bool) -> Option<String> {
        let ComposedSummary {
            text, mut marker, ..
        } = self.compose_summary();
        if !is_required && marker.keys.is_empty() {
            return None;
        }
        if self.new_report().is_none() {
            marker.keys.push(NO_REPORT_KEY.into());
        }
        Some(marker.append_to(&text, self.rules.has_quick_actions))
    }

    /// Whether the forge has all of this already.
    pub(super) fn is_empty(&self) -> bool {
        self.line_comments().is_empty() && self.summary_text(false).is_none()
    }

    /// The indices of the remarks that go into the summary.
    pub(super) fn remarks_in_summary(&self) -> Vec<usize> {
        self.compose_summary().remarks
    }

    /// Drops the verdict, and tells the user why.
    pub fn downgrade_to_comment(&mut self, reason: &str) {
        let notice = match self.verdict {
            Verdict::Comment => reason.to_owned(),
            verdict => format!("posted as a comment, and not as {verdict}: {reason}"),
        };
        self.receipt.notices.push(notice);
        self.verdict = Verdict::Comment;
    }

    pub fn move_to_summary(&mut self, comment: &LineComment, reason: &ForgeError) {
        self.remarks[comment.remark_index].anchor = None;
        self.receipt.notices.push(format!(
            "comments were moved to the summary, since {reason}"
        ));
        self.receipt.notices.dedup();
    }

    pub fn record_summary_as_sent(&mut self) {
        if self.receipt.summary.is_none() {
            self.receipt.summary = self.summary_text(true);
        }
    }

    /// Returns the id of the previous summary and the text to replace it with. None unless both the
    /// old and the new summary contain only a result.
    pub(super) fn summary_replacement(&self) -> Option<(u64, String)> {
        if self.compose_summary().marker.keys != [self.result_key.as_str()] {
            return None;
        }
        Some((self.posted.replaceable_id()?, self.summary_text(false)?))
    }

    pub(super) fn record_summary_as_replaced(&mut self, text: String) {
        self.posted.replace_latest_result(&self.result_key);
        self.receipt.summary = Some(text);
        self.receipt.updates_summary = true;
    }

    pub(super) fn into_receipt(self) -> PostReceipt {
        let comments: Vec<SentComment> = self
            .line_comments()
            .into_iter()
            .map(|comment| SentComment {
                place: self.remarks[comment.remark_index].remark.place.clone(),
                body: comment.body,
            })
            .collect();
        let in_summary = self.remarks_in_summary().len();
        let left_over = self.remarks.len() - comments.len() - in_summary;

        let mut receipt = PostReceipt {
            verdict: self.verdict,
            comments,
            in_summary,
            left_over,
            ..self.receipt
        };
        if left_over > 0 {
            receipt.notices.push(format!(
                "{} did not fit into this review; post again to send the rest",
                pluralize(left_over, "comment")
            ));
        }
        receipt
    }

    /// Builds the summary. It opens with whichever of the verdict, the user's message and the
    /// report are new, and continues with as many unanchored remarks as fit.
    fn compose_summary(&self) -> ComposedSummary {
        let mut text = String::new();
        let mut marker = Marker::default();
        let is_new_verdict = !self.posted.has_verdict(&self.head, self.verdict);
        let needs_verdict_in_words = is_new_verdict && !self.rules.summary_shows_verdict;
        if is_new_verdict {
            marker.keys.extend(verdict_key(&self.head, self.verdict));
        }
        if needs_verdict_in_words && self.verdict == Verdict::RequestChanges {
            text += "**Changes requested.**";
        }
        if let Some(message) = self.new_message() {
            append(&mut text, "\n\n", &message);
            marker.keys.push(self.message_key());
        }
        if let Some(report) = self.new_report() {
            append(&mut text, SEPARATOR, report);
            marker.keys.push(self.result_key.clone());
        }

        let mut remarks = Vec::new();
        for (index, PlacedRemark { remark, anchor }) in self.remarks.iter().enumerate() {
            if anchor.is_some() {
                continue;
            }
            let section = self.remark_text(remark, None);
            let marker_bytes = BYTES_PER_KEY * (marker.keys.len() + remark.keys.len());
            if text.len() + SEPARATOR.len() + section.len() + marker_bytes <= MAX_SUMMARY_BYTES {
                append(&mut text, SEPARATOR, &section);
                marker.keys.extend_from_slice(&remark.keys);
                remarks.push(index);
            }
        }

        // The marker records the approval, and must not come as a comment that looks empty.
        if needs_verdict_in_words && text.is_empty() {
            text += "Approved.";
        }
        ComposedSummary {
            text,
            marker,
            remarks,
        }
    }

    /// The user's message, unless there is none or the forge has it.
    pub(super) fn new_message(&self) -> Option<String> {
        if self.message.is_empty() || self.posted.contains_key(&self.message_key()) {
            return None;
        }
        Some(with_suggestions_tagged(&self.message, None, self.rules))
    }

    /// The report, unless it is left out or the latest one on the forge says the same.
    pub(super) fn new_report(&self) -> Option<&str> {
        if self.posted.is_latest_result(&self.result_key) {
            return None;
        }
        self.report.as_deref()
    }

    fn message_key(&self) -> String {
        hash_key(&(&self.head, &self.message))
    }

    /// Formats `remark` with its suggestion and its reproduction, and with its location unless
    /// `anchor` shows that.
    pub(super) fn remark_text(&self, remark: &Remark, anchor: Option<&Anchor>) -> String {
        let is_anchored_exactly = anchor.is_some_and(|anchor| anchor.is_exact);
        let forge_shows_place = is_anchored_exactly
            && (self.rules.has_range_comments || lines_above(&remark.place) == 0);

        let mut paragraphs = Vec::new();
        if !forge_shows_place {
            let mut place = code_span(&remark.place.to_string());
            if let Some(history) = &remark.history {
                place += &format!(" {history}");
            }
            paragraphs.push(place);
        }
        let tag = if is_anchored_exactly {
            self.suggestion_tag(remark)
        } else {
            None
        };
        let tag = tag.as_deref();
        paragraphs.push(with_suggestions_tagged(&remark.text, tag, self.rules));
        if let Some(code) = &remark.suggestion {
            let tag = match tag {
                Some(tag) if self.rules.can_commit(code) => tag,
                _ => "",
            };
            paragraphs.push(code_block(tag, code));
        }

        let text = paragraphs.join("\n\n");
        if let Some(room) = MAX_REMARK_BYTES.checked_sub(text.len()) {
            if let Some(proof) = &remark.proof {
                let has_suggestion = remark.suggestion.is_some();
                paragraphs.extend(reproduction::paragraphs(
                    proof,
                    has_suggestion,
                    self.rules,
                    room,
                ));
            }
            return paragraphs.join("\n\n");
        }
        // Truncating could break an escape sequence, so the truncated text is shown as code.
        let end = text.floor_char_boundary(TRUNCATED_REMARK_BYTES);
        code_block("", &format!("{}…", &text[..end]))
    }

    /// The tag of a code block that the forge can commit in place of the lines of `remark`, if it
    /// can do that there. The text of a notebook's cell would break its JSON.
    fn suggestion_tag(&self, remark: &Remark) -> Option<String> {
        let place = &remark.place;
        if !remark.can_suggest
            || place.side == Side::Old
            || place.is_whole_file()
            || is_notebook_path(&place.path)
            || lines_above(place) > self.rules.max_suggestion_lines_above
        {
            return None;
        }
        Some((self.rules.suggestion_tag)(lines_above(place)))
    }
}

/// Adds `part` to `text`, after `separator` unless it is the first.
fn append(text: &mut String, separator: &str, part: &str) {
    if !text.is_empty() {
        *text += separator;
    }
    *text += part;
}

/// How many lines of `place` come before its last one.
fn lines_above(place: &Place) -> u32 {
    place.line_end.saturating_sub(place.line_start)
}
