//! Reduces a text to the *terms* by which it is compared with others.
//!
//! A term is a word or a part of an identifier, in lower case and without its ending. Snowball's
//! stemmers take the endings off English and Russian words.
//!
//! Chinese and Japanese have no spaces, and a dictionary that finds their words would be megabytes.
//! So they are split by Unicode's rules, and each ideograph and each two neighbouring ones are a
//! term, as in search engines. Most words of both languages are one or two ideographs long.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use frostem::{Algorithm, Stemmer};
use unicode_segmentation::UnicodeSegmentation;

const ENGLISH_STOP_WORDS: &str = "\
    about after all also an and any are as at be because been before being both but by can could \
    do does each for from had has have here how if in into is it its may might more must no not \
    of on one only or other our should so some such than that the their them then there these \
    they this those to was we were what when where which while who will with would you your";
const RUSSIAN_STOP_WORDS: &str = "\
    без будет бы был была были было быть во все всё где да для до его её ее если есть же за здесь \
    из или их как когда которая которое которые который ли между может могут на над не нет ни но \
    об он она они оно от по под после поэтому при со так также там то только уже чем через что \
    чтобы эта эти это этого этой этом этот";
/// Chinese particles, prepositions and auxiliaries, in simplified and traditional script.
const STOP_IDEOGRAPHS: &str = "的了是在会會为為时当當和与與或及被把将將这這那其而就都也但于於";

static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let english = ENGLISH_STOP_WORDS.split(' ');
    english.chain(RUSSIAN_STOP_WORDS.split(' ')).collect()
});

/// A text's terms in alphabetical order, each with how often it occurs.
pub type TermCounts = BTreeMap<String, u32>;

pub fn count_terms(text: &str) -> TermCounts {
    let mut terms = Vec::new();
    for piece in text.split(|c: char| !c.is_alphanumeric() && c != '_') {
        if piece.is_ascii() {
            add_identifier(piece, &mut terms);
        } else {
            add_unspaced(piece, &mut terms);
        }
    }
    let mut counts = TermCounts::new();
    for term in terms {
        *counts.entry(term).or_default() += 1;
    }
    counts
}

/// Adds the terms of text that has no spaces or punctuation, and may be many words.
fn add_unspaced(text: &str, terms: &mut Vec<String>) {
    let mut previous_ideograph = None;
    for word in text.unicode_words() {
        if !word.starts_with(is_ideograph) {
            // Each hiragana is a word by Unicode's rules, and so too short to count. That suits us,
            // since it spells endings and particles. A loan word may lack its final long vowel.
            add_identifier(word.trim_end_matches('ー'), terms);
            previous_ideograph = None;
        } else if STOP_IDEOGRAPHS.contains(word) {
            previous_ideograph = None;
        } else {
            terms.push(word.to_owned());
            if let Some(previous) = previous_ideograph {
                terms.push(format!("{previous}{word}"));
            }
            previous_ideograph = Some(word);
        }
    }
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{3FFFF}')
}

/// Adds a word, and its parts if it has several.
fn add_identifier(identifier: &str, terms: &mut Vec<String>) {
    let mut words = split_identifier(identifier);
    if words.len() > 1 {
        words.push(identifier);
    }
    for word in words.into_iter().map(str::to_lowercase) {
        if word.chars().count() >= 2 && !STOP_WORDS.contains(word.as_str()) {
            terms.push(stem(&word));
        }
    }
}

/// The words of a `camelCase` or `snake_case` name.
pub fn split_identifier(identifier: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for piece in identifier.split('_').filter(|piece| !piece.is_empty()) {
        let mut start = 0;
        let mut is_after_lowercase = false;
        for (offset, c) in piece.char_indices() {
            if c.is_uppercase() && is_after_lowercase {
                words.push(&piece[start..offset]);
                start = offset;
            }
            is_after_lowercase = c.is_lowercase();
        }
        words.push(&piece[start..]);
    }
    words
}

/// Takes the ending off a word, so that "leaks" and "leaking" are one term.
fn stem(word: &str) -> String {
    let is_cyrillic = word.starts_with(|c| matches!(c, '\u{400}'..='\u{4FF}'));
    let language = if is_cyrillic {
        Algorithm::Russian
    } else {
        Algorithm::English
    };
    Stemmer::new(language).stem(word).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str) -> String {
        Vec::from_iter(count_terms(text).into_keys()).join(" ")
    }

    #[test]
    fn identifiers_count_whole_and_in_parts() {
        let text = "The findCoupon call leaks; it is leaking open_files";
        assert_eq!(
            terms(text),
            "call coupon file find findcoupon leak open open_fil"
        );
        assert_eq!(count_terms(text)["leak"], 2);
    }

    #[test]
    fn russian_words_lose_their_endings() {
        assert_eq!(
            terms("Скидка больше суммы"),
            terms("скидки больше, чем сумма")
        );
    }

    #[test]
    fn ideographs_count_alone_and_in_pairs_and_a_name_among_them_stays_whole() {
        assert_eq!(terms("total的折扣"), "total 扣 折 折扣");
    }

    #[test]
    fn japanese_loses_its_particles_and_keeps_its_loan_words() {
        assert_eq!(terms("ユーザーが負になる"), "ユーザ 負");
    }
}
