//! Credentials for AWS and Google Cloud, which several agents find through those clouds' own files.

use std::path::{Path, PathBuf};

use configparser::ini::Ini;

use super::Route;
use super::credential_helper::{CredentialHelper, HelperOutput, shell_command};
use super::machine::Machine;
use super::settings_files::{read_text, unreadable_error};
use super::variables::Variables;
use crate::model::UserError;

const AWS_KEYS: [&str; 3] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
];

/// One profile from `~/.aws`. The agent gets this profile's credentials, but not the files, which
/// also hold those of other profiles.
pub struct AwsProfile {
    name: String,
    /// The settings of the profile, with their names in upper case.
    settings: Variables,
}

impl AwsProfile {
    /// Reads the profile `name`, or else the one that the variables choose.
    pub fn read(
        name: Option<&str>,
        variables: &Variables,
        machine: &Machine,
    ) -> Result<Self, UserError> {
        let name = name.or(variables.get("AWS_PROFILE")).unwrap_or("default");
        let config_section = if name == "default" {
            name.to_owned()
        } else {
            format!("profile {name}")
        };
        let files = [
            ("AWS_CONFIG_FILE", ".aws/config", config_section.as_str()),
            ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials", name),
        ];
        let mut settings = Variables::default();
        for (variable, default_path, section) in files {
            let path = machine
                .home
                .join(variables.get(variable).unwrap_or(default_path));
            let mut ini = Ini::new_cs();
            // A `credential_process` may have `;` or `#` in its command.
            ini.set_inline_comment_symbols(Some(&[]));
            let mut sections = ini
                .read(read_text(&path)?.unwrap_or_default())
                .map_err(|reason| unreadable_error(path.display(), &reason))?;
            for (key, value) in sections.remove(section).unwrap_or_default() {
                settings.set(&key.to_uppercase(), &value.unwrap_or_default());
            }
        }
        Ok(Self {
            name: name.to_owned(),
            settings,
        })
    }

    pub fn region<'a>(&'a self, variables: &'a Variables) -> &'a str {
        variables
            .first_of(&["AWS_REGION", "AWS_DEFAULT_REGION"])
            .or(self.settings.get("REGION"))
            .unwrap_or("us-east-1")
    }

    /// Gives the route its credentials, in the order in which AWS's own tools look for them.
    pub fn authorize(
        &self,
        route: &mut Route,
        service: &str,
        variables: &Variables,
        machine: &Machine,
    ) -> Result<(), UserError> {
        route.login_hint = Some("check your AWS credentials".into());
        route.forward_file(variables, "AWS_CA_BUNDLE");
        if variables.has("AWS_BEARER_TOKEN_BEDROCK") {
            route.forward(variables, &["AWS_BEARER_TOKEN_BEDROCK"]);
        } else if variables.has("AWS_ACCESS_KEY_ID") {
            route.forward(variables, &AWS_KEYS);
        } else if self.is_indirect() || !self.settings.has("AWS_ACCESS_KEY_ID") {
            route.add_helper(self.helper(service, variables, machine)?);
        } else {
            route.forward(&self.settings, &AWS_KEYS);
        }
        Ok(())
    }

    /// Whether the profile uses a role or SSO, so that credentials must be fetched even if it has
    /// keys.
    fn is_indirect(&self) -> bool {
        self.settings
            .first_of(&["ROLE_ARN", "SSO_SESSION", "SSO_START_URL"])
            .is_some()
    }

    /// The command that prints the profile's credentials.
    fn helper(
        &self,
        service: &str,
        variables: &Variables,
        machine: &Machine,
    ) -> Result<CredentialHelper, UserError> {
        if let Some(line) = self.settings.get("CREDENTIAL_PROCESS")
            && !self.is_indirect()
        {
            let command = shell_command(line);
            return Ok(CredentialHelper::new(
                "credential_process",
                command,
                HelperOutput::AwsCredentials,
                machine,
                variables,
            ));
        }
        let folders = std::env::split_paths(machine.shell.get("PATH").unwrap_or_default());
        let mut candidates = folders.map(|folder| folder.join("aws"));
        let Some(aws) = candidates.find(|path| path.is_absolute() && path.is_file()) else {
            return Err(UserError::new(
                format!(
                    "it is set up for {service}, and the AWS profile `{}` has no keys of its own",
                    self.name
                ),
                "install the AWS CLI, which can get them, or export AWS credentials",
            ));
        };
        let mut command = vec![aws.display().to_string()];
        command
            .extend(["configure", "export-credentials", "--format", "process"].map(String::from));
        // Passing `--profile default` would disable the fallback to the machine's instance role.
        if self.name != "default" {
            command.extend(["--profile".to_owned(), self.name.clone()]);
        }
        Ok(CredentialHelper::new(
            "`aws configure export-credentials`",
            command,
            HelperOutput::AwsCredentials,
            machine,
            variables,
        ))
    }
}

/// Gives the route Google's application default credentials.
pub fn authorize_google(
    route: &mut Route,
    service: &str,
    variables: &Variables,
    machine: &Machine,
) -> Result<(), UserError> {
    let gcloud = Path::new(variables.get("CLOUDSDK_CONFIG").unwrap_or(".config/gcloud"));
    let path = match variables.get("GOOGLE_APPLICATION_CREDENTIALS") {
        Some(path) => PathBuf::from(path),
        None => gcloud.join("application_default_credentials.json"),
    };
    let file = machine.home.join(path);
    let hint = "run `gcloud auth application-default login`";
    if !file.is_file() {
        return Err(UserError::new(
            format!(
                "it is set up for {service}, and there are no Google credentials in {}",
                file.display()
            ),
            format!("{hint}, or set GOOGLE_APPLICATION_CREDENTIALS"),
        ));
    }
    route
        .variables
        .set("GOOGLE_APPLICATION_CREDENTIALS", &file.to_string_lossy());
    route.forward(
        variables,
        &[
            "GOOGLE_CLOUD_PROJECT",
            "GCLOUD_PROJECT",
            "GOOGLE_CLOUD_QUOTA_PROJECT",
        ],
    );
    route.readable_files.push(file);
    route.allow_hosts(&[
        "oauth2.googleapis.com",
        "www.googleapis.com",
        "sts.googleapis.com",
        "iamcredentials.googleapis.com",
    ]);
    route.login_hint = Some(hint.into());
    Ok(())
}

pub fn vertex_host(location: &str) -> String {
    match location {
        "global" => "aiplatform.googleapis.com".into(),
        "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
        _ => format!("{location}-aiplatform.googleapis.com"),
    }
}
