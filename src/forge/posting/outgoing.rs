//! A review that is about to be sent, and the texts of its comments and its summary.
//!
//! The texts are composed on demand. A forge can refuse a part of the review, and what is sent next
//! then differs: a comment moves into the summary, or the verdict is dropped.

use super::anchor::Anchor;
use super::posted::{CONTINUATION, PostedSummaries, verdict_key};
use super::receipt::{PostReceipt, SentComment};
use super::remarks::Remark;
use super::rules::PostingRules;
use crate::forge::ForgeError;
use crate::forge::markdown::{code_block, code_span, is_quick_action};
use crate::forge::marker::{Marker, hash_key};
use crate::model::{Place, Side, Verdict, pluralize};
use crate::redact::PLACEHOLDER;

/// GitHub accepts up to 65,536 characters. This limit leaves room for the marker.
const MAX_SUMMARY_BYTES: usize = 60_000;
/// The limit for one remark, which ensures that any remark fits into a summary.
const MAX_REMARK_BYTES: usize = MAX_SUMMARY_BYTES / 2;
/// How much of an overlong remark is kept. This leaves room for a code block around it.
const TRUNCATED_REMARK_BYTES: usize = MAX_REMARK_BYTES - 100;
/// How many bytes one key adds to a marker.
const BYTES_PER_KEY: usize = 20;

/// Everything that is about to be posted, and the receipt that records what happened to it.
pub struct OutgoingReview {
    pub verdict: Verdict,
    /// The commit that was reviewed.
    pub head: String,
    pub(super) rules: &'static PostingRules,
    /// What the user has written about the whole change.
    pub(super) message: String,
    /// What we have written about the whole change.
    pub(super) summary: String,
    /// Identifies the result that the summary reports.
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

/// A remark that is ready to be posted on lines of the diff.
pub struct LineComment {
    remark_index: usize,
    pub anchor: Anchor,
    pub body: String,
}

struct ComposedSummary {
    text: String,
    marker: Marker,
    /// How many remarks the text includes.
    remark_count: usize,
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
        let summary = self.compose_summary();
        if !is_required && summary.remark_count == 0 && summary.marker.keys.is_empty() {
            return None;
        }
        Some(
            summary
                .marker
                .append_to(&summary.text, self.rules.has_quick_actions),
        )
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
        self.add_move_notice(reason);
    }

    pub fn move_all_to_summary(&mut self, reason: &ForgeError) {
        for remark in &mut self.remarks {
            remark.anchor = None;
        }
        self.add_move_notice(reason);
    }

    fn add_move_notice(&mut self, reason: &ForgeError) {
        self.receipt.notices.push(format!(
            "line comments were moved to the summary, since {reason}"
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
        let in_summary = self.compose_summary().remark_count;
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

    /// Builds the summary. It opens with the result, the verdict and the user's message if any of
    /// them is new, and continues with as many unanchored remarks as fit.
    fn compose_summary(&self) -> ComposedSummary {
        let mut text = CONTINUATION.to_owned();
        let mut marker = Marker::default();
        if self.has_new_opening_text() {
            text = self.opening_text();
            marker.keys.push(self.result_key.clone());
            marker.keys.extend(verdict_key(&self.head, self.verdict));
            marker.keys.extend(self.message_key());
        }

        let mut remark_count = 0;
        for PlacedRemark { remark, anchor } in &self.remarks {
            if anchor.is_some() {
                continue;
            }
            let section = format!("\n\n---\n\n{}", self.remark_text(remark, None));
            let marker_bytes = BYTES_PER_KEY * (marker.keys.len() + remark.keys.len());
            if text.len() + section.len() + marker_bytes <= MAX_SUMMARY_BYTES {
                text += &section;
                marker.keys.extend_from_slice(&remark.keys);
                remark_count += 1;
            }
        }
        ComposedSummary {
            text,
            marker,
            remark_count,
        }
    }

    /// Whether the result, the verdict or the user's message differs from what is already posted.
    fn has_new_opening_text(&self) -> bool {
        !self.posted.is_latest_result(&self.result_key)
            || !self.posted.has_verdict(&self.head, self.verdict)
            || self
                .message_key()
                .is_some_and(|key| !self.posted.contains_key(&key))
    }

    fn opening_text(&self) -> String {
        let mut paragraphs = Vec::new();
        if self.verdict == Verdict::RequestChanges && !self.rules.can_request_changes {
            paragraphs.push("**Changes requested.**");
        }
        if !self.message.is_empty() {
            paragraphs.push(&self.message);
        }
        paragraphs.push(&self.summary);
        paragraphs.join("\n\n")
    }

    fn message_key(&self) -> Option<String> {
        if self.message.is_empty() {
            return None;
        }
        Some(hash_key(&(&self.head, &self.message)))
    }

    /// Formats `remark` with its suggestion, and with its location unless `anchor` shows that.
    fn remark_text(&self, remark: &Remark, anchor: Option<&Anchor>) -> String {
        let is_anchored_exactly = anchor.is_some_and(|anchor| anchor.is_exact);
        let forge_shows_place = is_anchored_exactly
            && (self.rules.has_range_comments || lines_above(&remark.place) == 0);

        let mut paragraphs = Vec::new();
        if !forge_shows_place {
            paragraphs.push(code_span(&remark.place.to_string()));
        }
        paragraphs.push(remark.text.clone());
        if let Some(code) = &remark.suggestion {
            let tag = if is_anchored_exactly && self.can_be_applied(code, &remark.place) {
                (self.rules.suggestion_tag)(lines_above(&remark.place))
            } else {
                String::new()
            };
            paragraphs.push(code_block(&tag, code));
        }

        let text = paragraphs.join("\n\n");
        if text.len() <= MAX_REMARK_BYTES {
            return text;
        }
        // Truncating could break an escape sequence, so the truncated text is shown as code.
        let end = text.floor_char_boundary(TRUNCATED_REMARK_BYTES);
        code_block("", &format!("{}…", &text[..end]))
    }

    /// Whether `code` can be offered as a suggestion that the forge commits at `place`. It cannot
    /// if it contains a redaction placeholder, or a line that would be escaped as a quick action:
    /// either would commit the wrong code.
    fn can_be_applied(&self, code: &str, place: &Place) -> bool {
        let would_be_escaped =
            self.rules.has_quick_actions && code.replace('\r', "").lines().any(is_quick_action);
        place.side == Side::New
            && lines_above(place) <= self.rules.max_suggestion_lines_above
            && !code.contains(PLACEHOLDER)
            && !would_be_escaped
    }
}

/// How many lines of `place` come before its last one.
fn lines_above(place: &Place) -> u32 {
    place.line_end.saturating_sub(place.line_start)
}
