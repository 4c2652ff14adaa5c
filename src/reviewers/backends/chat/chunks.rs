//! Reads the JSON chunks of a chat completion. A response that is not streamed is read as one
//! chunk.

use serde_json::Value;

use super::errors::stream_failure;
use super::events::{Choice, Chunk, TokenCounts};
use crate::model::Usage;
use crate::reviewers::Failure;
use crate::reviewers::stream::json::text_at;
use crate::reviewers::stream::{AgentEvent, Parser, lenient};

/// No model has a smaller context than this many tokens.
const MIN_CONTEXT_TOKENS: u64 = 2_000;
/// Ordinary text averages about this many bytes per token.
const TYPICAL_BYTES_PER_TOKEN: u64 = 4;
/// A whole prompt is not expected to average more bytes per token than this.
const MAX_BYTES_PER_TOKEN: u64 = 6;
/// Common context sizes are powers of two, from 2^10 to 2^19 tokens.
const CONTEXT_SIZE_EXPONENTS: std::ops::Range<u32> = 10..20;
/// A truncated prompt's token count is within this many tokens of the context size.
const CONTEXT_SIZE_TOLERANCE: u64 = 4;

pub struct ChunkParser {
    /// The size of the prompt, without its white space.
    non_whitespace_bytes: u64,
    usage: Option<Usage>,
    /// Whether the model has produced any output. If so, the call is billed even if it fails.
    has_written: bool,
    /// Whether the model has written anything other than reasoning.
    is_answering: bool,
}

impl ChunkParser {
    pub fn new(prompt: &str) -> Self {
        let visible_bytes = prompt.bytes().filter(|byte| !byte.is_ascii_whitespace());
        Self {
            non_whitespace_bytes: visible_bytes.count() as u64,
            usage: None,
            has_written: false,
            is_answering: false,
        }
    }

    /// Guesses from the server's token count whether it truncated the prompt. Ollama does so
    /// silently when a prompt exceeds its context. A low count alone is not proof, since it may
    /// exclude cached tokens.
    fn was_prompt_truncated(&self, input_tokens: u64) -> bool {
        // For example, 5,000 tokens for 60,000 bytes. A count smaller than any context cannot be
        // explained by truncation.
        let is_far_too_low = (MIN_CONTEXT_TOKENS..self.non_whitespace_bytes / MAX_BYTES_PER_TOKEN)
            .contains(&input_tokens);
        // For example, 8,191 tokens for 40,000 bytes: only a little low, but almost exactly 2^13.
        let is_low = input_tokens < self.non_whitespace_bytes / TYPICAL_BYTES_PER_TOKEN;
        let is_context_size = CONTEXT_SIZE_EXPONENTS
            .into_iter()
            .any(|exponent| input_tokens.abs_diff(1 << exponent) <= CONTEXT_SIZE_TOLERANCE);
        is_far_too_low || (is_low && is_context_size)
    }
}

impl Parser for ChunkParser {
    fn parse(&mut self, json: &Value) -> Vec<AgentEvent> {
        for parent in [json, &json["choices"][0]] {
            if !parent["error"].is_null() {
                let mut failure = stream_failure(parent);
                if self.has_written {
                    failure.is_unbilled = false;
                }
                return vec![AgentEvent::Ended(Err(failure))];
            }
        }

        let chunk: Chunk = lenient::read(json);
        let choice = chunk.choices.into_iter().next().unwrap_or_default();
        let mut events = read_message(&choice);
        for event in &events {
            match event {
                AgentEvent::Text(piece) if !piece.is_empty() => {
                    self.has_written = true;
                    self.is_answering = true;
                }
                AgentEvent::OtherText(piece) if !piece.is_empty() => self.has_written = true,
                _ => {}
            }
        }
        if !choice.finish_reason.is_empty() {
            events.push(AgentEvent::Ended(outcome_of(&choice.finish_reason)));
        }
        if let Some(counts) = &chunk.usage {
            self.usage = Some(to_usage(counts));
        }
        events
    }

    fn finish(&mut self) -> Vec<AgentEvent> {
        let Some(usage) = self.usage else {
            return Vec::new();
        };
        let mut events = vec![AgentEvent::Usage(usage)];
        if self.was_prompt_truncated(usage.input_tokens) {
            let reason = format!(
                "its server read only {} tokens of the prompt; give the model a larger context",
                usage.input_tokens
            );
            events.push(AgentEvent::Ended(Err(Failure::new(reason))));
        }
        events
    }

    /// Always true: some chat templates emit the opening reasoning tag themselves, so the output
    /// has only the closing tag.
    fn may_start_in_reasoning(&self) -> bool {
        true
    }

    /// True until the answer starts. Hidden reasoning sends nothing, and neither does a local model
    /// that is still reading the prompt.
    fn may_be_thinking(&self, _has_started: bool) -> bool {
        !self.is_answering
    }
}

/// Extracts the reasoning and the answer in a choice's `delta`, or else in its whole `message`.
fn read_message(choice: &Choice) -> Vec<AgentEvent> {
    let message = choice.delta.as_ref().unwrap_or(&choice.message);
    let reasoning = format!("{}{}", message.reasoning_content, message.reasoning);
    let mut events = vec![AgentEvent::OtherText(reasoning)];
    read_content(&message.content, &mut events);
    read_content(&message.refusal, &mut events);
    events
}

/// Appends the events for `content`, which is a string or a list of parts. A server can switch
/// between the two within one answer.
fn read_content(content: &Value, events: &mut Vec<AgentEvent>) {
    match content {
        Value::Null => {}
        Value::String(piece) => events.push(AgentEvent::Text(piece.clone())),
        Value::Array(parts) => {
            for part in parts {
                read_content(part, events);
            }
        }
        part if is_reasoning(part) => events.push(AgentEvent::OtherText(reasoning_in(part))),
        part => {
            let pointers = ["/text/value", "/text", "/refusal"];
            match pointers
                .into_iter()
                .find_map(|pointer| part.pointer(pointer))
            {
                Some(inner) => read_content(inner, events),
                // Pass an unknown kind of part on as raw JSON, so that it is handled like any other
                // unparsed text.
                None => events.push(AgentEvent::Text(part.to_string())),
            }
        }
    }
}

fn is_reasoning(part: &Value) -> bool {
    let kind = text_at(part, "/type");
    let words = ["think", "thought", "reasoning"];
    part["thought"] == true || words.into_iter().any(|word| kind.contains(word))
}

/// Returns the text of a reasoning part, which may contain nested parts.
fn reasoning_in(part: &Value) -> String {
    match part {
        Value::String(piece) => piece.clone(),
        Value::Array(parts) => parts.iter().map(reasoning_in).collect(),
        Value::Object(fields) => ["thinking", "reasoning", "text"]
            .into_iter()
            .filter_map(|name| fields.get(name))
            .map(reasoning_in)
            .collect(),
        _ => String::new(),
    }
}

fn outcome_of(finish_reason: &str) -> Result<(), Failure> {
    match finish_reason {
        "stop" | "eos" | "end_turn" => Ok(()),
        "length" => Err(Failure::new(
            "its answer was cut off at the model's output or context limit",
        )),
        other => Err(Failure::new(format!("it stopped early: {other}"))),
    }
}

fn to_usage(counts: &TokenCounts) -> Usage {
    Usage {
        input_tokens: counts.prompt_tokens,
        cached_input_tokens: counts.prompt_tokens_details.cached_tokens,
        output_tokens: counts.completion_tokens,
        reasoning_tokens: counts.completion_tokens_details.reasoning_tokens,
        cost_usd: counts.cost,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::reviewers::Cause;

    fn answer_in(choice: Value) -> String {
        let events = ChunkParser::new("").parse(&json!({"choices": [choice]}));
        events
            .into_iter()
            .filter_map(|event| {
                if let AgentEvent::Text(text) = event {
                    Some(text)
                } else {
                    None
                }
            })
            .collect()
    }

    #[test]
    fn the_text_parts_of_a_list_are_the_answer_and_its_reasoning_parts_are_not() {
        let content = json!([
            {"type": "thinking", "thinking": [{"type": "text", "text": "draft"}]},
            {"type": "reasoning", "text": "draft"},
            {"type": "text", "text": "draft", "thought": true},
            {"type": "text", "text": "a"},
            {"type": "output_text", "text": {"value": "b"}},
            "c",
        ]);
        assert_eq!(answer_in(json!({"delta": {"content": content}})), "abc");
        assert_eq!(
            answer_in(json!({"delta": null, "message": {"content": content}})),
            "abc"
        );
    }

    #[test]
    fn a_refusal_or_a_part_of_an_unknown_kind_is_not_dropped() {
        assert_eq!(answer_in(json!({"delta": {"refusal": "No"}})), "No");
        assert!(
            answer_in(json!({"delta": {"content": [{"type": "note", "body": "It leaks"}]}}))
                .contains("It leaks")
        );
    }

    fn failure_after(text: &str, error: Value) -> Failure {
        let mut parser = ChunkParser::new("");
        parser.parse(&json!({"choices": [{"delta": {"content": text}}]}));
        let events = parser
            .parse(&json!({"error": error, "choices": [{"delta": {}, "finish_reason": "error"}]}));
        let [AgentEvent::Ended(Err(failure))] = &events[..] else {
            panic!("{events:?}")
        };
        failure.clone()
    }

    #[test]
    fn an_error_in_mid_stream_is_judged_by_its_code() {
        for (code, cause) in [
            (json!(502), Cause::Transient(None)),
            (json!("429"), Cause::Transient(None)),
            (json!("server_error"), Cause::Transient(None)),
            (json!(402), Cause::UsageLimit),
            (json!("insufficient_quota"), Cause::UsageLimit),
            (json!(401), Cause::Login),
            (json!(400), Cause::Other),
        ] {
            assert_eq!(
                failure_after(
                    "",
                    json!({"code": code, "message": "Provider returned error"})
                )
                .cause,
                cause
            );
        }
    }

    #[test]
    fn a_limit_in_mid_stream_is_free_only_if_the_model_has_written_nothing() {
        assert!(failure_after("", json!({"code": 429})).is_unbilled);
        assert!(!failure_after("The first", json!({"code": 429})).is_unbilled);
    }

    #[test]
    fn a_prompt_that_the_server_cut_is_a_failure() {
        let fails = |read: u64| {
            let mut parser = ChunkParser::new(&"let x = 1;\n".repeat(10_000));
            parser.parse(&json!({"choices": [], "usage": {"prompt_tokens": read}}));
            matches!(parser.finish().last(), Some(AgentEvent::Ended(Err(_))))
        };
        assert_eq!(
            [1_024, 5_000, 16_384, 16_000, 32_768].map(fails),
            [true, true, true, false, false]
        );
    }
}
