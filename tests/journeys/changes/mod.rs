//! What is read from a change, and what reaches a reviewer.

mod context;
mod encodings;
mod encrypted;
mod file_hunks;
mod formats;
mod ownership;
mod secrets;
