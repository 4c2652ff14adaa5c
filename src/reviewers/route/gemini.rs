//! Gemini CLI's route.
//!
//! `security.auth.selectedType` decides, from the system defaults, the user's settings and the
//! system settings in rising order. Only without it do variables decide. `~/.gemini/.env`, or else
//! `~/.env`, adds to the shell.
//!
//! It always runs in a private home. That keeps the user's hooks out, and is the one place where it
//! takes settings from us: it skips a system file that root does not own.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::cloud::{authorize_google, vertex_host};
use super::machine::{Variables, merge, only, read_dotenv, read_json, read_text, typed};
use super::{Inputs, PrivateFile, Route, SettingsPlace};
use crate::model::{Billing, UserError};

const API_KEY: &str = "GEMINI_API_KEY";
const BASE_URL: &str = "GOOGLE_GEMINI_BASE_URL";
const PROJECT: [&str; 2] = ["GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID"];
const REQUEST_VARIABLES: [&str; 3] = [
    "GEMINI_CLI_CUSTOM_HEADERS",
    "GEMINI_API_KEY_AUTH_MECHANISM",
    "GOOGLE_GENAI_API_VERSION",
];

const WITH_KEY: &str = "gemini-api-key";
const WITH_ACCOUNT: &str = "oauth-personal";
const WITH_VERTEX: &str = "vertex-ai";

const ACCOUNT_FILE: &str = ".gemini/oauth_creds.json";
/// It uses this where the system has no keychain.
const KEYCHAIN_FILE: &str = ".gemini/gemini-credentials.json";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Auth {
    selected_type: Option<String>,
    enforced_type: Option<String>,
}

struct Setup<'a> {
    inputs: &'a Inputs<'a>,
    home: PathBuf,
    variables: Variables,
}

pub fn resolve(inputs: &Inputs) -> Result<Route, UserError> {
    let setup = Setup::read(inputs)?;
    let merged = setup.settings()?;
    let auth: Auth = typed(
        merged.pointer("/security/auth").unwrap_or(&json!({})),
        "its settings.json",
    )?;
    let method = setup.choose_method(auth.selected_type.as_deref())?;
    if let Some(enforced) = auth.enforced_type.filter(|enforced| enforced != method) {
        return Err(UserError::new(
            format!("its settings allow only the login `{enforced}`, and it would use `{method}`"),
            "run `gemini` and log in that way",
        ));
    }

    let mut route = Route {
        home_variable: Some("GEMINI_CLI_HOME"),
        ..Route::default()
    };
    match method {
        WITH_KEY => setup.with_key(&mut route, auth.selected_type.as_deref() == Some(WITH_KEY))?,
        WITH_ACCOUNT => setup.with_account(&mut route)?,
        WITH_VERTEX => setup.with_vertex(&mut route)?,
        other => {
            return Err(UserError::new(
                format!("it logs in through `{other}`, which a reviewer cannot use"),
                "run `gemini` and choose an API key, Vertex AI or a Google account",
            ));
        }
    }
    let mut settings = json!({});
    if inputs.base_url().is_none() {
        settings = only(&merged, &["model", "modelConfigs", "billing"]);
        route.carry(&setup.variables, &["GEMINI_MODEL"]);
    }
    merge(
        &mut settings,
        json!({"security": {"auth": {"selectedType": method}}, "privacy": {"usageStatisticsEnabled": false}}),
    );
    route.settings = Some((SettingsPlace::File(".gemini/settings.json"), settings));
    route.carry(&setup.variables, &REQUEST_VARIABLES);
    route.carry_network(&setup.variables, inputs)?;
    Ok(route)
}

impl<'a> Setup<'a> {
    fn read(inputs: &'a Inputs<'a>) -> Result<Self, UserError> {
        let home = inputs.machine.path_or("GEMINI_CLI_HOME", "")?;
        let from_file = match read_dotenv(&home.join(".gemini/.env"))? {
            Some(variables) => variables,
            None => read_dotenv(&home.join(".env"))?.unwrap_or_default(),
        };
        let mut variables;
        if let Some(url) = inputs.base_url() {
            variables = inputs.seat_variables();
            variables.set(BASE_URL, url);
            let is_for_another_server = from_file.get(BASE_URL).is_some_and(|own| own != url);
            if let Some(key) = from_file.get(API_KEY)
                && inputs.key.is_none()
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

    fn settings(&self) -> Result<Value, UserError> {
        let machine = self.inputs.machine;
        let usual = machine
            .system_folder("gemini-cli", "GeminiCli")
            .join("settings.json");
        let system = machine
            .path_in("GEMINI_CLI_SYSTEM_SETTINGS_PATH")?
            .unwrap_or(usual);
        let usual = system.with_file_name("system-defaults.json");
        let defaults = machine
            .path_in("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")?
            .unwrap_or(usual);
        let mut settings = read_system_file(&defaults)?;
        merge(
            &mut settings,
            read_json(&self.home.join(".gemini/settings.json"))?,
        );
        merge(&mut settings, read_system_file(&system)?);
        Ok(settings)
    }

    fn choose_method<'b>(&self, selected: Option<&'b str>) -> Result<&'b str, UserError> {
        if self.inputs.base_url().is_some() {
            return Ok(WITH_KEY);
        }
        let is_true = |name| self.variables.get(name) == Some("true");
        let method = match selected {
            Some("gateway") => WITH_KEY,
            Some(method) if !method.is_empty() => method,
            _ if is_true("GOOGLE_GENAI_USE_GCA") => WITH_ACCOUNT,
            _ if is_true("GOOGLE_GENAI_USE_VERTEXAI") => WITH_VERTEX,
            _ if self.variables.first(&[BASE_URL, API_KEY]).is_some() => WITH_KEY,
            _ if self.home.join(ACCOUNT_FILE).exists() => WITH_ACCOUNT,
            _ => WITH_KEY,
        };
        if method == WITH_VERTEX {
            self.inputs.refuse_named_key("Google Vertex AI")?;
        }
        if method != WITH_ACCOUNT {
            return Ok(method);
        }
        if self.inputs.key.is_some() {
            return Ok(WITH_KEY);
        }
        // An account with a licence for Code Assist names its project. Google no longer serves any
        // other.
        if self.variables.first(&PROJECT).is_some() {
            return Ok(WITH_ACCOUNT);
        }
        if self.variables.has(API_KEY) && self.inputs.is_detected {
            return Ok(WITH_KEY);
        }
        Err(UserError::new(
            "it is logged in with a personal Google account, which Google no longer serves through Gemini CLI",
            if self.inputs.is_detected {
                "set GEMINI_API_KEY, or GOOGLE_CLOUD_PROJECT if the account has a licence for Code Assist"
            } else {
                "list GEMINI_API_KEY in `env`, or set GOOGLE_CLOUD_PROJECT if the account has a licence for Code Assist"
            },
        ))
    }

    /// `is_selected` says that the user has chosen a key in the agent's own settings.
    fn with_key(&self, route: &mut Route, is_selected: bool) -> Result<(), UserError> {
        route.carry(&self.variables, &[BASE_URL]);
        route.send_to_either(
            self.variables.get(BASE_URL),
            BASE_URL,
            "generativelanguage.googleapis.com",
        )?;
        let is_only_in_shell =
            self.inputs.machine.shell.has(API_KEY) && !is_selected && route.base_url.is_none();
        if self.variables.has(API_KEY)
            && (!is_only_in_shell || self.inputs.is_detected || self.inputs.key.is_some())
        {
            route.use_key(&self.variables, API_KEY);
        } else if is_selected {
            // A key that the user typed is in the keychain, or in a file where there is none.
            let is_in_file = self.copy(route, KEYCHAIN_FILE)?;
            if !is_in_file && self.inputs.machine.is_macos {
                route.use_keyring(self.inputs, "set GEMINI_API_KEY");
            } else if !is_in_file {
                return Err(UserError::new(
                    "it is set to use an API key, which is in no variable or file that a reviewer can reach",
                    "set GEMINI_API_KEY, in the shell or in ~/.gemini/.env",
                ));
            }
            route.billing = Some(Billing::key("the API key stored in Gemini CLI"));
        } else if route.base_url.is_some() {
            // It wants a key even where its server needs none.
            route.variables.set(API_KEY, "none");
        }
        Ok(())
    }

    fn with_account(&self, route: &mut Route) -> Result<(), UserError> {
        let endpoint = self.variables.get("CODE_ASSIST_ENDPOINT");
        route.send_to_either(
            endpoint,
            "CODE_ASSIST_ENDPOINT",
            "cloudcode-pa.googleapis.com",
        )?;
        route.allow(&["oauth2.googleapis.com", "www.googleapis.com"]);
        route.carry(&self.variables, &PROJECT);
        route.carry(
            &self.variables,
            &[
                "CODE_ASSIST_ENDPOINT",
                "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE",
            ],
        );
        // Google's refresh tokens do not rotate, so what the copy refreshes need not come back.
        for file in [ACCOUNT_FILE, KEYCHAIN_FILE, ".gemini/google_accounts.json"] {
            self.copy(route, file)?;
        }
        route.billing = Some(Billing::subscription("your Google account"));
        Ok(())
    }

    fn with_vertex(&self, route: &mut Route) -> Result<(), UserError> {
        let url_variable = "GOOGLE_VERTEX_BASE_URL";
        route.carry(&self.variables, &PROJECT);
        route.carry(&self.variables, &["GOOGLE_CLOUD_LOCATION", url_variable]);
        let location = self
            .variables
            .get("GOOGLE_CLOUD_LOCATION")
            .unwrap_or("global");
        let host;
        if self.variables.has("GOOGLE_API_KEY") {
            route.use_key(&self.variables, "GOOGLE_API_KEY");
            // With a key, only the two multi-region locations have hosts of their own.
            host = vertex_host(if ["us", "eu"].contains(&location) {
                location
            } else {
                "global"
            });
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
        route.send_to_either(self.variables.get(url_variable), url_variable, &host)
    }

    /// Copies a file of its own into the private home, and says whether there is one.
    fn copy(&self, route: &mut Route, path: &'static str) -> Result<bool, UserError> {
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

fn read_system_file(path: &Path) -> Result<Value, UserError> {
    if path.metadata().is_ok_and(|file| file.uid() == 0) {
        read_json(path)
    } else {
        Ok(json!({}))
    }
}
