//! Reads the keyboard and the mouse, in any layout.
//!
//! The cockpit decodes the terminal's bytes itself. crossterm's reader drops the place of a key,
//! which the kitty keyboard protocol reports, and it cannot take over the keys that were read while
//! the terminal was being asked for its colours.
//!
//! - `reader` waits for input, and `background` asks the terminal whether it is light or dark.
//! - `decode` turns bytes into events, with `kitty` for the keys of that protocol.
//! - `layouts` decides which shortcut a letter of another script stands for.

pub mod background;
mod decode;
mod kitty;
pub mod layouts;
mod reader;

pub use decode::Input;
pub use kitty::Reporting;
pub use reader::InputReader;
