//! What can be told about source code from its path and its text.
//!
//! There are two ways to read code. [`SyntaxTree`] parses it with tree-sitter, which is exact but
//! supports only a few languages. [`mask()`] blanks out comments and strings, after which
//! [`guess_items`], [`imports()`] and [`references()`] search it as plain text. That is rough, but
//! it works for any language and is fast enough for a whole repository.

mod common_names;
mod declaration;
mod grammar;
pub mod highlight;
mod imports;
mod items;
mod keywords;
mod language;
mod language_group;
mod mask;
mod references;
mod test_paths;
mod tree;

pub use common_names::{is_common, is_distinctive, is_named_after};
pub use declaration::ItemKind;
pub use grammar::Grammar;
pub use imports::{Import, imports};
pub use items::{Item, block_end, guess_items};
pub use keywords::is_keyword;
pub use language::{LANGUAGE_NAMES, Language, Region};
pub use language_group::LanguageGroup;
pub use mask::{
    STRING_FILLER, bare_lines, indent_of, is_name_character, mask, names_in, open_brackets,
};
pub use references::{Reference, Segment, references};
pub use test_paths::is_test_path;
pub use tree::{Definition, MAX_PARSED_SIZE, SyntaxTree, UseKind};
