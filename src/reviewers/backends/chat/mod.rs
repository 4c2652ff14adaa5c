//! A model behind an OpenAI-compatible chat-completions endpoint, as a reviewer.
//!
//! Each call is one streamed request. The model has no tools, and no process is started.

mod chunks;
mod errors;
mod events;
mod options;
mod sse;

use std::process::ExitStatus;
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::{Client, Response};
use serde_json::json;

pub use chunks::ChunkParser;

use self::errors::{ErrorResponse, connection_failure};
use self::options::{LimitField, RequestOptions};
use self::sse::SseDecoder;
use crate::config::{BaseUrl, ReviewerSettings};
use crate::model::UserError;
use crate::reviewers::stream::{AgentEvent, SCHEMA_NOTE, StreamReader};
use crate::reviewers::{Call, Failure, Reviewer};
use crate::sandbox::environment;
use crate::sandbox::process::{Channel, ProcessError, check_output_size};
use crate::tls;

const NO_TOOLS_NOTE: &str =
    "\nYou have no tools and no copy of the code. Judge from the diff alone.\n";
/// The estimated length of an answer, in tokens.
const OVERHEAD_TOKENS: u64 = 2_000;
/// No model gives a longer answer than this. If the budget allows this many, no limit is sent.
const MAX_ANSWER_TOKENS: u64 = 128_000;
const BYTES_PER_TOKEN: u64 = 3;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub struct ChatReviewer {
    settings: ReviewerSettings,
    url: BaseUrl,
    key: Option<String>,
}

impl Reviewer for ChatReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let prompt = &call.request.prompt;
            let options = RequestOptions {
                schema: call.schema,
                effort: self.settings.effort,
                token_limit: answer_limit(prompt, call.caps.tokens),
            };
            let parser = Box::new(ChunkParser::new(prompt));
            let mut reader = StreamReader::new(Some(parser), call.redactor, call.out)
                .with_schema(call.schema)
                .for_task(&call.request.task);
            let result = match self.send_with_fallbacks(prompt, options, &mut reader).await {
                Ok(response) => {
                    self.read_body(response, call.idle_timeout, &mut reader)
                        .await
                }
                Err(failure) => Err(failure),
            };
            reader.finish(result.map(|()| ExitStatus::default()))
        })
    }

    fn overhead_tokens(&self) -> u64 {
        OVERHEAD_TOKENS
    }
}

impl ChatReviewer {
    /// Creates the reviewer, reading its API key from the first variable listed in `env`.
    pub fn new(settings: ReviewerSettings) -> Result<Self, UserError> {
        let mut key = None;
        if let Some(name) = settings.env.first() {
            key = environment::value(name);
            if key.is_none() {
                let cause = format!("{name} is not set");
                return Err(UserError::new(cause, "set it, or take it out of `env`"));
            }
        }
        let Some(url) = settings.base_url.clone() else {
            return Err(UserError::new(
                "no server is set for it",
                "add `base_url` to its settings",
            ));
        };
        Ok(Self { settings, url, key })
    }

    /// Sends the request. Each time the server rejects it as invalid, retries with one option
    /// removed.
    async fn send_with_fallbacks(
        &self,
        prompt: &str,
        wanted: RequestOptions<'_>,
        reader: &mut StreamReader<'_>,
    ) -> Result<Response, Failure> {
        let mut options = wanted;
        loop {
            let response = self
                .send(prompt, options)
                .await
                .map_err(|error| connection_failure(&self.url.endpoint, &error))?;
            if response.status().is_success() {
                for option in options.removed_from(&wanted) {
                    reader.handle(AgentEvent::Warning(format!("its server refuses {option}")))?;
                }
                return Ok(response);
            }
            let error = ErrorResponse::read(response).await;
            if !error.is_invalid_request() || !options.remove_one(&error.body) {
                return Err(error.to_failure(&self.url.endpoint));
            }
        }
    }

    async fn send(&self, prompt: &str, options: RequestOptions<'_>) -> reqwest::Result<Response> {
        let mut content = format!("{prompt}{NO_TOOLS_NOTE}");
        if options.schema.is_some() {
            content += SCHEMA_NOTE;
        }
        let mut body = json!({
            "model": self.settings.model,
            "messages": [{"role": "user", "content": content}],
            "stream": true,
            "stream_options": {"include_usage": true},
        });
        options.add_to(&mut body);
        let mut request = self.client()?.post(self.completions_url()).json(&body);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        request.send().await
    }

    fn client(&self) -> reqwest::Result<Client> {
        // A redirect would take the code to a server that the user has not named.
        tls::http_client(&self.url.text)
            .connect_timeout(CONNECT_TIMEOUT)
            .build()
    }

    fn completions_url(&self) -> String {
        let url = &self.url.text;
        let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        format!("{}/chat/completions{query}", base.trim_end_matches('/'))
    }

    async fn read_body(
        &self,
        mut response: Response,
        idle_timeout: Duration,
        reader: &mut StreamReader<'_>,
    ) -> Result<(), Failure> {
        // A server may ignore the request for a stream, and send one JSON document.
        let is_json = response
            .headers()
            .get("content-type")
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        let mut decoder = SseDecoder::default();
        let mut unread = Vec::new();
        let mut total_bytes = 0;
        loop {
            let next_bytes =
                tokio::time::timeout(reader.max_silence(idle_timeout), response.chunk());
            let bytes = match next_bytes.await {
                Ok(Ok(Some(bytes))) => bytes,
                Ok(Ok(None)) => break,
                Ok(Err(error)) => return Err(connection_failure(&self.url.endpoint, &error)),
                Err(_) => return Err(ProcessError::Idle(idle_timeout).into()),
            };
            total_bytes += bytes.len();
            check_output_size(total_bytes)?;
            let start = unread.len();
            unread.extend_from_slice(&bytes);
            if !is_json && let Some(last_break) = bytes.iter().rposition(|byte| *byte == b'\n') {
                let lines: Vec<u8> = unread.drain(..=start + last_break).collect();
                for data in decoder.push(&String::from_utf8_lossy(&lines)) {
                    read_chunk(&data, reader)?;
                }
                // A proxy may keep the connection open after this.
                if lines.trim_ascii_end().ends_with(sse::DONE.as_bytes()) {
                    break;
                }
            }
        }

        let rest = String::from_utf8_lossy(&unread);
        if is_json && !rest.starts_with("data:") {
            return read_chunk(&rest, reader);
        }
        for data in decoder.push(&rest) {
            read_chunk(&data, reader)?;
        }
        for data in decoder.end_event() {
            read_chunk(&data, reader)?;
        }
        Ok(())
    }
}

/// The limit to send for the answer, so that the whole call stays within `max_tokens`.
fn answer_limit(prompt: &str, max_tokens: u64) -> Option<(u64, LimitField)> {
    let prompt_tokens = prompt.len() as u64 / BYTES_PER_TOKEN;
    let remaining = max_tokens
        .saturating_sub(prompt_tokens)
        .max(OVERHEAD_TOKENS);
    if remaining < MAX_ANSWER_TOKENS {
        Some((remaining, LimitField::Both))
    } else {
        None
    }
}

/// Passes one JSON document to `reader`, flattened because `reader` expects one per line.
fn read_chunk(json: &str, reader: &mut StreamReader) -> Result<(), Failure> {
    reader.read_lines(Channel::Stdout, &json.replace(['\n', '\r'], " "))
}
