//! Detects a suggestion that is not all the code for its lines: one that leaves part out, or is
//! advice instead of code.

use std::sync::LazyLock;

use regex::Regex;

use super::non_blank;
use super::target::Target;
use crate::syntax::{LanguageGroup, indent_of, names_in};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub fn is_incomplete(lines: &[String], target: &Target) -> bool {
    let masked = target.masked(lines);
    let mut previous = "";
    for (line, code) in lines.iter().zip(masked.lines()) {
        if !target.has_cited_line(line)
            && (has_eliding_note(line, code) || has_eliding_dots(code, previous, target))
        {
            return true;
        }
        previous = line;
    }
    is_advice(lines, target) || is_fragment(lines, target)
}

/// Whether `line` has a comment such as `// ... rest unchanged`, `# existing code here` or
/// `<!-- same as before -->`. `code` is the same line, masked.
fn has_eliding_note(line: &str, code: &str) -> bool {
    static NOTE: LazyLock<Regex> = LazyLock::new(|| {
        let opening = r"(?:^|\s)(?://+|#+|/\*+|\{/\*|<!--|--|;+|%|^\s*[(\[<])\s*[(\[]?";
        let subject = concat!(
            r"(?:keep |the )*",
            r"(?:rest|remainder|remaining|existing|original|other|previous|everything else)\b"
        );
        let predicate = concat!(
            r"(?:unchanged|the same|omitted|as before|as is|goes here|",
            r"(?:code|logic|lines|methods|fields)(?: here)?)"
        );
        let phrases = concat!(
            r"(?:unchanged|no changes?|same as (?:before|above)|as before|and so on|",
            r"rest of (?:the )?(?:function|method|file|class|body|block|implementation))"
        );
        let closing = r"[\s.…)\]>]*(?:\*/\}?|-->)?\s*$";
        let dots = r"(?:\.\.\.|…)";
        let sentence = format!("{subject}.{{0,40}}(?:{predicate}|{dots})");
        let note = format!(r"{dots}(?:\s.*)?|{sentence}|{phrases}|.*omitted for brevity");
        pattern(&format!("(?i){opening}(?:{note}){closing}"))
    });
    // The masked line tells a comment from a string that only looks like one.
    NOTE.find(line).is_some_and(|found| {
        !code
            .get(found.range())
            .is_some_and(|masked| masked.trim_start().starts_with('"'))
    })
}

/// Whether the masked line `code` has dots in the place of code that is left out.
fn has_eliding_dots(code: &str, previous: &str, target: &Target) -> bool {
    static IN_BRACKETS: LazyLock<Regex> = LazyLock::new(|| pattern(r"[(\[{,]\s*\.\.\.\s*[)\]},]"));
    let code = code.trim();
    let cites_dots = target
        .cited
        .iter()
        .any(|line| line.contains("...") || line.contains('…'));
    // An ellipsis character in code: `run(a, …)`.
    if code.contains('…') && target.syntax.is_code() {
        return !cites_dots;
    }
    // A line that is only dots: `...` or `...,`.
    if code.trim_end_matches([',', ';']) == "..." {
        // In Python that is also the body of a stub, which has no code to leave out.
        let is_stub = target.subject.file.path.ends_with(".pyi")
            || (target.cited.len() == 1 && previous.contains("def "));
        return !(target.syntax == LanguageGroup::Python
            && (is_stub || target.has_cited_line("pass")));
    }
    // Dots before a remark: `... rest of the loop`.
    if code.starts_with("... ") || code.starts_with('…') {
        return !cites_dots;
    }
    if cites_dots {
        return false;
    }
    // Dots inside brackets: `run(a, ...)` or `{ ... }`.
    let Some(found) = IN_BRACKETS.find(code) else {
        return false;
    };
    // Many languages have a use for `...` among arguments or parameters, and none has for a block
    // of it.
    let callee = match code[..found.start() + 1].rsplit_once('(') {
        Some((before, _)) => names_in(before).next_back(),
        None => None,
    };
    let drops_arguments = callee.is_some_and(|name| {
        target
            .cited
            .iter()
            .any(|line| line.contains(&format!("{name}(")))
    });
    match target.syntax {
        LanguageGroup::Prose => false,
        LanguageGroup::Python => {
            drops_arguments && !found.as_str().ends_with(']') && callee != Some("Field")
        }
        LanguageGroup::C | LanguageGroup::Ruby | LanguageGroup::Other(_) => {
            found.as_str().starts_with('{')
        }
        _ => true,
    }
}

/// Whether the suggestion is a sentence, such as "Bind the parameter instead.", in the place of
/// code.
fn is_advice(lines: &[String], target: &Target) -> bool {
    let is_in_text = target.nearby().into_iter().any(is_sentence)
        || target.above.iter().any(|line| line.ends_with('|'));
    let is_code = target
        .cited
        .iter()
        .any(|line| line.contains(['=', '(', ':', ';', '$']));
    target.syntax != LanguageGroup::Prose
        && is_code
        && !is_in_text
        && non_blank(lines).next().is_some_and(is_sentence)
}

/// Whether a line reads as prose: it is capitalised, has at least four words, and has no code
/// punctuation outside backticks.
fn is_sentence(line: &str) -> bool {
    let prose: String = line.trim().split('`').step_by(2).collect();
    prose.starts_with(char::is_uppercase)
        && prose
            .chars()
            .nth(1)
            .is_some_and(|c| c.is_lowercase() || c == ' ')
        && prose.split(' ').count() >= 4
        && !prose.contains(['=', '{', ';', '"', '<'])
        && !prose.contains(": ")
        && !prose.ends_with([',', '(', ')'])
}

/// Whether the suggestion replaces only the quoted part of a line, so that applying it would lose
/// the start. For example, `parse(b)` for the line `total = parse(a)`.
fn is_fragment(lines: &[String], target: &Target) -> bool {
    let ([cited], [line]) = (&target.cited[..], lines) else {
        return false;
    };
    let quote = target.subject.quote.trim();
    let Some((before, _)) = cited.split_once(quote) else {
        return false;
    };
    let is_indented_alike = !indent_of(cited).is_empty() && indent_of(line) == indent_of(cited);
    let Some(first_word) = names_in(before).next() else {
        return false;
    };
    !is_indented_alike && !names_in(line).any(|word| word == first_word)
}
