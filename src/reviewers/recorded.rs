//! A reviewer whose findings have been made already, as those of a forge's other bots are.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Call, Failure, Output, Reviewer};

pub struct Recorded(pub Vec<Value>);

impl Reviewer for Recorded {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        self.0
            .iter()
            .for_each(|record| (call.out)(Output::Record(record.clone())));
        Box::pin(std::future::ready(Ok(())))
    }
}
