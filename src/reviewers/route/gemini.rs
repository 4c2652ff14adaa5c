//! Gemini CLI's route.
//!
//! `security.auth.selectedType` selects the login method. It is read from the system defaults, the
//! user's settings and the system settings, with later ones taking precedence. If it is unset,
//! variables select the method. `~/.gemini/.env`, or else `~/.env`, adds to the shell's variables.
//!
//! Gemini CLI always runs in a private home. That keeps the user's hooks out. It is also the only
//! way to give it settings, since it skips a system file that root does not own.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::cloud::{authorize_google, vertex_host};
use super::settings_files::{
    deserialize_settings, merge, pick_keys, read_dotenv, read_json, read_text,
};
use super::variables::Variables;
use super::{PrivateFile, Route, RouteInputs, SettingsPlace};
use crate::model::{Billing, UserError};

const API_KEY: &str = "GEMINI_API_KEY";
const BASE_URL: &str = "GOOGLE_GEMINI_BASE_URL";
const PROJECT_VARIABLES: [&str; 2] = ["GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID"];
const REQUEST_VARIABLES: [&str; 3] = [
    "GEMINI_CLI_CUSTOM_HEADERS",
    "GEMINI_API_KEY_AUTH_MECHANISM",
    "GOOGLE_GENAI_API_VERSION",
];

// The values of `security.auth.selectedType` that a reviewer can use.
const AUTH_API_KEY: &str = "gemini-api-key";
const AUTH_ACCOUNT: &str = "oauth-personal";
const AUTH_VERTEX: &str = "vertex-ai";

const ACCOUNT_FILE: &str = ".gemini/oauth_creds.json";
/// Where Gemini CLI stores credentials on a system without a keychain.
const KEYCHAIN_FILE: &str = ".gemini/gemini-credentials.json";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Auth {
    selected_type: Option<String>,
    enforced_type: Option<String>,
}

/// Everything that determines the route, read from the shell and from the agent's own files.
struct Setup<'a> {
    inputs: &'a RouteInputs<'a>,
    home: PathBuf,
    variables: Variables,
}

pub fn resolve(inputs: &RouteInputs) -> Result<Route, UserError> {
    let setup = Setup::read(inputs)?;
    let merged = setup.read_settings()?;
    let auth: Auth = deserialize_settings(
        merged.pointer("/security/auth").unwrap_or(&json!({})),
        "its settings.json",
    )?;
    let method = setup.choose_method(auth.selected_type.as_deref())?;
    if let Some(enforced) = auth.enforced_type
        && enforced != method
    {
        return Err(UserError::new(
            format!("its settings allow only the login `{enforced}`, and it would use `{method}`"),
            "run `gemini` and log in that way",
        ));
    }

    let mut route = Route::with_private_home("GEMINI_CLI_HOME");
    match method {
        AUTH_API_KEY => setup.use_api_key(
            &mut route,
            auth.selected_type.as_deref() == Some(AUTH_API_KEY),
        )?,
        AUTH_ACCOUNT => setup.use_account(&mut route)?,
        AUTH_VERTEX => setup.use_vertex(&mut route)?,
        other => {
            return Err(UserError::new(
                format!("it logs in through `{other}`, which a reviewer cannot use"),
                "run `gemini` and choose an API key, Vertex AI or a Google account",
            ));
        }
    }
    let mut settings = json!({});
    if inputs.base_url().is_none() {
        settings = pick_keys(&merged, &["model", "modelConfigs", "billing"]);
        route.forward(&setup.variables, &["GEMINI_MODEL"]);
    }
    merge(
        &mut settings,
        json!({
            "security": {"auth": {"selectedType": method}},
            "privacy": {"usageStatisticsEnabled": false},
        }),
    );
    route.settings = Some((SettingsPlace::File(".gemini/settings.json"), settings));
    route.forward(&setup.variables, &REQUEST_VARIABLES);
    route.forward_network_settings(&setup.variables, inputs)?;
    Ok(route)
}

impl<'a> Setup<'a> {
    fn read(inputs: &'a RouteInputs<'a>) -> Result<Self, UserError> {
        let home = inputs.machine.path_in_variable_or("GEMINI_CLI_HOME", "")?;
        let from_file = match read_dotenv(&home.join(".gemini/.env"))? {
            Some(variables) => variables,
            None => read_dotenv(&home.join(".env"))?.unwrap_or_default(),
        };
        let mut variables;
        if let Some(url) = inputs.base_url() {
            variables = inputs.reviewer_variables();
            variables.set(BASE_URL, url);
            let is_for_another_server = from_file
                .get(BASE_URL)
                .is_some_and(|other_url| other_url != url);
            if let Some(key) = from_file.get(API_KEY)
                && inputs.key_variable.is_none()
                && !is_for_another_server
            {
                variables.set(API_KEY, key);
            }
        } else {
            variables = from_file;
            variables.overlay(&inputs.machine.shell);
        }
        Ok(Self {
            inputs,
            home,
            variables,
        })
    }

    fn read_settings(&self) -> Result<Value, UserError> {
        let machine = self.inputs.machine;
        let default_path = machine
            .system_folder("gemini-cli", "GeminiCli")
            .join("settings.json");
        let system = machine
            .path_in_variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH")?
            .unwrap_or(default_path);
        let default_path = system.with_file_name("system-defaults.json");
        let defaults = machine
            .path_in_variable("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")?
            .unwrap_or(default_path);
        let mut settings = read_system_file(&defaults)?;
        merge(
            &mut settings,
            read_json(&self.home.join(".gemini/settings.json"))?,
        );
        merge(&mut settings, read_system_file(&system)?);
        Ok(settings)
    }

    /// Chooses the login method. `selected` is `security.auth.selectedType` from the settings.
    fn choose_method<'b>(&self, selected: Option<&'b str>) -> Result<&'b str, UserError> {
        if self.inputs.base_url().is_some() {
            return Ok(AUTH_API_KEY);
        }
        let is_true = |name| self.variables.get(name) == Some("true");
        let method = match selected {
            Some("gateway") => AUTH_API_KEY,
            Some(method) if !method.is_empty() => method,
            _ if is_true("GOOGLE_GENAI_USE_GCA") => AUTH_ACCOUNT,
            _ if is_true("GOOGLE_GENAI_USE_VERTEXAI") => AUTH_VERTEX,
            _ if self.variables.first_of(&[BASE_URL, API_KEY]).is_some() => AUTH_API_KEY,
            _ if self.home.join(ACCOUNT_FILE).exists() => AUTH_ACCOUNT,
            _ => AUTH_API_KEY,
        };
        if method == AUTH_VERTEX {
            self.inputs.refuse_named_key("Google Vertex AI")?;
        }
        if method != AUTH_ACCOUNT {
            return Ok(method);
        }
        if self.inputs.key_variable.is_some() {
            return Ok(AUTH_API_KEY);
        }
        // Google serves only accounts with a Code Assist licence, and those always set a project.
        if self.variables.first_of(&PROJECT_VARIABLES).is_some() {
            return Ok(AUTH_ACCOUNT);
        }
        if self.variables.has(API_KEY) && self.inputs.is_detected {
            return Ok(AUTH_API_KEY);
        }
        let hint = if self.inputs.is_detected {
            "set GEMINI_API_KEY, or GOOGLE_CLOUD_PROJECT if the account has a licence for Code \
             Assist"
        } else {
            "list GEMINI_API_KEY in `env`, or set GOOGLE_CLOUD_PROJECT if the account has a \
             licence for Code Assist"
        };
        Err(UserError::new(
            "it is logged in with a personal Google account, \
             which Google no longer serves through Gemini CLI",
            hint,
        ))
    }

    /// Sets up the route for an API key. `is_selected` says that the user has chosen a key in the
    /// agent's own settings.
    fn use_api_key(&self, route: &mut Route, is_selected: bool) -> Result<(), UserError> {
        route.forward(&self.variables, &[BASE_URL]);
        route.send_to_url_or_vendor(
            self.variables.get(BASE_URL),
            BASE_URL,
            "generativelanguage.googleapis.com",
        )?;
        let is_only_in_shell =
            self.inputs.machine.shell.has(API_KEY) && !is_selected && route.base_url.is_none();
        let may_use_shell = self.inputs.is_detected || self.inputs.key_variable.is_some();
        if self.variables.has(API_KEY) && (!is_only_in_shell || may_use_shell) {
            route.use_key(&self.variables, API_KEY);
        } else if is_selected {
            // A key that the user typed is in the keychain, or in a file where there is none.
            let is_in_file = self.copy_to_private_home(route, KEYCHAIN_FILE)?;
            if !is_in_file && self.inputs.machine.is_macos {
                route.use_keyring(self.inputs, "set GEMINI_API_KEY");
            } else if !is_in_file {
                return Err(UserError::new(
                    "it is set to use an API key, which is in no variable or file that a \
                     reviewer can reach",
                    "set GEMINI_API_KEY, in the shell or in ~/.gemini/.env",
                ));
            }
            route.billing = Some(Billing::key("the API key stored in Gemini CLI"));
        } else if route.base_url.is_some() {
            // Gemini CLI requires a key even if the server does not.
            route.variables.set(API_KEY, "none");
        }
        Ok(())
    }

    fn use_account(&self, route: &mut Route) -> Result<(), UserError> {
        let endpoint = self.variables.get("CODE_ASSIST_ENDPOINT");
        route.send_to_url_or_vendor(
            endpoint,
            "CODE_ASSIST_ENDPOINT",
            "cloudcode-pa.googleapis.com",
        )?;
        route.allow_hosts(&["oauth2.googleapis.com", "www.googleapis.com"]);
        route.forward(&self.variables, &PROJECT_VARIABLES);
        route.forward(
            &self.variables,
            &[
                "CODE_ASSIST_ENDPOINT",
                "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE",
            ],
        );
        // Google's refresh tokens do not rotate, so refreshed tokens need not be copied back.
        for file in [ACCOUNT_FILE, KEYCHAIN_FILE, ".gemini/google_accounts.json"] {
            self.copy_to_private_home(route, file)?;
        }
        route.billing = Some(Billing::subscription("your Google account"));
        Ok(())
    }

    fn use_vertex(&self, route: &mut Route) -> Result<(), UserError> {
        let url_variable = "GOOGLE_VERTEX_BASE_URL";
        route.forward(&self.variables, &PROJECT_VARIABLES);
        route.forward(&self.variables, &["GOOGLE_CLOUD_LOCATION", url_variable]);
        let location = self
            .variables
            .get("GOOGLE_CLOUD_LOCATION")
            .unwrap_or("global");
        let host;
        if self.variables.has("GOOGLE_API_KEY") {
            route.use_key(&self.variables, "GOOGLE_API_KEY");
            // With a key, only the two multi-region locations have hosts of their own.
            host = match location {
                "us" | "eu" => vertex_host(location),
                _ => vertex_host("global"),
            };
        } else {
            authorize_google(
                route,
                "Google Vertex AI",
                &self.variables,
                self.inputs.machine,
            )?;
            route.billing = Some(Billing::key("your Google Vertex AI account"));
            host = vertex_host(location);
        }
        route.send_to_url_or_vendor(self.variables.get(url_variable), url_variable, &host)
    }

    /// Copies a file from the agent's real home. Returns whether there is such a file.
    fn copy_to_private_home(
        &self,
        route: &mut Route,
        path: &'static str,
    ) -> Result<bool, UserError> {
        let Some(text) = read_text(&self.home.join(path))? else {
            return Ok(false);
        };
        route.files.push(PrivateFile {
            path,
            content: text.into_bytes(),
            variable: None,
        });
        Ok(true)
    }
}

/// Reads a system settings file. Like Gemini CLI, ignores the file unless root owns it.
fn read_system_file(path: &Path) -> Result<Value, UserError> {
    if path.metadata().is_ok_and(|file| file.uid() == 0) {
        read_json(path)
    } else {
        Ok(json!({}))
    }
}
