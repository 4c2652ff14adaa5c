//! Gives a suggestion back the indentation of the lines that it replaces.
//!
//! Models lose it from every line, or from the first alone, and write spaces for tabs. In Python,
//! YAML and Makefiles that changes what the code means, so a suggestion is only moved where one
//! position fits.

use std::sync::LazyLock;

use regex::Regex;

use super::site::Site;
use super::{is_blank, written};
use crate::syntax::{Kin, STRING_FILLER, indent_of, names_in, open_brackets};

/// `replaced` are the lines of the file that `lines` stand for. None where two positions are
/// possible.
pub fn restore(lines: &[String], replaced: &[&str], site: &Site) -> Option<Vec<String>> {
    let old: Vec<&str> = written(replaced).collect();
    let Some(due) = old.first().map(|line| indent_of(line)) else {
        return Some(lines.to_vec());
    };
    if written(lines)
        .map(str::trim)
        .eq(old.iter().map(|line| line.trim()))
    {
        // The indentation is all that changes, so it is the point. But no recipe is mended by
        // losing its tab.
        let loses_tab = written(lines)
            .zip(&old)
            .any(|(new, old)| old.starts_with('\t') && new.starts_with(' '));
        return (site.kin != Kin::Make || !loses_tab).then(|| lines.to_vec());
    }
    let lines = in_the_files_style(lines, due, site)?;
    let new: Vec<&str> = written(&lines).collect();
    let own = indent_of(new[0]);
    let is_flat = new.iter().all(|line| indent_of(line).is_empty());
    if is_flat && new.len() > 1 && old.iter().any(|line| indent_of(line) != due) {
        return line_by_line(&lines, &old, site);
    }
    if own == due {
        return Some(lines);
    }
    if !own.is_empty() {
        return from_another_depth(&lines, &old, site);
    }
    if is_about_indentation(site) {
        return None;
    }
    if new.len() > 1 && has_only_first_lost(&new, &old, site)? {
        let mut lines = lines.clone();
        lines
            .iter_mut()
            .find(|line| !is_blank(line))?
            .insert_str(0, due);
        return Some(lines);
    }
    moved(&lines, "", due, site)
}

fn depth(line: &str) -> usize {
    indent_of(line).len()
}

/// Whether moving a line can change its meaning. That is assumed of any language that is not known
/// to have braces.
fn has_meaning(site: &Site) -> bool {
    match site.kin {
        Kin::Rust | Kin::Javascript | Kin::Go | Kin::C | Kin::Ruby | Kin::Shell | Kin::Data => {
            false
        }
        Kin::Jvm | Kin::Other(_) => !site
            .nearby()
            .iter()
            .any(|line| line.trim_end().ends_with([';', '{', '}'])),
        Kin::Python | Kin::Make | Kin::Yaml | Kin::Prose => true,
    }
}

fn is_about_indentation(site: &Site) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let place = r"(?:in|inside|outside|within|of) the (?:\S+ )?(?:loop|block|branch)";
        Regex::new(&format!(
            r"(?i)\b(?:\w*(?:in|de)dent(?:ed|ation)?\b|nested under|(?:top|module).level|{place})"
        ))
        .expect("the pattern is valid")
    });
    has_meaning(site) && WORDS.is_match(site.subject.claim)
}

/// Turns spaces into tabs or tabs into spaces, if the lines nearby have only the other.
fn in_the_files_style(lines: &[String], due: &str, site: &Site) -> Option<Vec<String>> {
    let nearby = site.nearby();
    let file_has = |sign: char| {
        nearby
            .iter()
            .any(|line| line.starts_with(sign) && !is_comment_star(line))
    };
    let is_recipe =
        site.kin == Kin::Make && (due.starts_with('\t') || file_has('\t') && !file_has(' '));
    let (wrong, right) = match (file_has('\t'), file_has(' ')) {
        _ if is_recipe => (' ', "\t".to_owned()),
        (true, false) => (' ', "\t".to_owned()),
        (false, true) if site.kin != Kin::Make => ('\t', " ".repeat(step(&nearby)?)),
        _ => return Some(lines.to_vec()),
    };
    let is_wrong = |line: &&str| line.starts_with(wrong) && !is_comment_star(line);
    let wrong_lines: Vec<&str> = written(lines).filter(is_wrong).collect();
    if wrong_lines.is_empty() {
        return Some(lines.to_vec());
    }
    let first = written(lines).next()?;
    let width = match wrong {
        '\t' => 1,
        _ if is_wrong(&first) && !due.is_empty() && depth(first).is_multiple_of(due.len()) => {
            depth(first) / due.len()
        }
        _ => step(&wrong_lines)?,
    };
    // With one level of each, their widths need not be guessed.
    let right = if wrong == '\t'
        && is_wrong(&first)
        && !due.is_empty()
        && due.len().is_multiple_of(depth(first))
    {
        " ".repeat(due.len() / depth(first))
    } else {
        right
    };
    let mut converted = Vec::new();
    for (line, is_text) in lines.iter().zip(inside_strings(lines, site)) {
        if is_text || is_blank(line) || !is_wrong(&line.as_str()) {
            converted.push(line.clone());
        } else if depth(line).is_multiple_of(width) || !has_meaning(site) {
            converted.push(
                right.repeat(depth(line) / width)
                    + &" ".repeat(depth(line) % width)
                    + line.trim_start(),
            );
        } else {
            return None;
        }
    }
    Some(converted)
}

/// A line of a block comment is set off by one space in any style.
fn is_comment_star(line: &str) -> bool {
    line.starts_with(" *")
}

/// The width of one level of indentation in these lines.
fn step(lines: &[&str]) -> Option<usize> {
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
fn inside_strings(lines: &[String], site: &Site) -> Vec<bool> {
    // A sign at the start of each line is masked only where a string is open.
    let marked: Vec<String> = lines.iter().map(|line| format!("@ {line}")).collect();
    site.masked(&marked)
        .lines()
        .map(|line| site.kin.is_code() && line.starts_with(STRING_FILLER))
        .collect()
}

fn moved(lines: &[String], from: &str, to: &str, site: &Site) -> Option<Vec<String>> {
    let is_docstring = lines
        .iter()
        .any(|line| line.trim_start().starts_with("\"\"\""));
    if !is_docstring && inside_strings(lines, site).contains(&true) {
        return None;
    }
    let move_line = |line: &String| match (
        line.strip_prefix(from),
        to.strip_prefix(from),
        from.strip_prefix(to),
    ) {
        _ if is_blank(line) => Some(String::new()),
        (Some(rest), ..) => Some(format!("{to}{rest}")),
        (None, Some(more), _) => Some(format!("{more}{line}")),
        (None, None, less) => line.strip_prefix(less?).map(str::to_owned),
    };
    lines.iter().map(move_line).collect()
}

/// For lines that have all lost all their indentation, where the old ones had several depths.
fn line_by_line(lines: &[String], old: &[&str], site: &Site) -> Option<Vec<String>> {
    let new: Vec<&str> = written(lines).collect();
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
    if depth(old[0]) == 0 && !new.iter().any(|line| opens_block(line, "", site))
        || !has_meaning(site)
    {
        return moved(lines, "", indent_of(old[0]), site);
    }
    None
}

/// For lines that are indented, but not as the first of the old ones.
fn from_another_depth(lines: &[String], old: &[&str], site: &Site) -> Option<Vec<String>> {
    let new: Vec<&str> = written(lines).collect();
    let has_a_line_in_place = new.iter().any(|line| old.contains(line));
    let starts_alike = names_in(new[0]).next() == names_in(old[0]).next();
    let closes_first = new[0].trim_start().starts_with(['}', ')', ']']);
    let mixes_styles = new[0].starts_with('\t') != old[0].starts_with('\t') && depth(old[0]) > 0;
    if has_a_line_in_place || is_about_indentation(site) || mixes_styles {
        return Some(lines.to_vec());
    }
    if !has_meaning(site) {
        let is_slip = starts_alike && !closes_first;
        return if is_slip {
            moved(lines, indent_of(new[0]), indent_of(old[0]), site)
        } else {
            Some(lines.to_vec())
        };
    }
    // A depth that the file has a use for may be meant. A space too many or too few cannot be.
    let is_off_by_one = (depth(new[0]).abs_diff(depth(old[0])) == 1 || depth(new[0]) == 1)
        && new[0].starts_with(' ');
    if is_off_by_one {
        moved(lines, indent_of(new[0]), indent_of(old[0]), site)
    } else {
        None
    }
}

/// Whether the later lines are in place already. None if that cannot be told.
fn has_only_first_lost(new: &[&str], old: &[&str], site: &Site) -> Option<bool> {
    let due = depth(old[0]);
    let shallowest = old.iter().map(|line| depth(line)).min()?;
    if new[1..].iter().any(|line| depth(line) < shallowest) {
        return Some(false);
    }
    let second = depth(new[1]);
    let opens = opens_block(new[0], new[1], site);
    if let Some(old_second) = old.get(1)
        && opens == opens_block(old[0], old_second, site)
    {
        if second == depth(old_second) {
            return Some(true);
        } else if second + due == depth(old_second) {
            return Some(false);
        }
    }
    if !opens {
        return if second == due || !has_meaning(site) {
            Some(second <= due)
        } else {
            None
        };
    }
    if second <= due {
        return Some(false);
    }
    // The body is either one step in from the margin, or one step in from where the first line
    // belongs.
    let step = step(&site.nearby())?;
    if second - due == step || !has_meaning(site) {
        Some(true)
    } else if second == step {
        Some(false)
    } else {
        None
    }
}

/// Whether `next` belongs further in than `line`.
fn opens_block(line: &str, next: &str, site: &Site) -> bool {
    let masked = site.masked(&[line]);
    let code = masked.trim();
    let starts_entry =
        site.kin == Kin::Yaml && code.starts_with("- ") && !next.trim_start().starts_with("- ");
    let has_keyword = matches!(site.kin, Kin::Ruby | Kin::Shell | Kin::Other(_))
        && names_in(code)
            .next()
            .is_some_and(|word| ["if", "unless", "while", "for", "def"].contains(&word));
    starts_entry
        || has_keyword
        || open_brackets(code) > 0
        || code.ends_with([':', '{', '\\', '|', '='])
        || code.ends_with(" do")
        || site.kin == Kin::Make && !line.starts_with('\t') && code.contains(": ")
}
