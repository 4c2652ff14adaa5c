//! Fits the context into one call. Each layer gets a share of the room, and what it does not use
//! goes to the others, so that one huge source cannot crowd out the rest.
//!
//! That is done twice. What people have written for reviewers may fill the call's room. Background
//! gets only as much as the size of the diff justifies.

use std::collections::HashSet;

use serde::Serialize;

use super::batch::{BYTES_PER_TOKEN, estimate_tokens};
use super::portion::Portion;
use crate::config::DEFAULT_CONTEXT_TOKENS;
use crate::model::{Change, Context, ContextItem, HunkId, Layer, pluralize};

/// Each layer's share of the background, in percent. Unused room goes to the layers in this order.
const SHARES: [(Layer, usize); 6] = [
    (Layer::Diff, 45),
    (Layer::BlastRadius, 20),
    (Layer::Intent, 15),
    (Layer::Rules, 10),
    (Layer::Coverage, 5),
    (Layer::History, 5),
];
/// The same for what people have written, which is mostly conventions and descriptions.
const WRITTEN_SHARES: [(Layer, usize); 6] = [
    (Layer::Rules, 45),
    (Layer::Intent, 35),
    (Layer::History, 10),
    (Layer::Coverage, 10),
    (Layer::BlastRadius, 0),
    (Layer::Diff, 0),
];
/// Background leaves this percentage of the room to what people have written, if that needs it.
const WRITTEN_PERCENT: usize = 50;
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
    change: &Change,
    context: &'a Context,
    hunks: &[HunkId],
    tokens: u64,
) -> Vec<FittedLayer<'a>> {
    let candidates = ranked_items(context, hunks);
    let (mut background, written): (Vec<Excerpt>, Vec<Excerpt>) = candidates
        .iter()
        .partition(|excerpt| excerpt.item.is_background);

    let portion = Portion::of(change, hunks);
    if portion.is_small_part() {
        // The little room is kept for code, and for what the change is meant to do.
        let layers = [Layer::Diff, Layer::BlastRadius, Layer::Intent];
        background.retain(|excerpt| layers.contains(&excerpt.item.layer));
    }

    let tokens = tokens.min(MAX_TOKENS) as usize;
    let room = tokens * BYTES_PER_TOKEN;
    // Whoever raises the limit wants more of everything.
    let usual = DEFAULT_CONTEXT_TOKENS as usize;
    let justified = portion.background_bytes() * tokens.max(usual) / usual;
    let (_, reserved) = share_room(&written, WRITTEN_SHARES, room * WRITTEN_PERCENT / 100);
    let (mut taken, used) = share_room(&background, SHARES, justified.min(room - reserved));
    taken.extend(share_room(&written, WRITTEN_SHARES, room - used).0);
    taken.sort_by_key(|excerpt| excerpt.position);

    let mut fitted = Vec::new();
    for (layer, _) in SHARES {
        let candidates = in_layer(&candidates, layer);
        let taken = in_layer(&taken, layer);
        let topics: HashSet<&str> = taken.iter().map(|it| it.item.topic.as_str()).collect();
        let texts = taken.iter().map(|excerpt| excerpt.text).chain(topics);
        fitted.push(FittedLayer {
            layer,
            tokens: estimate_tokens(texts.map(|text| text.len() + 1).sum()),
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

/// The whole items that apply to `hunks` and do not repeat them, the most useful first.
fn ranked_items<'a>(context: &'a Context, hunks: &[HunkId]) -> Vec<Excerpt<'a>> {
    let hunks: HashSet<&HunkId> = hunks.iter().collect();
    let is_in_call = |hunk: &HunkId| hunks.contains(hunk);
    let mut items = Vec::new();
    for (position, item) in context.items.iter().enumerate() {
        let is_in_diff = !item.repeats.is_empty() && item.repeats.iter().all(is_in_call);
        if item.applies_to(is_in_call) && !is_in_diff {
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

fn in_layer<'a>(excerpts: &[Excerpt<'a>], layer: Layer) -> Vec<Excerpt<'a>> {
    let excerpts = excerpts.iter().copied();
    excerpts.filter(|it| it.item.layer == layer).collect()
}

/// Shares `room` bytes among the layers. Returns what fits, and its size.
fn share_room<'a>(
    candidates: &[Excerpt<'a>],
    shares: [(Layer, usize); 6],
    room: usize,
) -> (Vec<Excerpt<'a>>, usize) {
    // First see how much of its own share each layer needs.
    let mut layers = Vec::new();
    let mut spare = room;
    for (layer, percent) in shares {
        let candidates = in_layer(candidates, layer);
        let (_, used) = take_what_fits(&candidates, room * percent / 100);
        spare -= used;
        layers.push((candidates, used));
    }

    let mut taken = Vec::new();
    for (candidates, own_room) in layers {
        let (fitting, used) = take_what_fits(&candidates, own_room + spare);
        spare = own_room + spare - used;
        taken.extend(fitting);
    }
    (taken, room - spare)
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
        let Some(left) = room.checked_sub(used + overhead) else {
            continue;
        };
        if let Some(text) = text_that_fits(candidate.item, left) {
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
    // Only documents may be truncated, because code that stops without a sign would mislead.
    let is_rules = item.layer == Layer::Rules && !item.is_background;
    let is_document = is_rules || item.layer == Layer::Intent;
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

    let mut left_out = 0;
    for candidate in candidates {
        let found = taken.binary_search_by_key(&candidate.position, |excerpt| excerpt.position);
        // Background is known to be a selection, but a list of callers could pass for all of them.
        if found.is_ok() || (candidate.item.is_background && layer != Layer::BlastRadius) {
            continue;
        }
        left_out += 1;
        if candidate.item.is_convention {
            let is_partial = taken.iter().any(|it| it.item.topic == candidate.item.topic);
            let fate = if is_partial { "cut short" } else { "left out" };
            let gap = format!("{} is {fate}", topic(candidate));
            if !gaps.contains(&gap) {
                gaps.push(gap);
            }
        }
    }
    if left_out > 0 {
        gaps.push(format!("no room for {}", pluralize(left_out, "more item")));
    }
    gaps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;

    #[test]
    fn a_huge_source_costs_only_its_own_layer_and_says_so() {
        let items = vec![
            ContextItem::new(Layer::Intent, "The spec:", "word\n".repeat(50_000), 0),
            ContextItem::new(Layer::History, "Commits:", "worse".repeat(60), 2),
            ContextItem::new(Layer::History, "Commits:", "better".repeat(40), 1),
            ContextItem::background(Layer::BlastRadius, "Uses:", "mine", 1).for_hunks([HunkId(1)]),
            ContextItem::background(Layer::BlastRadius, "Uses:", "another's", 1)
                .for_hunks([HunkId(2)]),
        ];
        let context = Context {
            items,
            ..Context::default()
        };
        let change = Change {
            info: Default::default(),
            files: Vec::new(),
        };
        let fitted = fit_context(&change, &context, &[HunkId(1)], 1_500);
        let layer = |layer| fitted.iter().find(|fitted| fitted.layer == layer).unwrap();

        let tokens: u64 = fitted.iter().map(|layer| layer.tokens).sum();
        assert!((1_400..=1_502).contains(&tokens));
        assert_eq!(layer(Layer::Intent).gaps, ["The spec is cut short"]);
        assert!(layer(Layer::History).items[0].1.starts_with("better"));
        assert_eq!(layer(Layer::History).gaps, ["no room for 1 more item"]);
        assert_eq!(layer(Layer::BlastRadius).given, 1);
        assert_eq!(layer(Layer::BlastRadius).left_out, 0);
    }

    /// How many of `items` a call gets that has the first `count` of ten equal hunks.
    fn given(items: impl Fn(&[HunkId]) -> Vec<ContextItem>, count: usize, tokens: u64) -> usize {
        let paths: Vec<String> = (0..10).map(|number| format!("{number}.py")).collect();
        let files: Vec<(&str, &str)> = paths.iter().map(|path| (&**path, "+pay()\n")).collect();
        let change = change_of(&files);
        let hunks: Vec<HunkId> = change.files.iter().map(|file| file.hunks[0].id).collect();
        let context = Context {
            items: items(&hunks),
            ..Context::default()
        };
        let layers = fit_context(&change, &context, &hunks[..count], tokens);
        layers.iter().map(|layer| layer.given).sum()
    }

    #[test]
    fn background_grows_with_the_calls_part_of_the_change_and_with_a_raised_limit() {
        let item = ContextItem::background(Layer::Diff, "Code:", "x".repeat(600), 0);
        let items = |_: &[HunkId]| vec![item.clone(); 50];
        assert_eq!(given(items, 1, DEFAULT_CONTEXT_TOKENS), 1);
        assert_eq!(given(items, 10, DEFAULT_CONTEXT_TOKENS), 8);
        assert_eq!(given(items, 10, 2 * DEFAULT_CONTEXT_TOKENS), 16);
        assert_eq!(given(items, 10, 0), 0);
    }

    #[test]
    fn what_people_wrote_for_reviewers_reaches_even_a_small_call() {
        let rule = ContextItem::new(Layer::Rules, "REVIEW.md:", "x".repeat(700), 0);
        assert_eq!(
            given(|_| vec![rule.clone(); 50], 1, DEFAULT_CONTEXT_TOKENS),
            50
        );
    }

    #[test]
    fn code_of_another_hunk_is_given_only_to_a_call_without_that_hunk() {
        let items = |hunks: &[HunkId]| {
            let mut item = ContextItem::background(Layer::Diff, "Code:", "def pay():", 0);
            item.repeats = vec![hunks[1]];
            vec![item]
        };
        assert_eq!(given(items, 1, DEFAULT_CONTEXT_TOKENS), 1);
        assert_eq!(given(items, 2, DEFAULT_CONTEXT_TOKENS), 0);
    }
}
