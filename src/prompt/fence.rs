//! Fences that keep untrusted text apart from instructions.
//!
//! A fence is named after a hash of its text, so the text cannot contain the tag that closes it.

use sha2::{Digest, Sha256};

pub fn fenced(text: &str) -> String {
    fenced_as("data", text)
}

pub fn fenced_as(label: &str, text: &str) -> String {
    let hash = &format!("{:x}", Sha256::digest(text))[..16];
    format!("<{label}-{hash}>\n{text}\n</{label}-{hash}>\n")
}
