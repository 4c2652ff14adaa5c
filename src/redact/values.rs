//! Judges whether a value could be a secret, or is a name, a sample, a sentence or a pointer to
//! one.

use super::lists::LISTS;
use super::names::Name;
use super::randomness::bits;

/// In bytes. A longer value is judged by its beginning.
pub const MAX_JUDGED: usize = 256;
/// The evidence of randomness that is enough where a value is plainly given to a secret's name,
/// where it is near such a name, and against every sign of a sample.
const FEW_BITS: f32 = 3.0;
const SOME_BITS: f32 = 7.0;
const MANY_BITS: f32 = 20.0;
/// These are part of names such as `Uint8Array`, `sha256` and `x509`.
const TECHNICAL_NUMBERS: [&str; 14] = [
    "8", "16", "32", "64", "128", "192", "224", "256", "384", "509", "512", "2048", "4096", "25519",
];

/// What a value must at least be, to count as a secret. The more its context says, the less is
/// needed.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Needs {
    /// `sunflower`
    Word,
    /// `prod-4711`
    Number,
    /// `Tr0ub4dor&3`
    Password,
    /// What only a generator makes.
    Randomness,
}

pub fn is_secret(value: &str, needs: Needs) -> bool {
    let value = head(value);
    if value.len() < 6 || is_stand_in(value) || value.contains("://") || value.starts_with("--") {
        return false;
    }
    if LISTS.values.public_prefixes.has_prefix_of(value) || LISTS.values.algorithms.has(value) {
        return false;
    }
    if value.contains(char::is_whitespace) {
        return needs == Needs::Word && is_passphrase(value);
    }
    if is_location(value) && bits(value) < MANY_BITS {
        return false;
    }
    match needs {
        Needs::Randomness => {
            let is_random = is_hexadecimal(value) || bits(value) >= SOME_BITS;
            value.len() >= 16 && is_random || value.len() >= 12 && has_password_symbol(value)
        }
        _ if is_generated(value) || is_typical_password(value) => {
            needs == Needs::Word || value.len() >= 8
        }
        Needs::Password => false,
        _ if value.len() >= 10 && bits(value) >= FEW_BITS && !is_name_of_words(value) => true,
        // A limit on tokens is no token.
        Needs::Number if !value.contains(char::is_alphabetic) => {
            numbers(value).any(|number| number.len() >= 12)
        }
        Needs::Number => {
            value.len() >= 8 && has_odd_number(value) && !numbers(value).all(is_counted)
        }
        Needs::Word => {
            has_odd_number(value) || is_plain_password(value) || is_mixed_with_symbols(value)
        }
    }
}

/// Whether it has the mix of letters, digits and capitals or symbols that a rule for passwords asks
/// for.
pub fn meets_password_rules(value: &str) -> bool {
    (value.contains(char::is_uppercase) || value.ends_with(['!', '#', '*']))
        && value.contains(char::is_lowercase)
        && has_odd_number(value)
        && !value.contains(['(', '/', '=', '.', ':'])
        && is_secret(value, Needs::Password)
}

/// Whether a secret is worth a finding, and worth hiding wherever else it turns up.
pub fn is_plausible(value: &str) -> bool {
    let value = head(value);
    let is_numbered_word = value.len() >= 12 && has_odd_number(value) && !is_name_of_words(value);
    let is_likely = is_generated(value) || is_typical_password(value) || is_numbered_word;
    value.len() >= 8 && is_likely && !has_sample_sign(value)
}

/// Whether what follows a vendor's prefix is more than words, as it is not in
/// `hf_hub_download_with_retries`.
pub fn could_be_token(rest: &str) -> bool {
    let rest = head(rest);
    is_generated(rest)
        || rest
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(|piece| piece.len() >= 20 && has_odd_number(piece))
}

/// Whether it stands for a secret, as a variable, a template or a sample does.
pub fn is_stand_in(value: &str) -> bool {
    let value = head(value);
    if LISTS.values.references.has_prefix_of(value)
        && value.contains(['}', ')', ']', '>', ':', '/', ' '])
    {
        return true;
    }
    (is_template(value) || has_sample_sign(value) || is_made_of_sample_words(value))
        && bits(value) < MANY_BITS
}

pub fn has_sample_sign(value: &str) -> bool {
    // A long key spells a short word now and then by chance.
    if value.len() >= 120 {
        return false;
    }
    let value = value.to_ascii_lowercase();
    LISTS
        .values
        .sample_signs
        .iter()
        .chain(["000000", "123456"])
        .any(|sign| value.contains(sign))
}

fn head(value: &str) -> &str {
    &value[..value.floor_char_boundary(MAX_JUDGED)]
}

fn is_template(value: &str) -> bool {
    const BRACKETS: [(&str, &str); 7] = [
        ("{", "}"),
        ("<", ">"),
        ("%(", ")"),
        ("$(", ")"),
        ("\\(", ")"),
        ("__", "__"),
        ("[", "]"),
    ];
    let is_name = |text: &str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.: ()[]'\"".contains(c))
    };
    let has_slot = BRACKETS.iter().any(|(open, close)| {
        value
            .split_once(open)
            .and_then(|(_, rest)| rest.split_once(close))
            .is_some_and(|(inside, _)| is_name(inside) && !has_odd_number(inside))
    });
    let is_variable = value.starts_with(['$', '%', '@', ':'])
        && is_name(value.trim_matches(['$', '%', '@']))
        && !has_odd_number(value)
        && bits(value) < SOME_BITS;
    has_slot || is_variable || value.starts_with("${") || value.contains("%s")
}

fn is_made_of_sample_words(value: &str) -> bool {
    value
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-. :".contains(c))
        && numbers(value).all(|number| is_counted(number) || number == "42")
        && Name::new(value)
            .words()
            .all(|word| word.is_empty() || LISTS.values.sample_words.has(word))
}

/// As `7` and `456` are.
fn is_counted(number: &str) -> bool {
    "01234567890".contains(number)
}

/// A path, a file, a version, a host or an e-mail address.
fn is_location(value: &str) -> bool {
    let without_port = value
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .strip_suffix(':')
        .unwrap_or(value);
    let has_extension = without_port.rsplit_once('.').is_some_and(|(_, extension)| {
        (2..=8).contains(&extension.len())
            && extension.bytes().all(|byte| byte.is_ascii_lowercase())
    });
    let is_path = ["/", "./", "../", "~/"]
        .iter()
        .any(|start| value.starts_with(start))
        || [":\\", ".com/", ".org/", ".io/"]
            .iter()
            .any(|sign| value.contains(sign));
    let is_version = value
        .trim_start_matches(['v', '^', '~'])
        .split_once('.')
        .is_some_and(|(major, rest)| {
            major.parse::<u8>().is_ok() && rest.starts_with(|c: char| c.is_ascii_digit())
        });
    is_version
        || (has_extension || is_path)
            && !value.contains(['!', '#', '^', '&'])
            && !value.ends_with('=')
}

pub fn is_generated(value: &str) -> bool {
    let is_base64 = value.len() >= 12
        && value.len().is_multiple_of(4)
        && value.ends_with('=')
        && bits(value) > 0.0;
    bits(value) >= SOME_BITS
        || is_base64
        || is_hexadecimal(value)
        || value
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(is_hexadecimal)
}

/// Also a UUID.
pub fn is_hexadecimal(text: &str) -> bool {
    let digits = text.strip_prefix("0x").unwrap_or(text);
    digits.len() >= 12
        && digits
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        && digits.bytes().any(|byte| byte.is_ascii_alphabetic())
        && numbers(digits).count() >= 2
}

/// What people choose when they must use digits, capitals or symbols.
fn is_typical_password(value: &str) -> bool {
    let is_mixed_case = value.contains(char::is_uppercase) && value.contains(char::is_lowercase);
    let has_digit_for_letter = value.as_bytes().windows(3).any(|three| {
        three[0].is_ascii_alphabetic()
            && b"0134".contains(&three[1])
            && three[2].is_ascii_lowercase()
    });
    has_password_symbol(value) || has_odd_number(value) && (is_mixed_case || has_digit_for_letter)
}

fn has_password_symbol(value: &str) -> bool {
    value.contains(['!', '@', '#', '$', '%', '^', '&', '*', '?', '~'])
        && value.contains(char::is_alphabetic)
        && value.contains(|c: char| c.is_ascii_digit())
        && !value.contains(['\\', '|', '[', '"'])
}

/// Such as `kw_jwt_cfg`. Abbreviations look a little random.
fn is_name_of_words(value: &str) -> bool {
    value.contains(['_', '-', '.', '/', ':']) && !value.contains(|c: char| "!@#$%^&*~".contains(c))
}

fn is_mixed_with_symbols(value: &str) -> bool {
    value.contains(['!', '@', '#', '$', '%', '^', '&', '*', '~', '+'])
        && value.contains(char::is_lowercase)
        && value.chars().skip(1).any(char::is_uppercase)
        && !value.contains(['\\', '|', '['])
}

fn numbers(value: &str) -> impl Iterator<Item = &str> {
    value
        .split(|c: char| !c.is_ascii_digit())
        .filter(|number| !number.is_empty())
}

/// Whether it has a number that a name in code would not have.
pub fn has_odd_number(value: &str) -> bool {
    let has_digit_in_word = value.as_bytes().windows(3).any(|three| {
        three[0].is_ascii_alphabetic()
            && b"013457".contains(&three[1])
            && three[2].is_ascii_lowercase()
    });
    has_digit_in_word
        || numbers(value).any(|number| number.len() > 1 && !TECHNICAL_NUMBERS.contains(&number))
}

/// Words alone, which are not the name of a field, a constant or a label.
fn is_plain_password(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_about_secrets = ["pass", "pwd", "secret", "token", "key", "cred", "auth"]
        .iter()
        .any(|it| lower.contains(it));
    let is_constant = !value.contains(char::is_lowercase);
    let is_label =
        value.starts_with(char::is_uppercase) && value.chars().skip(1).all(char::is_lowercase);
    let is_code = value.contains([
        '(', ')', '[', ']', '{', '}', '<', '>', '\\', '|', '=', ',', ';', ':', '/', '.', '+',
    ]);
    let is_long_enough = value.len() >= 7 || value.contains(|c: char| c.is_ascii_digit());
    value.is_ascii() && is_long_enough && !is_about_secrets && !is_constant && !is_label && !is_code
}

fn is_passphrase(value: &str) -> bool {
    let is_word = |word: &str| {
        word.len() > 1
            && word
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
            && !LISTS.values.stop_words.has(word)
            && !word.contains("pass")
    };
    value.split(' ').count() >= 3 && value.split(' ').all(is_word)
}
