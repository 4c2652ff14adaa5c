//! The label in which a changed file records how its two versions were decoded.

use crate::encoding::{self, Encoding, UTF_8};
use crate::model::FileDiff;

/// The encodings of a file's two versions. [`FileDiff::encoding`] holds them as `GBK`, or as
/// `GBK to UTF-8`.
#[derive(Clone, Copy)]
pub struct Encodings {
    pub old: &'static Encoding,
    pub new: &'static Encoding,
}

impl Encodings {
    /// The encodings that `file` records. None if it is plain UTF-8.
    pub fn of(file: &FileDiff) -> Option<Self> {
        let label = file.encoding.as_deref()?.split(',').next()?;
        let (old, new) = label.split_once(" to ").unwrap_or((label, label));
        Some(Self {
            old: encoding::by_name(old)?,
            new: encoding::by_name(new)?,
        })
    }

    pub fn label(self) -> String {
        if self.old == self.new {
            self.new.name().into()
        } else {
            format!("{} to {}", self.old.name(), self.new.name())
        }
    }

    pub fn is_utf8(self) -> bool {
        self.old == UTF_8 && self.new == UTF_8
    }
}
