//! Takes a suggestion out of the Markdown that a model has wrapped it in, and leaves the fences
//! that belong to the file.

use super::target::Target;
use super::{is_blank, non_blank};
use crate::syntax::{LanguageGroup, indent_of, names_in};

/// A line that opens or closes a code block, such as three backticks and `js`.
struct Fence<'a> {
    sign: char,
    length: usize,
    tag: &'a str,
}

impl<'a> Fence<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let line = line.trim();
        let sign = line.chars().next().filter(|sign| "`~".contains(*sign))?;
        let tag = line.trim_start_matches(sign);
        let length = line.len() - tag.len();
        if length < 3 || tag.contains('`') {
            return None;
        }
        Some(Self {
            sign,
            length,
            tag: tag.trim(),
        })
    }

    fn is_closed_by(&self, other: &Fence) -> bool {
        other.sign == self.sign && other.length >= self.length && other.tag.is_empty()
    }
}

fn count_fences(lines: &[&str]) -> usize {
    lines
        .iter()
        .filter(|line| Fence::parse(line).is_some())
        .count()
}

/// Returns the lines without their wrapper, or `None` if it cannot be determined which part is the
/// code.
pub fn remove<'a>(lines: Vec<&'a str>, target: &Target) -> Option<Vec<&'a str>> {
    let Some((first, opening)) = lines
        .iter()
        .enumerate()
        .find_map(|(at, line)| Some((at, Fence::parse(line)?)))
    else {
        return without_backticks(lines, target);
    };
    let closes = |line: &&str| Fence::parse(line).is_some_and(|fence| opening.is_closed_by(&fence));
    let (inside, after) = match lines.iter().rposition(closes) {
        Some(last) if last > first => (&lines[first + 1..last], &lines[last + 1..]),
        _ => (&[][..], &lines[first + 1..]),
    };
    let outside: Vec<&str> = non_blank(&lines[..first]).chain(non_blank(after)).collect();

    let is_wrapper = if target.syntax == LanguageGroup::Prose {
        wraps_prose(&opening, inside, &outside, target)?
    } else {
        !is_part_of_code(&lines, &outside, target)
    };
    if !is_wrapper {
        return Some(lines);
    }
    let is_one_block = target.syntax == LanguageGroup::Prose
        || count_fences(inside) == 0
        || !inside.iter().any(closes);
    if !is_one_block
        || inside.iter().all(|line| is_blank(line))
        || !outside.iter().all(|line| is_remark(line))
    {
        return None;
    }
    Some(inside.to_vec())
}

/// Whether the fence is a wrapper. In a document it is as likely to be content. Returns `None` if
/// both can be meant.
fn wraps_prose(
    opening: &Fence,
    inside: &[&str],
    outside: &[&str],
    target: &Target,
) -> Option<bool> {
    let cites_same_fence = target
        .cited
        .iter()
        .filter_map(|line| Fence::parse(line))
        .any(|cited| cited.tag == opening.tag);
    let extension = target
        .subject
        .file
        .path
        .rsplit('.')
        .next()
        .unwrap_or_default();
    let names_the_file = ["markdown", "md", "suggestion", extension].contains(&opening.tag);
    let first_inside = non_blank(inside).next().and_then(Fence::parse);
    if inside.is_empty() {
        return Some(false);
    }
    // A wrapper: it is tagged `markdown` or `suggestion`, or directly contains another fence.
    if (names_the_file && !cites_same_fence) || (outside.is_empty() && first_inside.is_some()) {
        return Some(true);
    }
    // Content: the cited lines have fences too, or the fix is to put them in a code block.
    if count_fences(&target.cited) > 0
        || non_blank(inside)
            .map(str::trim)
            .eq(non_blank(&target.cited).map(str::trim))
    {
        return Some(false);
    }
    // A code block cannot open inside another.
    if target.above.len() + 1 == target.subject.place.line_start as usize
        && count_fences(&target.above) % 2 == 1
    {
        return Some(true);
    }
    let is_tagged_as_code = !["", "text", "diff"].contains(&opening.tag);
    let keeps_the_text = outside.iter().any(|line| target.has_cited_line(line));
    // Text such as "Replace it with:". The "R" is left off so that either case matches.
    let only_introduces = outside
        .iter()
        .any(|line| line.contains("eplace") || line.starts_with("Change"));
    if keeps_the_text || (is_tagged_as_code && !only_introduces) {
        return Some(false);
    }
    None
}

/// Whether the fences are inside a string or a comment of the suggested code, such as an example in
/// a docstring.
fn is_part_of_code(lines: &[&str], outside: &[&str], target: &Target) -> bool {
    let starts_like_cited = non_blank(&target.cited)
        .next()
        .and_then(Fence::parse)
        .is_some();
    let is_in_block_scalar = target.syntax == LanguageGroup::Yaml
        && outside
            .iter()
            .any(|line| line.trim_end().ends_with(['|', '>']));
    // To the mask, the backticks of a fence would themselves open a string.
    let probe: Vec<&str> = lines
        .iter()
        .map(|line| {
            if Fence::parse(line).is_some() {
                "@@@"
            } else {
                line
            }
        })
        .collect();
    let keeps_cited_fences = count_fences(lines) == count_fences(&target.cited)
        && (starts_like_cited || !outside.is_empty());
    keeps_cited_fences || is_in_block_scalar || !target.masked(&probe).contains("@@@")
}

/// Whether a line outside the fence is only a remark about the code, such as "Use this:". A line
/// such as "Insert this above:" is not, because it changes what the suggestion means.
fn is_remark(line: &str) -> bool {
    let says_where_to_put_it = names_in(line).any(|word| {
        [
            "above", "before", "after", "top", "end", "also", "insert", "append",
        ]
        .contains(&word.to_lowercase().as_str())
    });
    let prose: String = line.split('`').step_by(2).collect();
    let is_code = prose.contains(['=', '{', '}'])
        || prose.trim_end().ends_with([';', ')'])
        || !indent_of(line).is_empty();
    !says_where_to_put_it
        && !is_code
        && !prose.starts_with("import ")
        && !prose.starts_with("from ")
}

/// Unwraps a code span, and a fence that shares its lines with the code.
fn without_backticks<'a>(mut lines: Vec<&'a str>, target: &Target) -> Option<Vec<&'a str>> {
    let first_cited = non_blank(&target.cited).next().unwrap_or_default().trim();
    if target.syntax == LanguageGroup::Prose || first_cited.starts_with(['`', '"', '\'']) {
        return Some(lines);
    }
    let all: Vec<&str> = non_blank(&lines).collect();
    let is_single = all.len() == 1;
    if all.is_empty() || (is_single && !all[0].trim().starts_with('`')) {
        return Some(lines);
    }
    if is_single {
        lines.retain(|line| !is_blank(line));
    }
    if let [line] = &mut lines[..] {
        let span: &'a str = line.trim();
        let inner = span.trim_matches('`');
        let ticks = span.len() - span.trim_start_matches('`').len();
        if span.len() == inner.len() + 2 * ticks && !inner.contains('`') {
            // In "```js return a```", the first word may be a tag or code.
            let first_word = names_in(inner).next().unwrap_or_default();
            if ticks >= 3
                && !first_cited.starts_with(first_word)
                && inner.starts_with(&format!("{first_word} "))
            {
                return None;
            }
            *line = inner;
        }
    }
    let has_fence_left =
        |line: &&str| line.trim_start().starts_with("```") || line.trim_end().ends_with("```");
    if lines.iter().any(has_fence_left) && target.masked(&lines).contains('`') {
        return None;
    }
    Some(lines)
}
