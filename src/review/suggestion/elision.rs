//! Tells a suggestion that is not all the code for its lines: one that leaves part out, or is
//! advice and no code.

use std::sync::LazyLock;

use regex::Regex;

use super::site::Site;
use super::written;
use crate::syntax::{Kin, indent_of, names_in};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub fn is_incomplete(lines: &[String], site: &Site) -> bool {
    let masked = site.masked(lines);
    let mut previous = "";
    for (line, code) in lines.iter().zip(masked.lines()) {
        if !site.cites(line)
            && (has_eliding_note(line, code) || has_eliding_dots(code, previous, site))
        {
            return true;
        }
        previous = line;
    }
    is_advice(lines, site) || is_fragment(lines, site)
}

/// Such as `// ... rest unchanged`, `# existing code here` or `<!-- same as before -->`.
fn has_eliding_note(line: &str, code: &str) -> bool {
    static NOTE: LazyLock<Regex> = LazyLock::new(|| {
        let opening = r"(?:^|\s)(?://+|#+|/\*+|\{/\*|<!--|--|;+|%|^\s*[(\[<])\s*[(\[]?";
        let subject = r"(?:keep |the )*(?:rest|remainder|remaining|existing|original|other|previous|everything else)\b";
        let verdict = r"(?:unchanged|the same|omitted|as before|as is|goes here|(?:code|logic|lines|methods|fields)(?: here)?)";
        let phrases = r"(?:unchanged|no changes?|same as (?:before|above)|as before|and so on|rest of (?:the )?(?:function|method|file|class|body|block|implementation))";
        let closing = r"[\s.…)\]>]*(?:\*/\}?|-->)?\s*$";
        let dots = r"(?:\.\.\.|…)";
        pattern(&format!(
            r"(?i){opening}(?:{dots}(?:\s.*)?|{subject}.{{0,40}}(?:{verdict}|{dots})|{phrases}|.*omitted for brevity){closing}"
        ))
    });
    // The masked line tells a comment from a string that only looks like one.
    NOTE.find(line).is_some_and(|found| {
        !code
            .get(found.range())
            .is_some_and(|own| own.trim_start().starts_with('"'))
    })
}

fn has_eliding_dots(code: &str, previous: &str, site: &Site) -> bool {
    static IN_BRACKETS: LazyLock<Regex> = LazyLock::new(|| pattern(r"[(\[{,]\s*\.\.\.\s*[)\]},]"));
    let code = code.trim();
    let cites_dots = site
        .cited
        .iter()
        .any(|line| line.contains("...") || line.contains('…'));
    if code.contains('…') && site.kin.is_code() {
        return !cites_dots;
    }
    if code.trim_end_matches([',', ';']) == "..." {
        // In Python that is also the body of a stub, which has no code to leave out.
        let is_stub = site.subject.file.path.ends_with(".pyi")
            || site.cited.len() == 1 && previous.contains("def ");
        return !(site.kin == Kin::Python && (is_stub || site.cites("pass")));
    }
    if code.starts_with("... ") || code.starts_with('…') {
        return !cites_dots;
    }
    let Some(found) = IN_BRACKETS.find(code) else {
        return false;
    };
    // Many languages have a use for `...` among arguments or parameters, and none has for a block
    // of it.
    let callee = names_in(
        code[..found.start() + 1]
            .rsplit_once('(')
            .map_or("", |(before, _)| before),
    )
    .next_back();
    let drops_arguments = callee.is_some_and(|name| {
        site.cited
            .iter()
            .any(|line| line.contains(&format!("{name}(")))
    });
    match site.kin {
        _ if cites_dots => false,
        Kin::Prose => false,
        Kin::Python => drops_arguments && !found.as_str().ends_with(']') && callee != Some("Field"),
        Kin::C | Kin::Ruby | Kin::Other(_) => found.as_str().starts_with('{'),
        _ => true,
    }
}

/// A sentence such as "Bind the parameter instead." in the place of code.
fn is_advice(lines: &[String], site: &Site) -> bool {
    let is_sentence = |line: &str| {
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
    };
    let is_in_text = site.nearby().into_iter().any(is_sentence)
        || site.above.iter().any(|line| line.ends_with('|'));
    let is_code = site
        .cited
        .iter()
        .any(|line| line.contains(['=', '(', ':', ';', '$']));
    site.kin != Kin::Prose
        && is_code
        && !is_in_text
        && written(lines).next().is_some_and(is_sentence)
}

/// Whether it replaces only the quoted part of a line, and would cost the line its start.
fn is_fragment(lines: &[String], site: &Site) -> bool {
    let ([cited], [line]) = (&site.cited[..], lines) else {
        return false;
    };
    let quote = site.subject.quote.trim();
    let Some((before, _)) = cited.split_once(quote) else {
        return false;
    };
    let is_indented_alike = !indent_of(cited).is_empty() && indent_of(line) == indent_of(cited);
    let Some(first_word) = names_in(before).next() else {
        return false;
    };
    !is_indented_alike && !names_in(line).any(|word| word == first_word)
}
