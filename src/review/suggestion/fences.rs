//! Takes a suggestion out of the Markdown that a model has wrapped it in, and leaves the fences
//! that belong to the file.

use super::site::Site;
use super::{is_blank, written};
use crate::syntax::{Kin, indent_of, names_in};

struct Fence<'a> {
    sign: char,
    length: usize,
    tag: &'a str,
}

impl<'a> Fence<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let line = line.trim();
        let sign = line.chars().next().filter(|sign| "`~".contains(*sign))?;
        let tag = line.trim_start_matches(sign);
        let length = line.len() - tag.len();
        (length >= 3 && !tag.contains('`')).then_some(Self {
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
        .filter(|line| Fence::of(line).is_some())
        .count()
}

/// None where it cannot be told which part is the code.
pub fn unwrap<'a>(lines: Vec<&'a str>, site: &Site) -> Option<Vec<&'a str>> {
    let Some((first, opening)) = lines
        .iter()
        .enumerate()
        .find_map(|(at, line)| Some((at, Fence::of(line)?)))
    else {
        return without_backticks(lines, site);
    };
    let closes = |line: &&str| Fence::of(line).is_some_and(|fence| opening.is_closed_by(&fence));
    let last = lines.iter().rposition(closes).filter(|last| *last > first);
    let inside = last.map_or(&[][..], |last| &lines[first + 1..last]);
    let outside: Vec<&str> = written(&lines[..first])
        .chain(written(&lines[last.unwrap_or(first) + 1..]))
        .collect();

    let is_wrapper = if site.kin == Kin::Prose {
        wraps_prose(&opening, inside, &outside, site)?
    } else {
        !is_part_of_code(&lines, &outside, site)
    };
    if !is_wrapper {
        return Some(lines);
    }
    let is_one_block =
        site.kin == Kin::Prose || count_fences(inside) == 0 || !inside.iter().any(closes);
    if !is_one_block
        || inside.iter().all(|line| is_blank(line))
        || !outside.iter().all(|line| is_remark(line))
    {
        return None;
    }
    Some(inside.to_vec())
}

/// In a document, a fence is as likely to be content. None where both can be meant.
fn wraps_prose(opening: &Fence, inside: &[&str], outside: &[&str], site: &Site) -> Option<bool> {
    let cites_it = site
        .cited
        .iter()
        .filter_map(|line| Fence::of(line))
        .any(|own| own.tag == opening.tag);
    let extension = site
        .subject
        .file
        .path
        .rsplit('.')
        .next()
        .unwrap_or_default();
    let names_the_file = ["markdown", "md", "suggestion", extension].contains(&opening.tag);
    let first_inside = written(inside).next().and_then(Fence::of);
    if inside.is_empty() {
        return Some(false);
    }
    if names_the_file && !cites_it || outside.is_empty() && first_inside.is_some() {
        return Some(true);
    }
    if count_fences(&site.cited) > 0
        || written(inside)
            .map(str::trim)
            .eq(written(&site.cited).map(str::trim))
    {
        return Some(false);
    }
    // A code block cannot open inside another.
    if site.above.len() + 1 == site.subject.place.line_start as usize
        && count_fences(&site.above) % 2 == 1
    {
        return Some(true);
    }
    let is_tagged_as_code = !["", "text", "diff"].contains(&opening.tag);
    let keeps_the_text = outside.iter().any(|line| site.cites(line));
    let only_introduces = outside
        .iter()
        .any(|line| line.contains("eplace") || line.starts_with("Change"));
    (keeps_the_text || is_tagged_as_code && !only_introduces).then_some(false)
}

/// Whether the fences are inside a string or a comment of the suggested code, such as an example in
/// a docstring.
fn is_part_of_code(lines: &[&str], outside: &[&str], site: &Site) -> bool {
    let starts_like_cited = written(&site.cited).next().and_then(Fence::of).is_some();
    let is_in_block_scalar = site.kin == Kin::Yaml
        && outside
            .iter()
            .any(|line| line.trim_end().ends_with(['|', '>']));
    // To the mask, the backticks of a fence would themselves open a string.
    let probe: Vec<&str> = lines
        .iter()
        .map(|line| {
            if Fence::of(line).is_some() {
                "@@@"
            } else {
                line
            }
        })
        .collect();
    count_fences(lines) == count_fences(&site.cited) && (starts_like_cited || !outside.is_empty())
        || is_in_block_scalar
        || !site.masked(&probe).contains("@@@")
}

/// Whether a line beside the fence only talks about the code. One that says where to put it changes
/// its meaning.
fn is_remark(line: &str) -> bool {
    let places_it = names_in(line).any(|word| {
        [
            "above", "before", "after", "top", "end", "also", "insert", "append",
        ]
        .contains(&word.to_lowercase().as_str())
    });
    let prose: String = line.split('`').step_by(2).collect();
    let is_code = prose.contains(['=', '{', '}'])
        || prose.trim_end().ends_with([';', ')'])
        || !indent_of(line).is_empty();
    !places_it && !is_code && !prose.starts_with("import ") && !prose.starts_with("from ")
}

/// Unwraps a code span, and a fence that shares its lines with the code.
fn without_backticks<'a>(mut lines: Vec<&'a str>, site: &Site) -> Option<Vec<&'a str>> {
    let first_cited = written(&site.cited).next().unwrap_or_default().trim();
    if site.kin == Kin::Prose || first_cited.starts_with(['`', '"', '\'']) {
        return Some(lines);
    }
    let all: Vec<&str> = written(&lines).collect();
    if all.len() == 1 && !all[0].trim().starts_with('`') || all.is_empty() {
        return Some(lines);
    }
    let is_single = all.len() == 1;
    lines.retain(|line| !is_single || !is_blank(line));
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
    let is_left =
        |line: &&str| line.trim_start().starts_with("```") || line.trim_end().ends_with("```");
    let is_stray = lines.iter().any(is_left) && site.masked(&lines).contains('`');
    (!is_stray).then_some(lines)
}
