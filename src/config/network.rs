//! Network addresses in the settings. They decide where code and tokens may go, so each is parsed
//! once, and compared by host and port.

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

const HTTPS_PORT: u16 = 443;

/// The address of a server. It is passed to an agent as it was typed.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct BaseUrl {
    pub text: String,
    pub endpoint: Endpoint,
}

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if let Ok(url) = Url::parse(&text)
            && ["http", "https"].contains(&url.scheme())
            && let Some(endpoint) = Endpoint::from_url(&url)
        {
            return Ok(Self { text, endpoint });
        }
        // The text is not quoted, since it can hold a password.
        Err("this is not an http or https address, such as http://localhost:11434/v1")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    /// The lowercase host name or IP address. An IPv6 address is in brackets.
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    pub fn from_url(url: &Url) -> Option<Self> {
        Some(Self {
            host: url.host_str()?.to_owned(),
            port: url.port_or_known_default()?,
        })
    }

    /// Reads `host` or `host:port`. The port is 443 unless it is given.
    pub fn parse(text: &str) -> Option<Self> {
        if text.contains(['/', '@', '?', '#', '\\']) {
            return None;
        }
        let url = Url::parse(&format!("https://{text}")).ok()?;
        Self::from_url(&url)
    }

    /// Returns `host:port`, or just the host if the port is 443.
    pub fn short_name(&self) -> String {
        if self.port == HTTPS_PORT {
            self.host.clone()
        } else {
            self.to_string()
        }
    }

    pub fn is_loopback(&self) -> bool {
        let address = self
            .host
            .trim_matches(['[', ']'])
            .parse::<std::net::IpAddr>();
        self.host == "localhost" || address.is_ok_and(|address| address.is_loopback())
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}

/// An endpoint, or with `*.` before it, those of all its subdomains.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct HostPattern {
    pub endpoint: Endpoint,
    is_wildcard: bool,
}

impl HostPattern {
    pub fn matches(&self, endpoint: &Endpoint) -> bool {
        if endpoint.port != self.endpoint.port {
            return false;
        }
        match endpoint.host.strip_suffix(&self.endpoint.host) {
            Some(subdomain) if self.is_wildcard => subdomain.ends_with('.'),
            Some(subdomain) => subdomain.is_empty(),
            None => false,
        }
    }
}

impl From<Endpoint> for HostPattern {
    fn from(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            is_wildcard: false,
        }
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let domain = text.strip_prefix("*.");
        match Endpoint::parse(domain.unwrap_or(&text)) {
            Some(endpoint) if !endpoint.host.contains('*') => Ok(Self {
                endpoint,
                is_wildcard: domain.is_some(),
            }),
            _ => Err(format!("`{text}` is not a host, host:port or *.domain")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_names_and_one_port() {
        let matches = |pattern: &str, asked| {
            HostPattern::try_from(pattern.to_owned())
                .unwrap()
                .matches(&Endpoint::parse(asked).unwrap())
        };
        assert!(matches("api.example.test", "API.example.test:443"));
        assert!(
            matches("*.example.test", "a.b.example.test") && matches("[::1]:8080", "[0::1]:8080")
        );
        for asked in [
            "notexample.test",
            "example.test.other.test",
            "a.example.test:22",
        ] {
            assert!(
                !matches("*.example.test", asked) && !matches("example.test", asked),
                "{asked}"
            );
        }
        assert!(
            ["*", "https://example.test", ""]
                .iter()
                .all(|text| HostPattern::try_from(text.to_string()).is_err())
        );
    }
}
