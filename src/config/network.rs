//! Addresses that the settings name.

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

/// The address of a model server. It goes to an agent as it was typed.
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
        let url = Url::parse(&text)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let endpoint = url
            .as_ref()
            .and_then(Endpoint::of)
            .ok_or("this is no address such as http://localhost:11434/v1")?;
        Ok(Self { text, endpoint })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    /// In lower case, and an IPv6 address in brackets.
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    pub fn of(url: &Url) -> Option<Self> {
        Some(Self {
            host: url.host_str()?.to_owned(),
            port: url.port_or_known_default()?,
        })
    }

    /// Reads `host` or `host:port`. The port is 443 unless it is given.
    pub fn parse(text: &str) -> Option<Self> {
        Self::of(
            &Url::parse(&format!("https://{text}"))
                .ok()
                .filter(|_| !text.contains(['/', '@', '?', '#', '\\']))?,
        )
    }

    /// The host, with its port unless that is the one of HTTPS.
    pub fn short_name(&self) -> String {
        if self.port == 443 {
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
    pub fn matches(&self, Endpoint { host, port }: &Endpoint) -> bool {
        let rest = host
            .strip_suffix(&self.endpoint.host)
            .filter(|_| *port == self.endpoint.port);
        rest.is_some_and(|rest| {
            if self.is_wildcard {
                rest.ends_with('.')
            } else {
                rest.is_empty()
            }
        })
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
        let endpoint = Endpoint::parse(domain.unwrap_or(&text))
            .filter(|endpoint| !endpoint.host.contains('*'));
        let endpoint = endpoint.ok_or(format!("`{text}` is not a host, host:port or *.domain"))?;
        Ok(Self {
            endpoint,
            is_wildcard: domain.is_some(),
        })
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
