//! A reviewer that replays existing findings, such as the comments of other bots on a forge.

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::reviewers::{Call, Failure, Output, Reviewer};

/// Answers every call with these records.
pub struct RecordedReviewer(pub Vec<Value>);

impl Reviewer for RecordedReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        for record in &self.0 {
            (call.out)(Output::Record(record.clone()));
        }
        Box::pin(std::future::ready(Ok(())))
    }
}
