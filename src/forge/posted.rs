//! What our earlier summaries on a pull request have said. Readers go by the last word, so a result
//! or a verdict counts as posted only until another has followed it.

use super::draft::key;
use super::markup::Marker;
use crate::model::Verdict;

/// Opens a summary that only carries further remarks.
pub const SEQUEL: &str = "More on the review above.";

/// A comment by the user on the whole pull request.
pub struct PostedSummary {
    pub id: u64,
    pub text: String,
    /// Whether the forge has taken its verdict back.
    pub is_dismissed: bool,
}

/// Those that this program wrote, the latest first, each with its keys.
pub struct Summaries(Vec<(PostedSummary, Vec<String>)>);

impl Summaries {
    pub fn read(oldest_first: Vec<PostedSummary>) -> Self {
        let with_keys =
            |summary: PostedSummary| Marker::of(&summary.text).map(|marker| (summary, marker.keys));
        Self(
            oldest_first
                .into_iter()
                .rev()
                .filter_map(with_keys)
                .collect(),
        )
    }

    pub fn have(&self, key: &String) -> bool {
        self.0.iter().any(|(_, keys)| keys.contains(key))
    }

    pub fn end_with(&self, result: &String) -> bool {
        self.0
            .iter()
            .find(|(summary, _)| !summary.text.starts_with(SEQUEL))
            .is_some_and(|(_, keys)| keys.contains(result))
    }

    /// The last summary, if it holds a result and nothing else: no verdict, no remark and no word
    /// of the user's.
    pub fn last_if_plain(&mut self) -> Option<(u64, &mut String)> {
        let (summary, keys) = self
            .0
            .iter_mut()
            .find(|(summary, _)| !summary.text.starts_with(SEQUEL))?;
        if let [result] = &mut keys[..] {
            Some((summary.id, result))
        } else {
            None
        }
    }

    /// Whether giving `verdict` on `head` would change nothing.
    pub fn give(&self, head: &str, verdict: Verdict) -> bool {
        let all =
            [Verdict::Approve, Verdict::RequestChanges].map(|verdict| verdict_key(head, verdict));
        let last = self
            .0
            .iter()
            .find(|(_, keys)| all.iter().flatten().any(|key| keys.contains(key)));
        verdict_key(head, verdict).is_none_or(|key| {
            last.is_some_and(|(summary, keys)| !summary.is_dismissed && keys.contains(&key))
        })
    }
}

/// A comment is no verdict, and withdraws none.
pub fn verdict_key(head: &str, verdict: Verdict) -> Option<String> {
    (verdict != Verdict::Comment).then(|| key(&("verdict", head, verdict)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_is_given_until_another_follows_or_it_is_dismissed() {
        let given = |history: &[(Verdict, bool)]| {
            let summary = |(verdict, is_dismissed): &(Verdict, bool)| {
                let marker = Marker {
                    keys: verdict_key("a", *verdict).into_iter().collect(),
                    severity: None,
                };
                PostedSummary {
                    id: 0,
                    text: marker.seal("Text", false),
                    is_dismissed: *is_dismissed,
                }
            };
            Summaries::read(history.iter().map(summary).collect()).give("a", Verdict::Approve)
        };
        assert!(given(&[
            (Verdict::RequestChanges, false),
            (Verdict::Approve, false),
            (Verdict::Comment, false)
        ]));
        assert!(!given(&[
            (Verdict::Approve, false),
            (Verdict::RequestChanges, false)
        ]));
        assert!(!given(&[(Verdict::Approve, true)]) && !given(&[]));
    }
}
