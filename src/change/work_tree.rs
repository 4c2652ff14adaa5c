//! What every write to the work tree needs: that the change is checked out there, and that a file
//! can be written back with the bytes that it had.

use std::path::PathBuf;

use super::logging::OkOrLog;
use super::text::encodings::Encodings;
use super::text::reader::DeclaredEncoding;
use crate::encoding::{self, Encoding};
use crate::git::Repo;
use crate::model::{Change, ChangeInfo, Head, UserError};

/// The root of the change's work tree, if the change is checked out there.
pub fn work_tree_of(info: &ChangeInfo) -> Result<PathBuf, UserError> {
    let repo = info
        .root
        .as_deref()
        .and_then(|root| Repo::discover(root).ok_or_log("open the repository"));
    let is_checked_out = |repo: &Repo| match &info.head {
        Head::Patch => false,
        Head::Commit(id) => repo.merge_base("HEAD", std::slice::from_ref(id)).as_ref() == Some(id),
        Head::Index | Head::WorkTree => {
            repo.branches().current.as_deref() == info.series.strip_prefix("branch ")
        }
    };
    let root = repo.filter(is_checked_out).and_then(|repo| {
        repo.work_tree?
            .canonicalize()
            .ok_or_log("find the work tree")
    });
    root.ok_or_else(|| {
        UserError::new(
            "this change is not checked out",
            "check out its branch, and open it from there",
        )
    })
}

/// The encoding in which the file at `path` was reviewed, unless that was UTF-8.
pub fn reviewed_encoding(change: &Change, path: &str) -> Option<&'static Encoding> {
    let file = change.files.iter().rfind(|file| file.path == path)?;
    Some(Encodings::of(file)?.new)
}

/// The text of a file, with what it takes to get the same bytes back.
pub struct EditableText {
    pub text: String,
    pub encoding: &'static Encoding,
    /// That of UTF-16. The one of UTF-8 is part of `text`.
    byte_order_mark: Vec<u8>,
}

impl EditableText {
    /// Refuses a file that could not be written back with the same bytes.
    pub fn decode(
        path: &str,
        bytes: &[u8],
        declared: DeclaredEncoding,
        reviewed: Option<&'static Encoding>,
    ) -> Result<Self, UserError> {
        let refusal =
            |problem: &str| UserError::new(format!("{path} {problem}"), "edit it by hand");
        let decoded = match (declared, reviewed) {
            (DeclaredEncoding::Unknown, _) => {
                return Err(refusal("has a working-tree-encoding that is not supported"));
            }
            (DeclaredEncoding::Known(declared), _) => encoding::decode_as(bytes, declared),
            (DeclaredEncoding::Nothing, Some(reviewed))
                if bytes.is_ascii() && reviewed.is_ascii_compatible() =>
            {
                encoding::decode_as(bytes, reviewed)
            }
            (DeclaredEncoding::Nothing, reviewed) => encoding::decode(bytes, reviewed),
        };
        let bom_length = if encoding::has_utf16_bom(bytes) { 2 } else { 0 };
        let (byte_order_mark, rest) = bytes.split_at(bom_length);
        if !decoded.is_exact
            || encoding::encode(&decoded.text, decoded.encoding).as_deref() != Some(rest)
        {
            return Err(refusal(&format!(
                "has bytes that would change if it were saved as {}",
                decoded.encoding.name()
            )));
        }
        Ok(Self {
            text: decoded.text,
            encoding: decoded.encoding,
            byte_order_mark: byte_order_mark.to_vec(),
        })
    }

    /// The bytes of the file with `text` in it. None if its encoding lacks a character.
    pub fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let bytes = encoding::encode(text, self.encoding)?;
        Some([self.byte_order_mark.as_slice(), &bytes].concat())
    }
}
