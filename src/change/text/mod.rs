//! The whole text of files, as opposed to their hunks: reading it, decoding it and comparing it.

pub mod compare;
pub mod contents;
pub mod encodings;
pub mod escape;
pub mod file_text;
pub mod line_map;
pub mod reader;
pub mod secrets;
pub mod shown;
pub mod versions;
