//! Decides whether a value could be a secret, or is a name, a sample, a sentence or a reference to
//! a secret.

use super::lists::LISTS;
use super::names::Name;
use super::randomness::randomness_bits;

/// Only this many bytes at the start of a value are examined.
pub const MAX_EXAMINED_LENGTH: usize = 256;

/// The randomness that is enough where a value is plainly given to a secret's name.
const FEW_BITS: f32 = 3.0;
/// The randomness that is enough where a value is near such a name.
const SOME_BITS: f32 = 7.0;
/// The randomness that outweighs every sign of a sample.
const MANY_BITS: f32 = 20.0;
/// These are part of names such as `Uint8Array`, `sha256` and `x509`.
const TECHNICAL_NUMBERS: [&str; 14] = [
    "8", "16", "32", "64", "128", "192", "224", "256", "384", "509", "512", "2048", "4096", "25519",
];

/// The weakest kind of value that counts as a secret. The stronger the evidence from the context,
/// the lower the threshold.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Threshold {
    /// Even a plain word counts, such as `sunflower`.
    Word,
    /// The value needs an unusual number, such as `prod-4711`.
    Number,
    /// The value must look like a password, such as `Tr0ub4dor&3`.
    Password,
    /// The value must look machine-generated.
    Randomness,
}

/// Whether `value` is a secret, in a context that asks for `threshold`.
pub fn is_secret(value: &str, threshold: Threshold) -> bool {
    let value = examined_prefix(value);
    // Too short, or something like `${TOKEN}`, a URL or a command-line flag.
    if value.len() < 6
        || is_sample_or_reference(value)
        || value.contains("://")
        || value.starts_with("--")
    {
        return false;
    }
    if LISTS.values.public_prefixes.contains_prefix_of(value)
        || LISTS.values.algorithms.contains(value)
    {
        return false;
    }
    // `correct horse battery staple`
    if value.contains(char::is_whitespace) {
        return threshold == Threshold::Word && is_passphrase(value);
    }
    // `certs/server.pem`
    if is_location(value) && randomness_bits(value) < MANY_BITS {
        return false;
    }

    if threshold == Threshold::Randomness {
        let is_random = is_hexadecimal(value) || randomness_bits(value) >= SOME_BITS;
        return (value.len() >= 16 && is_random)
            || (value.len() >= 12 && has_password_symbol(value));
    }
    // `9f86d081884c7d65` or `Tr0ub4dor&3`
    if is_generated(value) || is_typical_password(value) {
        return threshold == Threshold::Word || value.len() >= 8;
    }
    if threshold == Threshold::Password {
        return false;
    }
    // Slightly random, and not an identifier such as `kw_jwt_cfg`.
    if value.len() >= 10 && randomness_bits(value) >= FEW_BITS && !is_name_of_words(value) {
        return true;
    }
    // `prod-4711` or `sunflower`
    if threshold == Threshold::Word {
        return has_unusual_number(value)
            || is_plain_password(value)
            || is_mixed_with_symbols(value);
    }

    // Only `Threshold::Number` is left. A short number is more likely a token limit than a token.
    if !value.contains(char::is_alphabetic) {
        return numbers(value).any(|number| number.len() >= 12);
    }
    value.len() >= 8 && has_unusual_number(value) && !numbers(value).all(is_digit_sequence)
}

/// Whether `value` has the mix of letters, digits and capitals or symbols that password rules
/// require.
pub fn meets_password_rules(value: &str) -> bool {
    (value.contains(char::is_uppercase) || value.ends_with(['!', '#', '*']))
        && value.contains(char::is_lowercase)
        && has_unusual_number(value)
        && !value.contains(['(', '/', '=', '.', ':'])
        && is_secret(value, Threshold::Password)
}

/// Whether a secret is worth a finding, and worth hiding wherever else it turns up.
pub fn is_plausible(value: &str) -> bool {
    let value = examined_prefix(value);
    let is_numbered_word =
        value.len() >= 12 && has_unusual_number(value) && !is_name_of_words(value);
    let is_likely = is_generated(value) || is_typical_password(value) || is_numbered_word;
    value.len() >= 8 && is_likely && !has_sample_marker(value)
}

/// Whether the text after a vendor's prefix looks like a token and not like words. This is false
/// for `hf_hub_download_with_retries`.
pub fn could_be_token(rest: &str) -> bool {
    let rest = examined_prefix(rest);
    is_generated(rest)
        || rest
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(|piece| piece.len() >= 20 && has_unusual_number(piece))
}

/// Whether `value` only stands in for a secret, as a variable, a template or a sample does.
pub fn is_sample_or_reference(value: &str) -> bool {
    let value = examined_prefix(value);
    if LISTS.values.references.contains_prefix_of(value)
        && value.contains(['}', ')', ']', '>', ':', '/', ' '])
    {
        return true;
    }
    (is_template(value) || has_sample_marker(value) || is_made_of_sample_words(value))
        && randomness_bits(value) < MANY_BITS
}

pub fn has_sample_marker(value: &str) -> bool {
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

fn examined_prefix(value: &str) -> &str {
    &value[..value.floor_char_boundary(MAX_EXAMINED_LENGTH)]
}

/// Whether `value` is a variable, or has a slot to be filled in.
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
        text_between(value, open, close)
            .is_some_and(|inside| is_name(inside) && !has_unusual_number(inside))
    });
    let is_variable = value.starts_with(['$', '%', '@', ':'])
        && is_name(value.trim_matches(['$', '%', '@']))
        && !has_unusual_number(value)
        && randomness_bits(value) < SOME_BITS;
    has_slot || is_variable || value.starts_with("${") || value.contains("%s")
}

fn text_between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(open)?;
    let (inside, _) = rest.split_once(close)?;
    Some(inside)
}

fn is_made_of_sample_words(value: &str) -> bool {
    value
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-. :".contains(c))
        && numbers(value).all(|number| is_digit_sequence(number) || number == "42")
        && Name::new(value)
            .words()
            .all(|word| word.is_empty() || LISTS.values.sample_words.contains(word))
}

/// Whether its digits count upward, as those of `7` and `456` do.
fn is_digit_sequence(number: &str) -> bool {
    "01234567890".contains(number)
}

/// Whether `value` is a path, a file, a version, a host or an e-mail address.
fn is_location(value: &str) -> bool {
    let without_digits = value.trim_end_matches(|c: char| c.is_ascii_digit());
    let without_port = without_digits.strip_suffix(':').unwrap_or(value);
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
    let has_secret_symbols = value.contains(['!', '#', '^', '&']) || value.ends_with('=');

    is_version(value) || ((has_extension || is_path) && !has_secret_symbols)
}

fn is_version(value: &str) -> bool {
    let Some((major, rest)) = value.trim_start_matches(['v', '^', '~']).split_once('.') else {
        return false;
    };
    major.parse::<u8>().is_ok() && rest.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether a program seems to have made `value`.
pub fn is_generated(value: &str) -> bool {
    let is_base64 = value.len() >= 12
        && value.len().is_multiple_of(4)
        && value.ends_with('=')
        && randomness_bits(value) > 0.0;
    randomness_bits(value) >= SOME_BITS
        || is_base64
        || is_hexadecimal(value)
        || value
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(is_hexadecimal)
}

/// Whether it is a long hexadecimal number or a UUID.
pub fn is_hexadecimal(text: &str) -> bool {
    let digits = text.strip_prefix("0x").unwrap_or(text);
    digits.len() >= 12
        && digits
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        && digits.bytes().any(|byte| byte.is_ascii_alphabetic())
        && numbers(digits).count() >= 2
}

/// Whether `value` is what people choose when they must use digits, capitals or symbols.
fn is_typical_password(value: &str) -> bool {
    let is_mixed_case = value.contains(char::is_uppercase) && value.contains(char::is_lowercase);
    has_password_symbol(value)
        || (has_unusual_number(value) && (is_mixed_case || has_digit_in_word(value, b"0134")))
}

/// Whether one of `digits` replaces a letter, as in `passw0rd`.
fn has_digit_in_word(value: &str, digits: &[u8]) -> bool {
    value.as_bytes().windows(3).any(|three| {
        three[0].is_ascii_alphabetic()
            && digits.contains(&three[1])
            && three[2].is_ascii_lowercase()
    })
}

fn has_password_symbol(value: &str) -> bool {
    value.contains(['!', '@', '#', '$', '%', '^', '&', '*', '?', '~'])
        && value.contains(char::is_alphabetic)
        && value.contains(|c: char| c.is_ascii_digit())
        && !value.contains(['\\', '|', '[', '"'])
}

/// Whether it is a name such as `kw_jwt_cfg`, whose abbreviations look a little random.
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

/// Whether `value` has a number that would be unusual in an identifier: `prod4711`, but not
/// `sha256`.
pub fn has_unusual_number(value: &str) -> bool {
    has_digit_in_word(value, b"013457")
        || numbers(value).any(|number| number.len() > 1 && !TECHNICAL_NUMBERS.contains(&number))
}

/// Whether `value` is a plain word such as `sunflower`, and not the name of a field, a constant or
/// a label.
fn is_plain_password(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_about_secrets = ["pass", "pwd", "secret", "token", "key", "cred", "auth"]
        .iter()
        .any(|word| lower.contains(word));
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
            && !LISTS.values.stop_words.contains(word)
            && !word.contains("pass")
    };
    value.split(' ').count() >= 3 && value.split(' ').all(is_word)
}
