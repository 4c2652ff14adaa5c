//! Fits the context to one call: each layer gets a share of the budget, and what it leaves goes to
//! the others.

use std::collections::HashSet;

use serde::Serialize;

use super::{BYTES_IN_A_TOKEN, estimate_tokens};
use crate::model::{Clue, Context, HunkId, Layer, count};

/// In percent, and in the order in which they get what is spare.
const SHARES: [(Layer, usize); 6] = [
    (Layer::Rules, 20),
    (Layer::Intent, 15),
    (Layer::BlastRadius, 25),
    (Layer::Diff, 25),
    (Layer::Coverage, 5),
    (Layer::History, 10),
];
/// A text is cut only if this many bytes of it can stay.
const SHORTEST_PART: usize = 600;

/// One layer as a call gets it.
#[derive(Clone, Debug, Serialize)]
pub struct Fitted<'a> {
    pub layer: Layer,
    pub tokens: u64,
    /// How many clues it has room for, and how many not.
    pub given: usize,
    pub left_out: usize,
    /// What is missing, in words.
    pub gaps: Vec<String>,
    /// In reading order, each with as much of its text as fits.
    #[serde(skip)]
    pub clues: Vec<(&'a Clue, &'a str)>,
}

pub fn fit<'a>(context: &'a Context, hunks: &[HunkId], tokens: u64) -> Vec<Fitted<'a>> {
    let (hunks, budget) = (
        HashSet::<_>::from_iter(hunks),
        tokens.min(1 << 30) as usize * BYTES_IN_A_TOKEN,
    );
    let layers = SHARES.map(|(layer, percent)| {
        let clues = context.clues.iter().enumerate();
        let mut clues: Vec<_> = clues
            .filter(|(_, clue)| clue.layer == layer && clue.bears_on(|hunk| hunks.contains(hunk)))
            .collect();
        clues.sort_by_key(|(_, clue)| clue.rank);
        let used = pack(&clues, budget * percent / 100).1;
        (layer, clues, used)
    });
    let mut spare = budget.saturating_sub(layers.iter().map(|(.., used)| used).sum());
    let fitted = layers.into_iter().map(|(layer, clues, before)| {
        let (mut taken, used) = pack(&clues, before + spare);
        spare = (before + spare).saturating_sub(used);
        taken.sort_by_key(|(at, ..)| *at);
        let left_out = clues.len() - taken.len();
        let is_taken = |at: &usize| taken.binary_search_by_key(at, |(own, ..)| *own).is_ok();
        let lost = clues
            .iter()
            .filter(|(at, clue)| clue.is_convention && !is_taken(at))
            .map(|(_, clue)| (*clue, "is left out"));
        let cut = taken
            .iter()
            .filter(|(_, clue, text)| text.len() < clue.text.len())
            .map(|(_, clue, _)| (*clue, "is cut short"));
        let gaps = (context
            .gaps
            .iter()
            .filter(|(own, _)| *own == layer)
            .map(|(_, why)| why.clone()))
        .chain(
            cut.chain(lost)
                .map(|(clue, fate)| format!("{} {fate}", clue.topic.trim_end_matches(':'))),
        )
        .chain((left_out > 0).then(|| format!("no room for {}", count(left_out, "more item"))));
        let (gaps, clues) = (
            gaps.collect(),
            taken.iter().map(|(_, clue, text)| (*clue, *text)).collect(),
        );
        Fitted {
            layer,
            tokens: estimate_tokens(used),
            given: taken.len(),
            left_out,
            gaps,
            clues,
        }
    });
    fitted.collect()
}

/// Takes clues in order, as far as they fit in `room` bytes. Also returns the bytes taken.
fn pack<'a>(clues: &[(usize, &'a Clue)], room: usize) -> (Vec<(usize, &'a Clue, &'a str)>, usize) {
    let (mut taken, mut used, mut topics) = (Vec::new(), 0, HashSet::new());
    for (at, clue) in clues {
        let heading = if topics.contains(&clue.topic) {
            1
        } else {
            clue.topic.len() + 3
        };
        let free = room.saturating_sub(used + heading);
        // Half a function misleads, and half a document does not.
        let can_cut = free >= SHORTEST_PART && matches!(clue.layer, Layer::Rules | Layer::Intent);
        let text = match &clue.text[..clue.text.floor_char_boundary(free)] {
            whole if whole.len() == clue.text.len() => whole,
            start if can_cut => start
                .rsplit_once('\n')
                .filter(|(lines, _)| lines.len() > free / 2)
                .map_or(start, |(lines, _)| lines),
            _ => continue,
        };
        used += heading + text.len();
        topics.insert(&clue.topic);
        taken.push((*at, *clue, text));
    }
    (taken, used)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_source_costs_its_own_layer_and_says_so() {
        let clues = vec![
            Clue::new(Layer::Intent, "The spec:", "word\n".repeat(50_000), 0),
            Clue::new(Layer::History, "Commits:", "worse".repeat(60), 2),
            Clue::new(Layer::History, "Commits:", "better".repeat(40), 1),
            Clue::new(Layer::BlastRadius, "Uses:", "mine", 1).about([HunkId(1)]),
            Clue::new(Layer::BlastRadius, "Uses:", "another's", 1).about([HunkId(2)]),
        ];
        let context = Context {
            clues,
            ..Context::default()
        };
        let fitted = fit(&context, &[HunkId(1)], 1_500);
        let of = |layer| fitted.iter().find(|it| it.layer == layer).unwrap();
        assert!((1_400..=1_502).contains(&fitted.iter().map(|it| it.tokens).sum::<u64>()));
        assert_eq!(of(Layer::Intent).gaps, ["The spec is cut short"]);
        assert_eq!(
            (
                &of(Layer::History).clues[0].1[..6],
                &of(Layer::History).gaps[..]
            ),
            ("better", &["no room for 1 more item".into()][..])
        );
        assert_eq!(
            (
                of(Layer::BlastRadius).given,
                of(Layer::BlastRadius).left_out
            ),
            (1, 0)
        );
    }
}
