//! The settings of forges.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{BaseUrl, Endpoint};
use crate::model::ForgeKind;

pub const WEBHOOK_SECRET: &str = "SWISSCHEESE_WEBHOOK_SECRET";
pub const SERVER_TOKEN: &str = "SWISSCHEESE_SERVER_TOKEN";
pub const TEAM_TOKENS: &str = "SWISSCHEESE_TEAM_TOKENS";
pub const POSTGRES_URL: &str = "SWISSCHEESE_POSTGRES";

/// The variables in which forges' tokens are usually kept, and those of a server. No reviewer gets
/// any of them.
pub const TOKEN_VARIABLES: [&str; 11] = [
    WEBHOOK_SECRET,
    SERVER_TOKEN,
    TEAM_TOKENS,
    POSTGRES_URL,
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITLAB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "CI_JOB_TOKEN",
];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ForgeSettings {
    pub host: HostName,
    pub kind: ForgeKind,
    pub api: Option<BaseUrl>,
    pub token_env: Option<String>,
    /// A GitHub App to log in as, and the file with its private key, from the folder of the
    /// settings.
    pub app_id: Option<u64>,
    pub app_key: Option<std::path::PathBuf>,
    /// The least time between two writes. By default it is a second.
    pub write_interval_ms: Option<u64>,
}

/// None if it is unset or blank.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct HostName(pub String);

impl TryFrom<String> for HostName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Endpoint::parse(&text)
            .map(|_| Self(text.to_lowercase()))
            .ok_or(format!("`{text}` is not a host or host:port"))
    }
}
