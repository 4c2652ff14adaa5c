//! Claude Code's route.
//!
//! Its variables come from the shell, overridden in turn by the `env` of `.claude.json`, of
//! `settings.json` and of the managed settings. A cloud provider outranks `ANTHROPIC_BASE_URL`.
//! Without a cloud, the credentials are `ANTHROPIC_AUTH_TOKEN`, `ANTHROPIC_API_KEY`,
//! `apiKeyHelper`, `CLAUDE_CODE_OAUTH_TOKEN` and the login, in that order.

use serde::Deserialize;
use serde_json::{Value, json};

use super::cloud::{AwsProfile, authorize_google, vertex_host};
use super::helper::{Helper, Output, shell_command};
use super::machine::{Machine, Variables, merge, parse_json, read_json, typed};
use super::{Inputs, Route, SettingsPlace};
use crate::config::Agent;
use crate::model::{Billing, UserError};

const VENDOR: &str = "api.anthropic.com";
const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const API_KEY: &str = "ANTHROPIC_API_KEY";
const AUTH_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const OAUTH_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";

/// How it proves itself to any server.
const CLIENT_FILES: [&str; 2] = ["CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY"];
/// The beginnings of the variables that fit its requests to a server other than Anthropic's.
const SERVER_VARIABLES: [&str; 14] = [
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
/// These choose a server or an account in ways that cannot be handed on.
const UNSUPPORTED: [&str; 3] = [
    "ANTHROPIC_UNIX_SOCKET",
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_FEDERATION_RULE_ID",
];

#[derive(Clone, Copy, PartialEq)]
enum Cloud {
    Bedrock,
    Foundry,
    AnthropicAws,
    AnthropicGoogle,
    Mantle,
    Vertex,
}

/// In the order in which it prefers them: each with its name, its part of `CLAUDE_CODE_USE_…` and
/// `CLAUDE_CODE_SKIP_…_AUTH`, and the beginning of its other variables.
const CLOUDS: [(Cloud, &str, &str, &str); 6] = [
    (
        Cloud::Bedrock,
        "Amazon Bedrock",
        "BEDROCK",
        "ANTHROPIC_BEDROCK_",
    ),
    (
        Cloud::Foundry,
        "Microsoft Foundry",
        "FOUNDRY",
        "ANTHROPIC_FOUNDRY_",
    ),
    (
        Cloud::AnthropicAws,
        "Claude Platform on AWS",
        "ANTHROPIC_AWS",
        "ANTHROPIC_AWS_",
    ),
    (
        Cloud::AnthropicGoogle,
        "Claude Platform on Google Cloud",
        "ANTHROPIC_GOOGLE_CLOUD",
        "ANTHROPIC_GOOGLE_CLOUD_",
    ),
    (
        Cloud::Mantle,
        "Amazon Bedrock",
        "MANTLE",
        "ANTHROPIC_BEDROCK_MANTLE_",
    ),
    (
        Cloud::Vertex,
        "Google Vertex AI",
        "VERTEX",
        "ANTHROPIC_VERTEX_",
    ),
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

/// `.claude.json`
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct State {
    env: Value,
    custom_api_key_responses: KeyResponses,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KeyResponses {
    /// The endings of the keys that the user has told it to use in place of the login.
    approved: Vec<String>,
}

/// What `claude auth status` prints.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    logged_in: bool,
    auth_method: String,
    api_provider: String,
    api_key_source: Option<String>,
}

struct Setup<'a> {
    inputs: &'a Inputs<'a>,
    settings: Settings,
    state: State,
    variables: Variables,
}

pub fn resolve(inputs: &Inputs) -> Result<Route, UserError> {
    let setup = Setup::read(inputs)?;
    let mut route = Route::default();
    match CLOUDS
        .into_iter()
        .find(|(_, _, switch, _)| setup.is_on(&format!("CLAUDE_CODE_USE_{switch}")))
    {
        Some(cloud) => setup.through_cloud(&mut route, cloud)?,
        None => setup.through_api(&mut route)?,
    }
    setup.carry_client(&mut route)?;
    setup.pin(&mut route);
    Ok(route)
}

impl<'a> Setup<'a> {
    fn read(inputs: &'a Inputs<'a>) -> Result<Self, UserError> {
        let machine = inputs.machine;
        let moved = machine.path_in("CLAUDE_CONFIG_DIR")?;
        let state_file = moved.as_ref().unwrap_or(&machine.home).join(".claude.json");
        let state: State = typed(&read_json(&state_file)?, ".claude.json")?;
        let mut merged = json!({});
        let mut variables;
        if let Some(url) = inputs.base_url() {
            variables = inputs.seat_variables();
            variables.set(BASE_URL, url);
        } else {
            variables = machine.shell.clone();
            variables.overlay(&Variables::from_json(&state.env));
            merged = read_json(
                &moved
                    .unwrap_or_else(|| machine.home.join(".claude"))
                    .join("settings.json"),
            )?;
        }
        for given in inputs.command_values(&["--settings"]) {
            if given.trim_start().starts_with('{') {
                merge(&mut merged, parse_json(given, "--settings")?);
            } else if given.starts_with('/') {
                merge(&mut merged, read_json(given.as_ref())?);
            } else {
                // It starts in the copy of the code, and would look for the file there.
                return Err(UserError::new(
                    "its `command` gives --settings a relative path",
                    "give the full path",
                ));
            }
        }
        merge(&mut merged, managed_settings(machine)?);
        let settings: Settings = typed(&merged, "its settings.json")?;
        variables.overlay(&Variables::from_json(&settings.env));
        if inputs.base_url().is_some() && variables.get(BASE_URL) != inputs.base_url() {
            return Err(UserError::new(
                format!(
                    "its managed settings set {BASE_URL}, which outranks this seat's `base_url`"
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

    fn is_on(&self, name: &str) -> bool {
        let value = self
            .variables
            .get(name)
            .unwrap_or_default()
            .trim()
            .to_lowercase();
        ["1", "true", "yes", "on"].contains(&value.as_str())
    }

    fn helper(&self, setting: &'static str, line: &str, output: Output) -> Helper {
        Helper::new(
            setting,
            shell_command(line),
            output,
            self.inputs.machine,
            &self.variables,
        )
    }

    fn carry_beginning_with(&self, route: &mut Route, beginnings: &[&str]) {
        for (name, value) in self.variables.iter() {
            if beginnings
                .iter()
                .any(|beginning| name.starts_with(beginning))
            {
                route.variables.set(name, value);
            }
        }
    }

    fn through_cloud(
        &self,
        route: &mut Route,
        cloud: (Cloud, &str, &str, &str),
    ) -> Result<(), UserError> {
        let (cloud, name, switch, prefix) = cloud;
        let machine = self.inputs.machine;
        self.inputs.refuse_named_key(name)?;
        let skip_auth = format!("CLAUDE_CODE_SKIP_{switch}_AUTH");
        route.carry(
            &self.variables,
            &[&format!("CLAUDE_CODE_USE_{switch}"), &skip_auth],
        );
        self.carry_beginning_with(route, &[prefix]);
        self.carry_models(route);
        route.billing = Some(Billing::key(format!("your {name} account")));

        let has_own_key = ["API_KEY", "AUTH_TOKEN"]
            .iter()
            .any(|key| self.variables.has(&format!("{prefix}{key}")));
        let needs_credentials = !self.is_on(&skip_auth) && !has_own_key;
        let hosts = match cloud {
            Cloud::Bedrock | Cloud::Mantle | Cloud::AnthropicAws => {
                self.through_aws(route, cloud, name, needs_credentials)?
            }
            Cloud::Vertex | Cloud::AnthropicGoogle => {
                if needs_credentials {
                    authorize_google(route, name, &self.variables, machine)?;
                }
                self.carry_beginning_with(route, &["CLOUD_ML_REGION", "VERTEX_REGION_"]);
                if cloud == Cloud::Vertex {
                    self.vertex_hosts()
                } else {
                    vec!["claude.googleapis.com".into()]
                }
            }
            Cloud::Foundry if needs_credentials => {
                return Err(UserError::new(
                    "it is set up for Microsoft Foundry with an Entra ID login, which a reviewer cannot use",
                    "set ANTHROPIC_FOUNDRY_API_KEY or ANTHROPIC_FOUNDRY_AUTH_TOKEN",
                ));
            }
            Cloud::Foundry => {
                let resource = self.variables.get("ANTHROPIC_FOUNDRY_RESOURCE");
                resource
                    .map(|resource| format!("{resource}.services.ai.azure.com"))
                    .into_iter()
                    .collect()
            }
        };
        // A gateway in front of a cloud takes a token of its own.
        if self.is_on(&skip_auth) {
            route.carry(&self.variables, &[AUTH_TOKEN]);
            self.add_key_helper(route, &[AUTH_TOKEN]);
        }
        route
            .login_hint
            .get_or_insert_with(|| format!("check your credentials for {name}"));

        let url_variable = format!("{prefix}BASE_URL");
        if let Some(url) = self.variables.get(&url_variable) {
            return route.send_to(url, &url_variable);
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

    /// Returns the hosts that get the code, unless the user has named a server.
    fn through_aws(
        &self,
        route: &mut Route,
        cloud: Cloud,
        name: &str,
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
                        Output::AwsCredentials,
                    ));
                }
                _ => profile.authorize(route, name, &self.variables, self.inputs.machine)?,
            }
        }
        let mantle = format!("bedrock-mantle.{region}.api.aws");
        if cloud == Cloud::Mantle {
            return Ok(vec![mantle]);
        }
        if cloud == Cloud::AnthropicAws {
            return Ok(vec![format!("aws-external-anthropic.{region}.api.aws")]);
        }
        // This one lists the account's models.
        route.allow(&[&format!("bedrock.{region}.amazonaws.com")]);
        // With both switched on, the name of the model decides between them.
        if self.is_on("CLAUDE_CODE_USE_MANTLE") {
            route.carry(
                &self.variables,
                &["CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_SKIP_MANTLE_AUTH"],
            );
            let setting = "ANTHROPIC_BEDROCK_MANTLE_BASE_URL";
            route.send_to_either(self.variables.get(setting), setting, &mantle)?;
        }
        Ok(vec![format!("bedrock-runtime.{region}.amazonaws.com")])
    }

    /// Single models may have regions of their own.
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

    /// To Anthropic, or to a gateway that speaks its API.
    fn through_api(&self, route: &mut Route) -> Result<(), UserError> {
        if let Some(name) = UNSUPPORTED.iter().find(|name| self.variables.has(name)) {
            return Err(UserError::new(
                format!("it is set up through {name}, which a reviewer cannot use"),
                "give it a seat with `base_url` and `env`",
            ));
        }
        route.carry(&self.variables, &[BASE_URL]);
        route.send_to_either(self.variables.get(BASE_URL), BASE_URL, VENDOR)?;
        let is_gateway = route.base_url.is_some();
        if is_gateway && self.inputs.base_url().is_none() {
            self.carry_models(route);
            route.served_model = self.served_model();
        }
        if let Some(key) = self.inputs.key {
            self.use_keys(route, &self.inputs.machine.shell, &[key]);
            return Ok(());
        }

        let status = self.status();
        let mut keys = Vec::new();
        for name in [AUTH_TOKEN, API_KEY, OAUTH_TOKEN] {
            let may_use_shell = is_gateway || (self.inputs.is_detected && !status.logged_in);
            if self.variables.has(name) && (may_use_shell || self.is_chosen(name)) {
                keys.push(name);
            }
        }
        if self.settings.api_key_helper.is_some() {
            keys.retain(|name| *name != OAUTH_TOKEN);
        }
        self.use_keys(route, &self.variables, &keys);
        // It sends what the helper prints in each header that no variable fills.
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

    /// Whether the user has chosen the key in `name` for Claude Code. One that is only in the shell
    /// may be there for another program, and does not move the bill from a subscription to a key.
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
        route.carry(source, keys);
        let Some(first) = keys.first() else { return };
        route.bill_key(first);
        if *first == OAUTH_TOKEN {
            route.billing = Some(Billing::subscription(format!(
                "the subscription of the token in {first}"
            )));
        }
    }

    fn add_key_helper(&self, route: &mut Route, variables: &[&'static str]) {
        let unset: Vec<&str> = variables
            .iter()
            .copied()
            .filter(|name| !route.variables.has(name))
            .collect();
        if let Some(line) = &self.settings.api_key_helper
            && !unset.is_empty()
        {
            route.add_helper(self.helper("apiKeyHelper", line, Output::Key(unset)));
        }
    }

    fn status(&self) -> Status {
        let text = self.inputs.login_status.unwrap_or_default();
        let json = &text[text.find('{').unwrap_or(text.len())..];
        let status: Status = match serde_json::Deserializer::from_str(json).into_iter().next() {
            Some(Ok(status)) => status,
            _ => return Status::default(),
        };
        // The command reads the user's settings, which a seat with its own `base_url` does without.
        let is_from_settings =
            ["api_key_helper", "third_party"].contains(&status.auth_method.as_str());
        if is_from_settings && self.inputs.base_url().is_some() {
            Status::default()
        } else {
            status
        }
    }

    fn use_login(&self, route: &mut Route, status: &Status) -> Result<(), UserError> {
        if !["", "firstParty"].contains(&status.api_provider.as_str()) {
            return self.use_hidden_provider(route, &status.api_provider);
        }
        route.uses_login = true;
        route.allow(&["platform.claude.com", "claude.ai"]);
        if !status.logged_in {
            return Ok(());
        }
        route.billing = Some(
            if status.auth_method.contains("key") || status.api_key_source.is_some() {
                Billing::key("the API key stored in Claude Code")
            } else {
                Billing::subscription("your Claude subscription")
            },
        );
        Ok(())
    }

    /// A wrapper script or a device policy has chosen `provider`. Only the user can say where that
    /// is.
    fn use_hidden_provider(&self, route: &mut Route, provider: &str) -> Result<(), UserError> {
        if self.inputs.seat.hosts.is_empty() {
            return Err(UserError::new(
                format!(
                    "it says that it uses {provider}, but neither its settings nor the shell say at which host"
                ),
                "name its servers in `hosts`",
            ));
        }
        *route = Route::default();
        route.destinations = self
            .inputs
            .seat
            .hosts
            .iter()
            .map(|host| host.endpoint.clone())
            .collect();
        route.billing = Some(Billing::key(format!("your {provider} account")));
        Ok(())
    }

    /// Another server has its own names for the models.
    fn carry_models(&self, route: &mut Route) {
        self.carry_beginning_with(route, &SERVER_VARIABLES);
        if let Some(model) = self
            .variables
            .get("ANTHROPIC_MODEL")
            .or(self.settings.model.as_deref())
        {
            route.variables.set("ANTHROPIC_MODEL", model);
        }
    }

    fn served_model(&self) -> Option<String> {
        let chosen = self
            .inputs
            .seat
            .model
            .as_deref()
            .or(self.variables.get("ANTHROPIC_MODEL"));
        let chosen = chosen
            .or(self.settings.model.as_deref())
            .unwrap_or("default");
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

    fn carry_client(&self, route: &mut Route) -> Result<(), UserError> {
        route.carry(&self.variables, &CLIENT_FILES);
        route.carry(
            &self.variables,
            &[HEADERS, "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"],
        );
        route.read.extend(
            CLIENT_FILES
                .iter()
                .filter_map(|name| self.variables.get(name))
                .map(Into::into),
        );
        if let Some(line) = &self.settings.custom_headers_helper {
            let fixed = self.variables.get(HEADERS).unwrap_or_default().to_owned();
            route.helpers.push(self.helper(
                "customHeadersHelper",
                line,
                Output::Headers {
                    variable: HEADERS,
                    fixed,
                },
            ));
        }
        route.carry_network(&self.variables, self.inputs)
    }

    /// Hands on what no variable can. Without a sandbox it also reads the `env` of the real
    /// `.claude.json`, even when restricted, and only `--settings` outranks that.
    fn pin(&self, route: &mut Route) {
        let mut settings = serde_json::Map::new();
        let mut pinned = serde_json::Map::new();
        for (name, value) in Variables::from_json(&self.state.env).iter() {
            let chosen = route.variables.get(name).unwrap_or_default();
            if (name.starts_with("ANTHROPIC_") || name.starts_with("CLAUDE_CODE_USE_"))
                && chosen != value
            {
                pinned.insert(name.to_owned(), chosen.into());
            }
        }
        if !pinned.is_empty() {
            settings.insert("env".into(), pinned.into());
        }
        if let Some(overrides) = &self.settings.model_overrides {
            settings.insert("modelOverrides".into(), overrides.clone());
        }
        // An ACP bridge has no such option, and reads the settings by itself.
        if !settings.is_empty() && self.inputs.seat.agent != Agent::Acp {
            route.settings = Some((SettingsPlace::Option("--settings"), settings.into()));
        }
    }
}

fn managed_settings(machine: &Machine) -> Result<Value, UserError> {
    let folder = machine.system_folder("claude-code", "ClaudeCode");
    let mut settings = read_json(&folder.join("managed-settings.json"))?;
    let entries = std::fs::read_dir(folder.join("managed-settings.d"))
        .into_iter()
        .flatten()
        .flatten();
    let mut additions: Vec<_> = entries.map(|entry| entry.path()).collect();
    additions.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "json")
    });
    additions.sort();
    for path in additions {
        merge(&mut settings, read_json(&path)?);
    }
    Ok(settings)
}
