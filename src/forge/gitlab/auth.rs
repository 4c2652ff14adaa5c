//! Logs in to GitLab, with a token from the environment or from `glab`.

use reqwest::blocking::RequestBuilder;

use crate::config::ForgeSettings;
use crate::forge::http::{Cli, host_in_variable};
use crate::model::ForgeKind;

pub const PUBLIC_HOST: &str = "gitlab.com";
pub const HOST_VARIABLES: &[&str] = &["GITLAB_HOST", "CI_SERVER_URL"];
/// The length of an OAuth token. No other kind of GitLab token has this length.
const OAUTH_TOKEN_LENGTH: usize = 64;

pub static CLI: Cli = Cli {
    program: "glab",
    folder_variable: "GLAB_CONFIG_DIR",
    folder: "glab-cli",
    file: "config.yml",
    hosts_key: Some("hosts"),
    token_key: "token",
    token_args: &["config", "get", "token", "--host"],
    // glab's OAuth token lasts two hours, and glab refreshes it only when it makes a request.
    refresh_args: Some(&["api", "user", "--hostname"]),
};

pub fn add_headers(request: RequestBuilder, token: Option<&str>) -> RequestBuilder {
    match token {
        Some(token) if token.len() == OAUTH_TOKEN_LENGTH => request.bearer_auth(token),
        Some(token) => request.header("PRIVATE-TOKEN", token),
        None => request,
    }
}

/// Returns the standard token variables if they apply to `host`, and otherwise none.
pub fn token_variables(host: &str, settings: &[ForgeSettings]) -> Vec<&'static str> {
    if host == default_host(settings) {
        vec!["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"]
    } else {
        Vec::new()
    }
}

/// The one host that the usual token variables are for.
fn default_host(settings: &[ForgeSettings]) -> String {
    if let Some(host) = HOST_VARIABLES
        .iter()
        .find_map(|name| host_in_variable(name))
    {
        return host;
    }
    let without_token_env: Vec<&ForgeSettings> = settings
        .iter()
        .filter(|forge| forge.kind == ForgeKind::Gitlab && forge.token_env.is_none())
        .collect();
    match without_token_env[..] {
        [only] => only.host.0.clone(),
        _ => PUBLIC_HOST.to_owned(),
    }
}
