//! The `[[forge]]` settings, and the environment variables that hold secrets. A token itself is
//! never written in the settings.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{BaseUrl, Endpoint};
use crate::model::ForgeKind;

pub const WEBHOOK_SECRET_VARIABLE: &str = "SWISSCHEESE_WEBHOOK_SECRET";
pub const SERVER_TOKEN_VARIABLE: &str = "SWISSCHEESE_SERVER_TOKEN";
pub const TEAM_TOKENS_VARIABLE: &str = "SWISSCHEESE_TEAM_TOKENS";
pub const POSTGRES_URL_VARIABLE: &str = "SWISSCHEESE_POSTGRES";

/// The variables in which forges' tokens are usually kept, and those of a server. No reviewer gets
/// any of them.
pub const TOKEN_VARIABLES: [&str; 11] = [
    WEBHOOK_SECRET_VARIABLE,
    SERVER_TOKEN_VARIABLE,
    TEAM_TOKENS_VARIABLE,
    POSTGRES_URL_VARIABLE,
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
    /// A GitHub App to log in as.
    pub app_id: Option<u64>,
    /// The file with the app's private key. A relative path starts from the folder of the settings.
    pub app_key: Option<std::path::PathBuf>,
    /// The least time between two writes. By default it is a second.
    pub write_interval_ms: Option<u64>,
}

impl ForgeSettings {
    /// Whether the GitHub App settings are either absent, or complete and on a GitHub forge.
    pub(super) fn has_valid_app(&self) -> bool {
        match (self.app_id, &self.app_key) {
            (None, None) => true,
            (Some(_), Some(_)) => self.kind == ForgeKind::Github,
            _ => false,
        }
    }
}

/// The value of an environment variable. None if it is unset or blank.
pub fn env_variable(name: &str) -> Option<String> {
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
        if Endpoint::parse(&text).is_none() {
            return Err(format!("`{text}` is not a host or host:port"));
        }
        Ok(Self(text.to_lowercase()))
    }
}
