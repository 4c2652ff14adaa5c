//! The settings of forges.

use serde::Deserialize;

use super::{BaseUrl, Endpoint};
use crate::contract::ForgeKind;

/// The variables in which forges' tokens are usually kept.
pub const TOKEN_VARIABLES: [&str; 7] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITLAB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "CI_JOB_TOKEN",
];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForgeSettings {
    pub host: HostName,
    pub kind: ForgeKind,
    pub api: Option<BaseUrl>,
    pub token_env: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct HostName(pub String);

impl TryFrom<String> for HostName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Endpoint::parse(&text).map(|_| Self(text.to_lowercase())).ok_or(format!("`{text}` is not a host or host:port"))
    }
}
