//! Gives a suggestion back the indentation of the lines that it replaces.
//!
//! Models lose it from every line, or from the first alone, and write spaces for tabs. In Python,
//! YAML and Makefiles that changes what the code means, so a suggestion is only moved where one
//! position fits.

use std::sync::LazyLock;

use regex::Regex;

use super::target::Target;
use super::{is_blank, non_blank};
use crate::syntax::{LanguageGroup, STRING_FILLER, indent_of, names_in, open_brackets};

/// Indents `lines` to take the place of the `replaced` lines of the file. Returns `None` if two
/// positions are possible.
pub fn restore(lines: &[String], replaced: &[&str], target: &Target) -> Option<Vec<String>> {
    let old: Vec<&str> = non_blank(replaced).collect();
    let Some(wanted) = old.first().map(|line| indent_of(line)) else {
        return Some(lines.to_vec());
    };
    if non_blank(lines)
        .map(str::trim)
        .eq(old.iter().map(|line| line.trim()))
    {
        // Only the indentation changes, so that must be the fix. The exception is a Makefile
        // recipe, which is never fixed by losing its tab.
        let loses_tab = non_blank(lines)
            .zip(&old)
            .any(|(new, old)| old.starts_with('\t') && new.starts_with(' '));
        if target.syntax == LanguageGroup::Make && loses_tab {
            return None;
        }
        return Some(lines.to_vec());
    }
    let lines = match_tabs_or_spaces(lines, wanted, target)?;
    let new: Vec<&str> = non_blank(&lines).collect();
    let first_indent = indent_of(new[0]);
    // Every line lost all its indentation, though the old lines had several depths.
    let is_flat = new.iter().all(|line| indent_of(line).is_empty());
    if is_flat && new.len() > 1 && old.iter().any(|line| indent_of(line) != wanted) {
        return restore_line_by_line(&lines, &old, target);
    }
    if first_indent == wanted {
        return Some(lines);
    }
    // The first line is indented, but to another depth than the line that it replaces.
    if !first_indent.is_empty() {
        return restore_from_other_depth(&lines, &old, target);
    }
    if is_about_indentation(target) {
        return None;
    }
    if new.len() > 1 && has_only_first_line_lost_indent(&new, &old, target)? {
        let mut lines = lines.clone();
        let first = lines.iter_mut().find(|line| !is_blank(line))?;
        first.insert_str(0, wanted);
        return Some(lines);
    }
    // The block as a whole was moved to the left margin.
    reindent(&lines, "", wanted, target)
}

fn depth(line: &str) -> usize {
    indent_of(line).len()
}

/// Whether moving a line can change its meaning. That is assumed of any language that is not known
/// to have braces.
fn is_indentation_significant(target: &Target) -> bool {
    match target.syntax {
        LanguageGroup::Rust
        | LanguageGroup::Javascript
        | LanguageGroup::Go
        | LanguageGroup::C
        | LanguageGroup::Ruby
        | LanguageGroup::Shell
        | LanguageGroup::Data => false,
        LanguageGroup::Jvm | LanguageGroup::Other(_) => !target
            .nearby()
            .iter()
            .any(|line| line.trim_end().ends_with([';', '{', '}'])),
        LanguageGroup::Python
        | LanguageGroup::Make
        | LanguageGroup::Yaml
        | LanguageGroup::Prose => true,
    }
}

/// Whether the finding's claim is about how deep a line is, so that its suggestion may move it.
fn is_about_indentation(target: &Target) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let place = r"(?:in|inside|outside|within|of) the (?:\S+ )?(?:loop|block|branch)";
        Regex::new(&format!(
            r"(?i)\b(?:\w*(?:in|de)dent(?:ed|ation)?\b|nested under|(?:top|module).level|{place})"
        ))
        .expect("the pattern is valid")
    });
    is_indentation_significant(target) && WORDS.is_match(target.subject.claim)
}

/// Turns spaces into tabs or tabs into spaces, if the lines nearby have only the other.
fn match_tabs_or_spaces(lines: &[String], wanted: &str, target: &Target) -> Option<Vec<String>> {
    let nearby = target.nearby();
    let file_uses = |sign: char| {
        nearby
            .iter()
            .any(|line| line.starts_with(sign) && !is_comment_star(line))
    };
    let is_recipe = target.syntax == LanguageGroup::Make
        && (wanted.starts_with('\t') || (file_uses('\t') && !file_uses(' ')));
    let (wrong, mut level) = if is_recipe || (file_uses('\t') && !file_uses(' ')) {
        (' ', "\t".to_owned())
    } else if file_uses(' ') && !file_uses('\t') && target.syntax != LanguageGroup::Make {
        ('\t', " ".repeat(indent_step(&nearby)?))
    } else {
        return Some(lines.to_vec());
    };
    let is_wrong = |line: &&str| line.starts_with(wrong) && !is_comment_star(line);
    let wrong_lines: Vec<&str> = non_blank(lines).filter(is_wrong).collect();
    if wrong_lines.is_empty() {
        return Some(lines.to_vec());
    }
    let first = non_blank(lines).next()?;
    // If the first line shows one depth in both styles, the width of a level need not be guessed.
    let has_both_styles = is_wrong(&first) && !wanted.is_empty();
    let width = if wrong == '\t' {
        if has_both_styles && wanted.len().is_multiple_of(depth(first)) {
            level = " ".repeat(wanted.len() / depth(first));
        }
        1
    } else if has_both_styles && depth(first).is_multiple_of(wanted.len()) {
        depth(first) / wanted.len()
    } else {
        indent_step(&wrong_lines)?
    };

    let mut converted = Vec::new();
    for (line, is_in_string) in lines.iter().zip(inside_strings(lines, target)) {
        if is_in_string || is_blank(line) || !is_wrong(&line.as_str()) {
            converted.push(line.clone());
            continue;
        }
        let spare = depth(line) % width;
        if spare > 0 && is_indentation_significant(target) {
            return None;
        }
        let levels = level.repeat(depth(line) / width);
        converted.push(levels + &" ".repeat(spare) + line.trim_start());
    }
    Some(converted)
}

/// Whether `line` continues a block comment. Such a line starts with one space in any indentation
/// style.
fn is_comment_star(line: &str) -> bool {
    line.starts_with(" *")
}

/// The width of one level of indentation in these lines.
fn indent_step(lines: &[&str]) -> Option<usize> {
    let depths: Vec<usize> = lines
        .iter()
        .map(|line| depth(line))
        .filter(|depth| *depth > 0)
        .collect();
    let steps = depths
        .windows(2)
        .map(|pair| pair[0].abs_diff(pair[1]))
        .filter(|step| *step > 0);
    steps.chain(depths.iter().copied()).min()
}

/// For each line, whether it starts inside a string, where indentation is content.
fn inside_strings(lines: &[String], target: &Target) -> Vec<bool> {
    // Put a marker at the start of each line. It gets masked only if a string is open there.
    let marked: Vec<String> = lines.iter().map(|line| format!("@ {line}")).collect();
    target
        .masked(&marked)
        .lines()
        .map(|line| target.syntax.is_code() && line.starts_with(STRING_FILLER))
        .collect()
}

/// Moves all `lines` by as much as it takes to turn the indentation `from` into `to`.
fn reindent(lines: &[String], from: &str, to: &str, target: &Target) -> Option<Vec<String>> {
    let is_docstring = lines
        .iter()
        .any(|line| line.trim_start().starts_with("\"\"\""));
    if !is_docstring && inside_strings(lines, target).contains(&true) {
        return None;
    }
    let move_line = |line: &String| {
        if is_blank(line) {
            Some(String::new())
        } else if let Some(rest) = line.strip_prefix(from) {
            Some(format!("{to}{rest}"))
        } else if let Some(added) = to.strip_prefix(from) {
            Some(format!("{added}{line}"))
        } else {
            let removed = from.strip_prefix(to)?;
            line.strip_prefix(removed).map(str::to_owned)
        }
    };
    lines.iter().map(move_line).collect()
}

/// Indents lines that have all lost all their indentation, where the old ones had several depths.
fn restore_line_by_line(lines: &[String], old: &[&str], target: &Target) -> Option<Vec<String>> {
    let new: Vec<&str> = non_blank(lines).collect();
    let starts_alike = |(new, old): (&&str, &&str)| names_in(new).next() == names_in(old).next();
    if new.len() == old.len() && new.iter().zip(old).all(starts_alike) {
        return Some(
            new.iter()
                .zip(old)
                .map(|(new, old)| format!("{}{new}", indent_of(old)))
                .collect(),
        );
    }
    // Lines at the top level need no indentation, unless one of them opens a block.
    let is_flat_at_top_level =
        depth(old[0]) == 0 && !new.iter().any(|line| opens_block(line, "", target));
    if is_flat_at_top_level || !is_indentation_significant(target) {
        return reindent(lines, "", indent_of(old[0]), target);
    }
    None
}

/// Moves lines that are indented, but not as the first of the old ones.
fn restore_from_other_depth(
    lines: &[String],
    old: &[&str],
    target: &Target,
) -> Option<Vec<String>> {
    let new: Vec<&str> = non_blank(lines).collect();
    let has_a_line_in_place = new.iter().any(|line| old.contains(line));
    let starts_alike = names_in(new[0]).next() == names_in(old[0]).next();
    let closes_first = new[0].trim_start().starts_with(['}', ')', ']']);
    let mixes_styles = new[0].starts_with('\t') != old[0].starts_with('\t') && depth(old[0]) > 0;
    if has_a_line_in_place || is_about_indentation(target) || mixes_styles {
        return Some(lines.to_vec());
    }
    if !is_indentation_significant(target) {
        let is_mistake = starts_alike && !closes_first;
        return if is_mistake {
            reindent(lines, indent_of(new[0]), indent_of(old[0]), target)
        } else {
            Some(lines.to_vec())
        };
    }
    // A different depth may be intended, but being off by one space is always a mistake.
    let is_off_by_one = (depth(new[0]).abs_diff(depth(old[0])) == 1 || depth(new[0]) == 1)
        && new[0].starts_with(' ');
    if is_off_by_one {
        reindent(lines, indent_of(new[0]), indent_of(old[0]), target)
    } else {
        None
    }
}

/// Whether only the first line lost its indentation, and the later lines are already right. Returns
/// `None` if that is ambiguous.
fn has_only_first_line_lost_indent(new: &[&str], old: &[&str], target: &Target) -> Option<bool> {
    let wanted = depth(old[0]);
    let shallowest = old.iter().map(|line| depth(line)).min()?;
    if new[1..].iter().any(|line| depth(line) < shallowest) {
        return Some(false);
    }
    let second = depth(new[1]);
    let opens = opens_block(new[0], new[1], target);
    if let Some(old_second) = old.get(1)
        && opens == opens_block(old[0], old_second, target)
    {
        if second == depth(old_second) {
            return Some(true);
        } else if second + wanted == depth(old_second) {
            return Some(false);
        }
    }
    if !opens {
        return if second == wanted || !is_indentation_significant(target) {
            Some(second <= wanted)
        } else {
            None
        };
    }
    if second <= wanted {
        return Some(false);
    }
    // The body is either one step in from the margin, or one step in from where the first line
    // belongs.
    let step = indent_step(&target.nearby())?;
    if second - wanted == step || !is_indentation_significant(target) {
        Some(true)
    } else if second == step {
        Some(false)
    } else {
        None
    }
}

/// Whether `next` belongs further in than `line`.
fn opens_block(line: &str, next: &str, target: &Target) -> bool {
    let masked = target.masked(&[line]);
    let code = masked.trim();
    let starts_entry = target.syntax == LanguageGroup::Yaml
        && code.starts_with("- ")
        && !next.trim_start().starts_with("- ");
    let has_keyword = matches!(
        target.syntax,
        LanguageGroup::Ruby | LanguageGroup::Shell | LanguageGroup::Other(_)
    ) && names_in(code)
        .next()
        .is_some_and(|word| ["if", "unless", "while", "for", "def"].contains(&word));
    let is_make_rule =
        target.syntax == LanguageGroup::Make && !line.starts_with('\t') && code.contains(": ");
    starts_entry
        || has_keyword
        || open_brackets(code) > 0
        || code.ends_with([':', '{', '\\', '|', '='])
        || code.ends_with(" do")
        || is_make_rule
}
