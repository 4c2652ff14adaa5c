//! What our earlier summaries on a pull request have said.
//!
//! Readers go by the latest one, so a result or a verdict counts as posted only until another has
//! followed it.

use crate::forge::marker::{Marker, hash_key};
use crate::model::Verdict;

/// The key in the marker of a summary that has no report.
pub const NO_REPORT_KEY: &str = "no-report";
/// How earlier versions began a summary that has no report.
const CONTINUATION: &str = "More on the review above.";

/// A comment that the token's account posted on the pull request as a whole.
pub struct PostedSummary {
    pub id: u64,
    pub text: String,
    /// Whether its verdict has been dismissed on the forge.
    pub is_dismissed: bool,
}

/// The summaries that this program wrote, newest first.
#[derive(Clone, Debug, Default)]
pub struct PostedSummaries(Vec<MarkedSummary>);

#[derive(Clone, Debug)]
struct MarkedSummary {
    id: u64,
    keys: Vec<String>,
    has_report: bool,
    is_dismissed: bool,
}

impl MarkedSummary {
    fn has_key(&self, key: &str) -> bool {
        self.keys.iter().any(|own| own == key)
    }
}

impl PostedSummaries {
    pub fn new(oldest_first: Vec<PostedSummary>) -> Self {
        let marked = oldest_first.into_iter().rev().filter_map(|summary| {
            let keys = Marker::parse(&summary.text)?.keys;
            let lacks_report = keys.iter().any(|key| key == NO_REPORT_KEY)
                || summary.text.starts_with(CONTINUATION);
            Some(MarkedSummary {
                id: summary.id,
                keys,
                has_report: !lacks_report,
                is_dismissed: summary.is_dismissed,
            })
        });
        Self(marked.collect())
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.0.iter().any(|summary| summary.has_key(key))
    }

    pub fn is_latest_result(&self, result_key: &str) -> bool {
        self.latest_result()
            .is_some_and(|summary| summary.has_key(result_key))
    }

    /// The id of the latest summary, if it holds a result and nothing else: no verdict, no remark
    /// and no message from the user.
    pub fn replaceable_id(&self) -> Option<u64> {
        let latest = self.latest_result()?;
        if latest.keys.len() == 1 {
            Some(latest.id)
        } else {
            None
        }
    }

    /// Records that the summary from [`Self::replaceable_id`] now holds another result.
    pub fn replace_latest_result(&mut self, result_key: &str) {
        if let Some(latest) = self.0.iter_mut().find(|summary| summary.has_report) {
            latest.keys = vec![result_key.to_owned()];
        }
    }

    /// Whether giving `verdict` on `head` would change nothing.
    pub fn has_verdict(&self, head: &str, verdict: Verdict) -> bool {
        let Some(key) = verdict_key(head, verdict) else {
            return true;
        };
        let verdict_keys: Vec<String> = [Verdict::Approve, Verdict::RequestChanges]
            .into_iter()
            .filter_map(|verdict| verdict_key(head, verdict))
            .collect();
        let latest = self
            .0
            .iter()
            .find(|summary| verdict_keys.iter().any(|key| summary.has_key(key)));
        latest.is_some_and(|summary| !summary.is_dismissed && summary.has_key(&key))
    }

    fn latest_result(&self) -> Option<&MarkedSummary> {
        self.0.iter().find(|summary| summary.has_report)
    }
}

/// Returns the marker key for giving `verdict` on `head`. None for a plain comment, which neither
/// gives a verdict nor withdraws one.
pub fn verdict_key(head: &str, verdict: Verdict) -> Option<String> {
    if verdict == Verdict::Comment {
        return None;
    }
    Some(hash_key(&("verdict", head, verdict)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(verdict: Verdict) -> PostedSummary {
        let keys = verdict_key("a", verdict).into_iter().collect();
        let marker = Marker {
            keys,
            severity: None,
        };
        PostedSummary {
            id: 0,
            text: marker.append_to("Text", false),
            is_dismissed: false,
        }
    }

    fn is_approved(oldest_first: Vec<PostedSummary>) -> bool {
        PostedSummaries::new(oldest_first).has_verdict("a", Verdict::Approve)
    }

    #[test]
    fn a_verdict_is_given_until_another_follows_or_it_is_dismissed() {
        use Verdict::{Approve, Comment, RequestChanges};

        assert!(is_approved(vec![
            summary(RequestChanges),
            summary(Approve),
            summary(Comment)
        ]));
        assert!(!is_approved(vec![
            summary(Approve),
            summary(RequestChanges)
        ]));
        assert!(!is_approved(vec![PostedSummary {
            is_dismissed: true,
            ..summary(Approve)
        }]));
        assert!(!is_approved(Vec::new()));
    }
}
