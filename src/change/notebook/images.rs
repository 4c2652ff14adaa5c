//! Takes embedded images out of a line of text. Base64 costs many tokens, and no model can see
//! anything in it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::IMAGE_LEFT_OUT;

/// An image, a sound or a film in a data URI, or as the value of its media type in JSON. A data URI
/// of any other type, such as a page of HTML, is not matched.
static IMAGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?x-u)
        ( data:(?:image|audio|video)/[\w.+-]+ (?:;[\w=-]+)* ;base64,
        | "(?:image/[\w.+-]+|application/pdf|png|jpeg)" \s*:\s* \[? \s* " )
        ( [A-Za-z0-9+/]{32} (?:[A-Za-z0-9+/=]|\\[n/])* )"#,
    )
    .expect("the pattern is valid")
});

pub fn without_images(text: &str) -> Cow<'_, str> {
    IMAGE.replace_all(text, format!("${{1}}{IMAGE_LEFT_OUT}"))
}

/// The base64 of each image in `text`.
pub fn images_in(text: &str) -> impl Iterator<Item = &str> {
    let found = IMAGE.captures_iter(text);
    found.filter_map(|captures| Some(captures.get(2)?.as_str()))
}
