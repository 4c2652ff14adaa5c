//! What is read from a change, and what reaches a reviewer.

mod context;
mod encodings;
mod encrypted;
mod file_hunks;
mod formats;
mod notebooks;
mod ownership;
mod secrets;
mod unread;
