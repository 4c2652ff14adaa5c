//! Reads what one SARIF result says, with its rule filling in what the result leaves out.

use serde_json::Value;

use crate::reviewers::stream::json::{items_at, text_at};

// These keep a message whose arguments hold further placeholders from growing without end.
const MAX_ARGUMENTS: usize = 10;
const MAX_USES_OF_ARGUMENT: usize = 3;
const MAX_MESSAGE_BYTES: usize = 10_000;

/// One result, together with its rule.
pub struct LintResult<'a> {
    pub json: &'a Value,
    /// `null` if the run does not describe the rule.
    rule: &'a Value,
}

impl<'a> LintResult<'a> {
    pub fn new(run: &'a Value, json: &'a Value) -> Self {
        let extensions = items_at(run, "/tool/extensions");
        let extension_rules = extensions.flat_map(|extension| items_at(extension, "/rules"));
        let mut rules = items_at(run, "/tool/driver/rules").chain(extension_rules);
        let by_id = rules.clone().find(|rule| rule["id"] == json["ruleId"]);
        let rule = by_id.or_else(|| rules.nth(json["ruleIndex"].as_u64()? as usize));
        Self {
            json,
            rule: rule.unwrap_or(&Value::Null),
        }
    }

    pub fn rule_id(&self) -> &'a str {
        self.json["ruleId"]
            .as_str()
            .unwrap_or(text_at(self.rule, "/id"))
    }

    pub fn help_uri(&self) -> &'a str {
        text_at(self.rule, "/helpUri")
    }

    /// Maps the SARIF level to a severity of at most "warning". A linter's "error" only means that
    /// a rule was broken, which is not enough to block a change.
    pub fn severity(&self) -> &'static str {
        let default_level = text_at(self.rule, "/defaultConfiguration/level");
        match self.json["level"].as_str().unwrap_or(default_level) {
            "note" | "none" => "nit",
            _ => "warning",
        }
    }

    pub fn category(&self) -> &'static str {
        let properties = self.rule["properties"].to_string().to_lowercase();
        let markers = ["\"security", "cwe-", "bandit"];
        if markers.iter().any(|marker| properties.contains(marker)) {
            "security"
        } else {
            "maintainability"
        }
    }

    /// Returns the finding's claim. It is into the finding's fingerprint, so even the fallback must
    /// not change.
    pub fn claim(&self) -> String {
        let message = self.message();
        let description = text_at(self.rule, "/shortDescription/text");
        [&message, description, self.rule_id()]
            .into_iter()
            .find(|text| !text.trim().is_empty())
            .unwrap_or("The linter objects to this")
            .to_owned()
    }

    /// The result's message, with its arguments in place of `{0}`, `{1}` and so on.
    fn message(&self) -> String {
        let template = match self.json["message"]["text"].as_str() {
            Some(text) => text,
            None => {
                let id = text_at(self.json, "/message/id");
                text_at(&self.rule["messageStrings"][id], "/text")
            }
        };
        let arguments = items_at(self.json, "/message/arguments").take(MAX_ARGUMENTS);
        let mut message = template.to_owned();
        for (index, argument) in arguments.filter_map(Value::as_str).enumerate() {
            if message.len() >= MAX_MESSAGE_BYTES {
                break;
            }
            message = message.replacen(&format!("{{{index}}}"), argument, MAX_USES_OF_ARGUMENT);
        }
        message
    }
}

/// Whether `result` reports a problem that still exists and is not suppressed.
pub fn is_active(result: &Value) -> bool {
    let is_problem = matches!(text_at(result, "/kind"), "" | "fail" | "open" | "review");
    let is_suppressed = items_at(result, "/suppressions")
        .any(|suppression| matches!(text_at(suppression, "/status"), "" | "accepted"));
    is_problem && result["baselineState"] != "absent" && !is_suppressed
}

/// Reads a number. Some linters print numbers as strings.
pub fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}
