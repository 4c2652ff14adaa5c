//! Fits the context into one call. Each layer gets a share of the room, and what it does not use
//! goes to the others, so that one huge source cannot crowd out the rest.

use std::collections::HashSet;

use serde::Serialize;

use super::batch::{BYTES_PER_TOKEN, estimate_tokens};
use crate::model::{Context, ContextItem, HunkId, Layer, pluralize};

/// Each layer's share of the context, in percent. Unused room goes to the layers in this order.
const SHARES: [(Layer, usize); 6] = [
    (Layer::Rules, 20),
    (Layer::Intent, 15),
    (Layer::BlastRadius, 25),
    (Layer::Diff, 25),
    (Layer::Coverage, 5),
    (Layer::History, 10),
];
/// A text is cut short only if this many bytes of it can stay.
const MIN_EXCERPT_BYTES: usize = 600;
/// An upper bound on the context's tokens, which keeps byte counts from overflowing.
const MAX_TOKENS: u64 = 1 << 30;

/// One layer of the context, cut down to fit a call.
#[derive(Clone, Debug, Serialize)]
pub struct FittedLayer<'a> {
    pub layer: Layer,
    pub tokens: u64,
    /// How many of the layer's items fit.
    pub given: usize,
    pub left_out: usize,
    /// What is missing, in words.
    pub gaps: Vec<String>,
    /// The items in reading order, each with as much of its text as fits.
    #[serde(skip)]
    pub items: Vec<(&'a ContextItem, &'a str)>,
}

impl FittedLayer<'_> {
    /// Drops the items and keeps the counts, so that the result can outlive the context.
    pub fn without_items(self) -> FittedLayer<'static> {
        FittedLayer {
            layer: self.layer,
            tokens: self.tokens,
            given: self.given,
            left_out: self.left_out,
            gaps: self.gaps,
            items: Vec::new(),
        }
    }
}

/// An item of the context, or the start of it.
#[derive(Clone, Copy)]
struct Excerpt<'a> {
    /// The item's position in the context, which is the reading order.
    position: usize,
    item: &'a ContextItem,
    text: &'a str,
}

/// The context for a call about `hunks`, in at most `tokens`.
pub fn fit_context<'a>(
    context: &'a Context,
    hunks: &[HunkId],
    tokens: u64,
) -> Vec<FittedLayer<'a>> {
    let hunks: HashSet<&HunkId> = hunks.iter().collect();
    let room = tokens.min(MAX_TOKENS) as usize * BYTES_PER_TOKEN;

    // First see how much of its own share each layer needs.
    let mut layers = Vec::new();
    let mut spare = room;
    for (layer, percent) in SHARES {
        let candidates = ranked_items(context, layer, &hunks);
        let (_, used) = take_what_fits(&candidates, room * percent / 100);
        spare = spare.saturating_sub(used);
        layers.push((layer, candidates, used));
    }

    let mut fitted = Vec::new();
    for (layer, candidates, own_room) in layers {
        let (mut taken, used) = take_what_fits(&candidates, own_room + spare);
        spare = (own_room + spare).saturating_sub(used);
        taken.sort_by_key(|excerpt| excerpt.position);
        fitted.push(FittedLayer {
            layer,
            tokens: estimate_tokens(used),
            given: taken.len(),
            left_out: candidates.len() - taken.len(),
            gaps: describe_gaps(context, layer, &candidates, &taken),
            items: taken
                .iter()
                .map(|excerpt| (excerpt.item, excerpt.text))
                .collect(),
        });
    }
    fitted
}

/// The whole items of a layer that apply to `hunks`, the most useful first.
fn ranked_items<'a>(
    context: &'a Context,
    layer: Layer,
    hunks: &HashSet<&HunkId>,
) -> Vec<Excerpt<'a>> {
    let mut items = Vec::new();
    for (position, item) in context.items.iter().enumerate() {
        if item.layer == layer && item.applies_to(|hunk| hunks.contains(hunk)) {
            items.push(Excerpt {
                position,
                item,
                text: &item.text,
            });
        }
    }
    items.sort_by_key(|excerpt| excerpt.item.rank);
    items
}

/// Takes items in order, as far as they fit into `room` bytes. Also returns the bytes taken.
fn take_what_fits<'a>(candidates: &[Excerpt<'a>], room: usize) -> (Vec<Excerpt<'a>>, usize) {
    let mut taken = Vec::new();
    let mut used = 0;
    let mut topics = HashSet::new();
    for candidate in candidates {
        let topic = &candidate.item.topic;
        // The first item of a topic brings its heading.
        let overhead = if topics.contains(topic) {
            1
        } else {
            topic.len() + 3
        };
        if let Some(text) = text_that_fits(candidate.item, room.saturating_sub(used + overhead)) {
            used += overhead + text.len();
            topics.insert(topic);
            taken.push(Excerpt { text, ..*candidate });
        }
    }
    (taken, used)
}

fn text_that_fits(item: &ContextItem, room: usize) -> Option<&str> {
    if item.text.len() <= room {
        return Some(&item.text);
    }
    // Only documents may be truncated, because half a function would mislead the model.
    let is_document = matches!(item.layer, Layer::Rules | Layer::Intent);
    if !is_document || room < MIN_EXCERPT_BYTES {
        return None;
    }
    let start = &item.text[..item.text.floor_char_boundary(room)];
    match start.rsplit_once('\n') {
        Some((whole_lines, _)) if whole_lines.len() > room / 2 => Some(whole_lines),
        _ => Some(start),
    }
}

/// Describes what the layer leaves out. `taken` must be in reading order.
fn describe_gaps(
    context: &Context,
    layer: Layer,
    candidates: &[Excerpt],
    taken: &[Excerpt],
) -> Vec<String> {
    let topic = |excerpt: &Excerpt| excerpt.item.topic.trim_end_matches(':').to_owned();
    let mut gaps = Vec::new();
    for (gap_layer, reason) in &context.gaps {
        if *gap_layer == layer {
            gaps.push(reason.clone());
        }
    }
    for excerpt in taken {
        if excerpt.text.len() < excerpt.item.text.len() {
            gaps.push(format!("{} is cut short", topic(excerpt)));
        }
    }
    for candidate in candidates
        .iter()
        .filter(|excerpt| excerpt.item.is_convention)
    {
        let found = taken.binary_search_by_key(&candidate.position, |excerpt| excerpt.position);
        if found.is_err() {
            gaps.push(format!("{} is left out", topic(candidate)));
        }
    }
    let left_out = candidates.len() - taken.len();
    if left_out > 0 {
        gaps.push(format!("no room for {}", pluralize(left_out, "more item")));
    }
    gaps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_source_costs_only_its_own_layer_and_says_so() {
        let items = vec![
            ContextItem::new(Layer::Intent, "The spec:", "word\n".repeat(50_000), 0),
            ContextItem::new(Layer::History, "Commits:", "worse".repeat(60), 2),
            ContextItem::new(Layer::History, "Commits:", "better".repeat(40), 1),
            ContextItem::new(Layer::BlastRadius, "Uses:", "mine", 1).for_hunks([HunkId(1)]),
            ContextItem::new(Layer::BlastRadius, "Uses:", "another's", 1).for_hunks([HunkId(2)]),
        ];
        let context = Context {
            items,
            ..Context::default()
        };
        let fitted = fit_context(&context, &[HunkId(1)], 1_500);
        let layer = |layer| fitted.iter().find(|fitted| fitted.layer == layer).unwrap();

        let tokens: u64 = fitted.iter().map(|layer| layer.tokens).sum();
        assert!((1_400..=1_502).contains(&tokens));
        assert_eq!(layer(Layer::Intent).gaps, ["The spec is cut short"]);
        assert!(layer(Layer::History).items[0].1.starts_with("better"));
        assert_eq!(layer(Layer::History).gaps, ["no room for 1 more item"]);
        assert_eq!(layer(Layer::BlastRadius).given, 1);
        assert_eq!(layer(Layer::BlastRadius).left_out, 0);
    }
}
