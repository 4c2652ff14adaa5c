//! Claude Code's route.
//!
//! Its variables come from the shell, overridden in turn by the `env` of `.claude.json`, of
//! `settings.json` and of the managed settings. A cloud provider outranks `ANTHROPIC_BASE_URL`.
//! Without a cloud, the credentials are `ANTHROPIC_AUTH_TOKEN`, `ANTHROPIC_API_KEY`,
//! `apiKeyHelper`, `CLAUDE_CODE_OAUTH_TOKEN` and the login, in that order.

use serde::Deserialize;
use serde_json::{Value, json};

use super::cloud::{AwsProfile, authorize_google, vertex_host};
use super::credential_helper::{CredentialHelper, HelperOutput, shell_command};
use super::machine::Machine;
use super::settings_files::{deserialize_settings, merge, parse_json, read_json};
use super::variables::Variables;
use super::{Route, RouteInputs, SettingsPlace};
use crate::config::Agent;
use crate::model::{Billing, UserError};

const VENDOR_HOST: &str = "api.anthropic.com";
const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const API_KEY: &str = "ANTHROPIC_API_KEY";
const AUTH_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const OAUTH_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";

/// The variables that name Claude Code's TLS client certificate and key, used with every server.
const CLIENT_FILES: [&str; 2] = ["CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY"];
/// The prefixes of the variables that adapt its requests to a server other than Anthropic's.
const SERVER_VARIABLE_PREFIXES: [&str; 14] = [
    "ANTHROPIC_MODEL",
    "ANTHROPIC_DEFAULT_",
    "ANTHROPIC_SMALL_FAST_MODEL",
    "ANTHROPIC_CUSTOM_MODEL_OPTION",
    "ANTHROPIC_BETAS",
    "API_TIMEOUT_MS",
    "CLAUDE_CODE_USE_GATEWAY",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
    "CLAUDE_CODE_ATTRIBUTION_HEADER",
    "CLAUDE_CODE_EXTRA_BODY",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
    "CLAUDE_CODE_MAX_CONTEXT_TOKENS",
    "DISABLE_PROMPT_CACHING",
    "MAX_THINKING_TOKENS",
];
/// Variables that select a server or account in a way that cannot be forwarded to a reviewer.
const UNSUPPORTED_VARIABLES: [&str; 3] = [
    "ANTHROPIC_UNIX_SOCKET",
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_FEDERATION_RULE_ID",
];

#[derive(Clone, Copy, PartialEq)]
enum CloudKind {
    Bedrock,
    Foundry,
    AnthropicAws,
    AnthropicGoogle,
    Mantle,
    Vertex,
}

struct Cloud {
    kind: CloudKind,
    name: &'static str,
    /// The cloud's part of `CLAUDE_CODE_USE_…` and `CLAUDE_CODE_SKIP_…_AUTH`.
    switch: &'static str,
    /// The prefix of the cloud's other variables.
    prefix: &'static str,
}

impl Cloud {
    fn use_variable(&self) -> String {
        format!("CLAUDE_CODE_USE_{}", self.switch)
    }
}

/// The clouds, in the order in which Claude Code prefers them.
static CLOUDS: [Cloud; 6] = [
    Cloud {
        kind: CloudKind::Bedrock,
        name: "Amazon Bedrock",
        switch: "BEDROCK",
        prefix: "ANTHROPIC_BEDROCK_",
    },
    Cloud {
        kind: CloudKind::Foundry,
        name: "Microsoft Foundry",
        switch: "FOUNDRY",
        prefix: "ANTHROPIC_FOUNDRY_",
    },
    Cloud {
        kind: CloudKind::AnthropicAws,
        name: "Claude Platform on AWS",
        switch: "ANTHROPIC_AWS",
        prefix: "ANTHROPIC_AWS_",
    },
    Cloud {
        kind: CloudKind::AnthropicGoogle,
        name: "Claude Platform on Google Cloud",
        switch: "ANTHROPIC_GOOGLE_CLOUD",
        prefix: "ANTHROPIC_GOOGLE_CLOUD_",
    },
    Cloud {
        kind: CloudKind::Mantle,
        name: "Amazon Bedrock",
        switch: "MANTLE",
        prefix: "ANTHROPIC_BEDROCK_MANTLE_",
    },
    Cloud {
        kind: CloudKind::Vertex,
        name: "Google Vertex AI",
        switch: "VERTEX",
        prefix: "ANTHROPIC_VERTEX_",
    },
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    env: Value,
    model: Option<String>,
    model_overrides: Option<Value>,
    api_key_helper: Option<String>,
    custom_headers_helper: Option<String>,
    aws_credential_export: Option<String>,
}

/// What `.claude.json` holds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct State {
    env: Value,
    custom_api_key_responses: KeyResponses,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KeyResponses {
    /// The suffixes of the API keys that the user has approved for use instead of the login.
    approved: Vec<String>,
}

/// What `claude auth status` prints.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LoginStatus {
    logged_in: bool,
    auth_method: String,
    api_provider: String,
    api_key_source: Option<String>,
}

/// Everything that determines the route, read from the shell and from the agent's own files.
struct Setup<'a> {
    inputs: &'a RouteInputs<'a>,
    settings: Settings,
    state: State,
    variables: Variables,
}

pub fn resolve(inputs: &RouteInputs) -> Result<Route, UserError> {
    let setup = Setup::read(inputs)?;
    let mut route = Route::default();
    match CLOUDS
        .iter()
        .find(|cloud| setup.is_enabled(&cloud.use_variable()))
    {
        Some(cloud) => setup.use_cloud(&mut route, cloud)?,
        None => setup.use_anthropic_api(&mut route)?,
    }
    setup.forward_client_settings(&mut route)?;
    setup.add_settings_flag(&mut route);
    Ok(route)
}

impl<'a> Setup<'a> {
    fn read(inputs: &'a RouteInputs<'a>) -> Result<Self, UserError> {
        let machine = inputs.machine;
        let custom_folder = machine.path_in_variable("CLAUDE_CONFIG_DIR")?;
        let state_file = custom_folder
            .as_ref()
            .unwrap_or(&machine.home)
            .join(".claude.json");
        let state: State = deserialize_settings(&read_json(&state_file)?, ".claude.json")?;
        let mut merged = json!({});
        let mut variables;
        if let Some(url) = inputs.base_url() {
            variables = inputs.reviewer_variables();
            variables.set(BASE_URL, url);
        } else {
            variables = machine.shell.clone();
            variables.overlay(&Variables::from_json(&state.env));
            let folder = custom_folder.unwrap_or_else(|| machine.home.join(".claude"));
            merged = read_json(&folder.join("settings.json"))?;
        }
        for value in inputs.option_values(&["--settings"]) {
            if value.trim_start().starts_with('{') {
                merge(&mut merged, parse_json(value, "--settings")?);
            } else if value.starts_with('/') {
                merge(&mut merged, read_json(value.as_ref())?);
            } else {
                // Claude Code starts in the checkout, so a relative path would name a file under
                // review.
                return Err(UserError::new(
                    "its `command` gives --settings a relative path",
                    "give the full path",
                ));
            }
        }
        merge(&mut merged, managed_settings(machine)?);
        let settings: Settings = deserialize_settings(&merged, "its settings.json")?;
        variables.overlay(&Variables::from_json(&settings.env));
        if inputs.base_url().is_some() && variables.get(BASE_URL) != inputs.base_url() {
            return Err(UserError::new(
                format!(
                    "its managed settings set {BASE_URL}, \
                     which overrides this reviewer's `base_url`"
                ),
                "remove `base_url`",
            ));
        }
        Ok(Self {
            inputs,
            settings,
            state,
            variables,
        })
    }

    fn is_enabled(&self, name: &str) -> bool {
        let value = self.variables.get(name).unwrap_or("");
        matches!(
            value.trim().to_lowercase().as_str(),
            "1" | "true" | "yes" | "on"
        )
    }

    fn helper(&self, setting: &'static str, line: &str, output: HelperOutput) -> CredentialHelper {
        CredentialHelper::new(
            setting,
            shell_command(line),
            output,
            self.inputs.machine,
            &self.variables,
        )
    }

    fn forward_with_prefixes(&self, route: &mut Route, prefixes: &[&str]) {
        for (name, value) in self.variables.iter() {
            if prefixes.iter().any(|prefix| name.starts_with(prefix)) {
                route.variables.set(name, value);
            }
        }
    }

    fn use_cloud(&self, route: &mut Route, cloud: &Cloud) -> Result<(), UserError> {
        let Cloud {
            name,
            switch,
            prefix,
            ..
        } = *cloud;
        self.inputs.refuse_named_key(name)?;
        let skip_auth = format!("CLAUDE_CODE_SKIP_{switch}_AUTH");
        route.forward(&self.variables, &[&cloud.use_variable(), &skip_auth]);
        self.forward_with_prefixes(route, &[prefix]);
        self.forward_model_settings(route);
        route.billing = Some(Billing::key(format!("your {name} account")));

        let has_own_key = ["API_KEY", "AUTH_TOKEN"]
            .iter()
            .any(|key| self.variables.has(&format!("{prefix}{key}")));
        let needs_credentials = !self.is_enabled(&skip_auth) && !has_own_key;
        let hosts = self.authorize_cloud(route, cloud, needs_credentials)?;
        // A gateway in front of a cloud takes a token of its own.
        if self.is_enabled(&skip_auth) {
            route.forward(&self.variables, &[AUTH_TOKEN]);
            self.add_key_helper(route, &[AUTH_TOKEN]);
        }
        if route.login_hint.is_none() {
            route.login_hint = Some(format!("check your credentials for {name}"));
        }

        let url_variable = format!("{prefix}BASE_URL");
        if let Some(url) = self.variables.get(&url_variable) {
            return route.send_to_url(url, &url_variable);
        }
        if hosts.is_empty() {
            let hint = format!("set {prefix}RESOURCE or {url_variable}");
            return Err(UserError::new(
                format!("it is set up for {name}, but no server is named"),
                hint,
            ));
        }
        for host in hosts {
            route.send_to_vendor(&host)?;
        }
        Ok(())
    }

    /// Gives the route the cloud's credentials, if it needs them. Returns the hosts that get the
    /// code, unless the user has named a server.
    fn authorize_cloud(
        &self,
        route: &mut Route,
        cloud: &Cloud,
        needs_credentials: bool,
    ) -> Result<Vec<String>, UserError> {
        match cloud.kind {
            CloudKind::Bedrock | CloudKind::Mantle | CloudKind::AnthropicAws => {
                self.authorize_aws(route, cloud, needs_credentials)
            }
            CloudKind::Vertex | CloudKind::AnthropicGoogle => {
                if needs_credentials {
                    authorize_google(route, cloud.name, &self.variables, self.inputs.machine)?;
                }
                self.forward_with_prefixes(route, &["CLOUD_ML_REGION", "VERTEX_REGION_"]);
                if cloud.kind == CloudKind::Vertex {
                    Ok(self.vertex_hosts())
                } else {
                    Ok(vec!["claude.googleapis.com".into()])
                }
            }
            CloudKind::Foundry if needs_credentials => Err(UserError::new(
                "it is set up for Microsoft Foundry with an Entra ID login, \
                 which a reviewer cannot use",
                "set ANTHROPIC_FOUNDRY_API_KEY or ANTHROPIC_FOUNDRY_AUTH_TOKEN",
            )),
            CloudKind::Foundry => match self.variables.get("ANTHROPIC_FOUNDRY_RESOURCE") {
                Some(resource) => Ok(vec![format!("{resource}.services.ai.azure.com")]),
                None => Ok(Vec::new()),
            },
        }
    }

    /// Does the work of `authorize_cloud` for the services on AWS.
    fn authorize_aws(
        &self,
        route: &mut Route,
        cloud: &Cloud,
        needs_credentials: bool,
    ) -> Result<Vec<String>, UserError> {
        let profile = AwsProfile::read(None, &self.variables, self.inputs.machine)?;
        let region = profile.region(&self.variables);
        route.variables.set("AWS_REGION", region);
        if needs_credentials {
            match &self.settings.aws_credential_export {
                Some(line) if !self.variables.has("AWS_BEARER_TOKEN_BEDROCK") => {
                    route.add_helper(self.helper(
                        "awsCredentialExport",
                        line,
                        HelperOutput::AwsCredentials,
                    ));
                }
                _ => profile.authorize(route, cloud.name, &self.variables, self.inputs.machine)?,
            }
        }
        let mantle = format!("bedrock-mantle.{region}.api.aws");
        if cloud.kind == CloudKind::Mantle {
            return Ok(vec![mantle]);
        }
        if cloud.kind == CloudKind::AnthropicAws {
            return Ok(vec![format!("aws-external-anthropic.{region}.api.aws")]);
        }
        // This host lists the account's models.
        route.allow_hosts(&[&format!("bedrock.{region}.amazonaws.com")]);
        // With both switched on, the name of the model decides between them.
        if self.is_enabled("CLAUDE_CODE_USE_MANTLE") {
            route.forward(
                &self.variables,
                &["CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_SKIP_MANTLE_AUTH"],
            );
            let setting = "ANTHROPIC_BEDROCK_MANTLE_BASE_URL";
            route.send_to_url_or_vendor(self.variables.get(setting), setting, &mantle)?;
        }
        Ok(vec![format!("bedrock-runtime.{region}.amazonaws.com")])
    }

    /// Returns the Vertex AI hosts for the default region and for any per-model regions.
    fn vertex_hosts(&self) -> Vec<String> {
        let mut hosts = vec![vertex_host(
            self.variables.get("CLOUD_ML_REGION").unwrap_or("us-east5"),
        )];
        for (name, region) in self.variables.iter() {
            if name.starts_with("VERTEX_REGION_") && !region.is_empty() {
                hosts.push(vertex_host(region));
            }
        }
        hosts
    }

    /// Sends the code to Anthropic, or to a gateway that speaks its API.
    fn use_anthropic_api(&self, route: &mut Route) -> Result<(), UserError> {
        if let Some(name) = UNSUPPORTED_VARIABLES
            .iter()
            .find(|name| self.variables.has(name))
        {
            return Err(UserError::new(
                format!("it is set up through {name}, which a reviewer cannot use"),
                "add a [[reviewer]] for it, with `base_url` and `env`",
            ));
        }
        route.forward(&self.variables, &[BASE_URL]);
        route.send_to_url_or_vendor(self.variables.get(BASE_URL), BASE_URL, VENDOR_HOST)?;
        let is_gateway = route.base_url.is_some();
        if is_gateway && self.inputs.base_url().is_none() {
            self.forward_model_settings(route);
            route.served_model = self.served_model();
        }
        if let Some(key) = self.inputs.key_variable {
            self.use_keys(route, &self.inputs.machine.shell, &[key]);
            return Ok(());
        }

        let status = self.status();
        let mut keys = Vec::new();
        let may_use_shell = is_gateway || (self.inputs.is_detected && !status.logged_in);
        for name in [AUTH_TOKEN, API_KEY, OAUTH_TOKEN] {
            if self.variables.has(name) && (may_use_shell || self.is_chosen(name)) {
                keys.push(name);
            }
        }
        if self.settings.api_key_helper.is_some() {
            keys.retain(|name| *name != OAUTH_TOKEN);
        }
        self.use_keys(route, &self.variables, &keys);
        // Claude Code sends the helper's output in each auth header that no variable provides.
        self.add_key_helper(route, &[AUTH_TOKEN, API_KEY]);
        if route.billing.is_some() {
            return Ok(());
        }
        if !route.helpers.is_empty() {
            route.billing = Some(Billing::key("the key from apiKeyHelper"));
            return Ok(());
        }
        self.use_login(route, &status)
    }

    /// Whether the user has chosen the key in `name` for Claude Code. A key that is only in the
    /// shell may be meant for another program, so it must not switch billing away from a
    /// subscription.
    fn is_chosen(&self, name: &str) -> bool {
        let value = self.variables.get(name).unwrap_or_default();
        let approved = &self.state.custom_api_key_responses.approved;
        self.settings.env.get(name).is_some()
            || self.state.env.get(name).is_some()
            || approved
                .iter()
                .any(|ending| !ending.is_empty() && value.ends_with(ending))
    }

    /// Passes on all of `keys`, and bills the first.
    fn use_keys(&self, route: &mut Route, source: &Variables, keys: &[&str]) {
        route.forward(source, keys);
        let Some(first) = keys.first() else { return };
        route.bill_key(first);
        if *first == OAUTH_TOKEN {
            route.billing = Some(Billing::subscription(format!(
                "the subscription of the token in {first}"
            )));
        }
    }

    /// Uses `apiKeyHelper`, if configured, to fill the `variables` that the route does not set.
    fn add_key_helper(&self, route: &mut Route, variables: &[&'static str]) {
        let unset: Vec<&str> = variables
            .iter()
            .copied()
            .filter(|name| !route.variables.has(name))
            .collect();
        if let Some(line) = &self.settings.api_key_helper
            && !unset.is_empty()
        {
            route.add_helper(self.helper("apiKeyHelper", line, HelperOutput::Key(unset)));
        }
    }

    fn status(&self) -> LoginStatus {
        let text = self.inputs.login_status.unwrap_or_default();
        // A wrapper script may print something before the JSON, and stderr comes after it.
        let json = &text[text.find('{').unwrap_or(text.len())..];
        let status: LoginStatus = match serde_json::Deserializer::from_str(json).into_iter().next()
        {
            Some(Ok(status)) => status,
            _ => return LoginStatus::default(),
        };
        // The status command reads the user's settings, which do not apply to a reviewer with its
        // own `base_url`.
        let is_from_settings =
            ["api_key_helper", "third_party"].contains(&status.auth_method.as_str());
        if is_from_settings && self.inputs.base_url().is_some() {
            LoginStatus::default()
        } else {
            status
        }
    }

    fn use_login(&self, route: &mut Route, status: &LoginStatus) -> Result<(), UserError> {
        if !["", "firstParty"].contains(&status.api_provider.as_str()) {
            return self.use_hidden_provider(route, &status.api_provider);
        }
        route.uses_login = true;
        route.allow_hosts(&["platform.claude.com", "claude.ai"]);
        if !status.logged_in {
            return Ok(());
        }
        let billing = if status.auth_method.contains("key") || status.api_key_source.is_some() {
            Billing::key("the API key stored in Claude Code")
        } else {
            Billing::subscription("your Claude subscription")
        };
        route.billing = Some(billing);
        Ok(())
    }

    /// Handles a `provider` chosen by a wrapper script or a device policy. We cannot see its host,
    /// so the user must list it in `hosts`.
    fn use_hidden_provider(&self, route: &mut Route, provider: &str) -> Result<(), UserError> {
        let hosts = &self.inputs.reviewer.hosts;
        if hosts.is_empty() {
            return Err(UserError::new(
                format!(
                    "it says that it uses {provider}, but neither its settings nor the shell say \
                     at which host"
                ),
                "name its servers in `hosts`",
            ));
        }
        *route = Route::default();
        route.destinations = hosts.iter().map(|host| host.endpoint.clone()).collect();
        route.billing = Some(Billing::key(format!("your {provider} account")));
        Ok(())
    }

    /// Forwards the model settings, since gateways and clouds have their own model names.
    fn forward_model_settings(&self, route: &mut Route) {
        self.forward_with_prefixes(route, &SERVER_VARIABLE_PREFIXES);
        if let Some(model) = self.default_model() {
            route.variables.set("ANTHROPIC_MODEL", model);
        }
    }

    fn default_model(&self) -> Option<&str> {
        let from_variable = self.variables.get("ANTHROPIC_MODEL");
        from_variable.or(self.settings.model.as_deref())
    }

    /// The model that a gateway is asked for, once aliases such as `sonnet` are resolved.
    fn served_model(&self) -> Option<String> {
        let chosen = self.inputs.reviewer.model.as_deref();
        let chosen = chosen.or(self.default_model()).unwrap_or("default");
        let aliases = match chosen.trim_end_matches("[1m]") {
            "default" | "best" | "opusplan" => vec!["opus", "sonnet"],
            alias @ ("opus" | "sonnet" | "haiku" | "fable") => vec![alias],
            name => return Some(name.to_owned()),
        };
        let target = |alias: &str| {
            self.variables
                .get(&format!("ANTHROPIC_DEFAULT_{}_MODEL", alias.to_uppercase()))
        };
        aliases.into_iter().find_map(target).map(str::to_owned)
    }

    fn forward_client_settings(&self, route: &mut Route) -> Result<(), UserError> {
        for name in CLIENT_FILES {
            route.forward_file(&self.variables, name);
        }
        route.forward(
            &self.variables,
            &[HEADERS, "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"],
        );
        if let Some(line) = &self.settings.custom_headers_helper {
            let fixed = self.variables.get(HEADERS).unwrap_or_default().to_owned();
            let output = HelperOutput::Headers {
                variable: HEADERS,
                fixed,
            };
            route
                .helpers
                .push(self.helper("customHeadersHelper", line, output));
        }
        route.forward_network_settings(&self.variables, self.inputs)
    }

    /// Passes settings that variables cannot carry through `--settings`. Without a sandbox, Claude
    /// Code also reads the `env` of the real `.claude.json`, even in restricted mode, and only
    /// `--settings` overrides that.
    fn add_settings_flag(&self, route: &mut Route) {
        let mut settings = serde_json::Map::new();
        let mut overrides = serde_json::Map::new();
        for (name, value) in Variables::from_json(&self.state.env).iter() {
            let chosen = route.variables.get(name).unwrap_or_default();
            let affects_route =
                name.starts_with("ANTHROPIC_") || name.starts_with("CLAUDE_CODE_USE_");
            if affects_route && chosen != value {
                overrides.insert(name.to_owned(), chosen.into());
            }
        }
        if !overrides.is_empty() {
            settings.insert("env".into(), overrides.into());
        }
        if let Some(overrides) = &self.settings.model_overrides {
            settings.insert("modelOverrides".into(), overrides.clone());
        }
        // An ACP bridge has no such option, and reads the settings by itself.
        if !settings.is_empty() && self.inputs.reviewer.agent != Agent::Acp {
            route.settings = Some((SettingsPlace::Flag("--settings"), settings.into()));
        }
    }
}

fn managed_settings(machine: &Machine) -> Result<Value, UserError> {
    let folder = machine.system_folder("claude-code", "ClaudeCode");
    let mut settings = read_json(&folder.join("managed-settings.json"))?;
    // Most machines have no such folder.
    let Ok(entries) = std::fs::read_dir(folder.join("managed-settings.d")) else {
        return Ok(settings);
    };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension() == Some("json".as_ref()));
    paths.sort();
    for path in paths {
        merge(&mut settings, read_json(&path)?);
    }
    Ok(settings)
}
