//! What differs between kinds of forge before there is a connection: addresses, logins, webhooks
//! and the rules for posting.

use serde_json::Value;

use super::Result;
use super::api::Forge;
use super::http::{Cli, Host, Notify};
use super::posting::rules::PostingRules;
use crate::config::ForgeSettings;

/// One kind of forge, such as GitHub.
pub trait Platform {
    /// Makes a client for `host`. No request is sent yet.
    fn connect(&self, host: Host, notify: Notify) -> Result<Box<dyn Forge>>;

    /// The host of the vendor's own service.
    fn public_host(&self) -> &'static str;
    /// Whether the name of `host` alone shows that the vendor runs it.
    fn is_vendor_host(&self, host: &str) -> bool {
        host == self.public_host()
    }
    /// The environment variables that can name a host, in order of precedence.
    fn host_variables(&self) -> &'static [&'static str];
    /// The root of the API of `host`, for when the settings give none.
    fn default_api_url(&self, host: &str) -> String;

    /// The vendor's command-line program, whose login we can use.
    fn cli(&self) -> &'static Cli;
    /// Returns the standard token variables that apply to `host`, in order of precedence.
    fn token_variables(&self, host: &str, settings: &[ForgeSettings]) -> Vec<&'static str>;

    fn posting_rules(&self) -> &'static PostingRules;

    /// The header that authenticates a webhook delivery.
    fn webhook_auth_header(&self) -> &'static str;
    /// Whether the value of that header proves that the sender of `body` knows `secret`.
    fn is_authentic_webhook(&self, secret: &str, header_value: &str, body: &[u8]) -> bool;
    fn parse_webhook(&self, payload: Value) -> serde_json::Result<WebhookEvent>;
}

/// What a webhook delivery reports, in the same terms for every forge.
pub struct WebhookEvent {
    /// The repository's name, such as `owner/name`.
    pub repository: String,
    /// The repository's web page.
    pub repository_url: String,
    pub subject: WebhookSubject,
}

pub enum WebhookSubject {
    Pull {
        /// The pull request's number. None if the delivery is malformed.
        number: Option<u32>,
        /// The head commit, if the delivery gives it.
        head: Option<String>,
    },
    /// A branch was pushed to, or a pipeline has started.
    Project,
    Other,
}
