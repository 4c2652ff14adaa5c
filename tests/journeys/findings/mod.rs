//! What becomes of findings and marks: in a debate, over revisions, and in the store.

mod debate;
mod definitions;
mod durability;
mod fixing;
mod following;
mod history;
mod learning;
mod merging;
mod navigation;
mod proving;
mod questions;
mod random_histories;
mod rereview;
mod suggestions;
mod summary;
