//! Credentials for AWS and Google Cloud, which several agents find through those clouds' own files.

use std::path::{Path, PathBuf};

use configparser::ini::Ini;

use super::Route;
use super::helper::{Helper, Output, shell_command};
use super::machine::{Machine, Variables, read_text, unreadable};
use crate::model::UserError;

const AWS_KEYS: [&str; 3] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
];

/// One profile of `~/.aws`. Only its credentials go to the agent, and not the files with those of
/// every other.
pub struct AwsProfile {
    name: String,
    /// With their names in upper case.
    settings: Variables,
}

impl AwsProfile {
    /// The profile `name`, or else the one that the variables choose.
    pub fn read(
        name: Option<&str>,
        variables: &Variables,
        machine: &Machine,
    ) -> Result<Self, UserError> {
        let name = name.or(variables.get("AWS_PROFILE")).unwrap_or("default");
        let in_config = if name == "default" {
            name.to_owned()
        } else {
            format!("profile {name}")
        };
        let files = [
            ("AWS_CONFIG_FILE", ".aws/config", in_config.as_str()),
            ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials", name),
        ];
        let mut settings = Variables::default();
        for (variable, usual, section) in files {
            let path = machine.home.join(variables.get(variable).unwrap_or(usual));
            let mut ini = Ini::new_cs();
            // A `credential_process` may have `;` or `#` in its command.
            ini.set_inline_comment_symbols(Some(&[]));
            let mut sections = ini
                .read(read_text(&path)?.unwrap_or_default())
                .map_err(|why| unreadable(&path.display().to_string(), &why))?;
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
            .first(&["AWS_REGION", "AWS_DEFAULT_REGION"])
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
        route.carry(variables, &["AWS_CA_BUNDLE"]);
        route
            .read
            .extend(variables.get("AWS_CA_BUNDLE").map(PathBuf::from));
        if variables.has("AWS_BEARER_TOKEN_BEDROCK") {
            route.carry(variables, &["AWS_BEARER_TOKEN_BEDROCK"]);
        } else if variables.has("AWS_ACCESS_KEY_ID") {
            route.carry(variables, &AWS_KEYS);
        } else if self.is_indirect() || !self.settings.has("AWS_ACCESS_KEY_ID") {
            route.add_helper(self.helper(service, variables, machine)?);
        } else {
            route.carry(&self.settings, &AWS_KEYS);
        }
        Ok(())
    }

    /// Whether its credentials must be asked for, even if it also has keys of its own.
    fn is_indirect(&self) -> bool {
        self.settings
            .first(&["ROLE_ARN", "SSO_SESSION", "SSO_START_URL"])
            .is_some()
    }

    fn helper(
        &self,
        service: &str,
        variables: &Variables,
        machine: &Machine,
    ) -> Result<Helper, UserError> {
        if let Some(line) = self.settings.get("CREDENTIAL_PROCESS")
            && !self.is_indirect()
        {
            let command = shell_command(line);
            return Ok(Helper::new(
                "credential_process",
                command,
                Output::AwsCredentials,
                machine,
                variables,
            ));
        }
        let folders = std::env::split_paths(machine.shell.get("PATH").unwrap_or_default());
        let Some(aws) = folders
            .map(|folder| folder.join("aws"))
            .find(|path| path.is_absolute() && path.is_file())
        else {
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
        // Naming the default profile would rule out a machine's own role.
        if self.name != "default" {
            command.extend(["--profile".to_owned(), self.name.clone()]);
        }
        Ok(Helper::new(
            "`aws configure export-credentials`",
            command,
            Output::AwsCredentials,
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
    let usual = gcloud.join("application_default_credentials.json");
    let file = machine.home.join(
        variables
            .get("GOOGLE_APPLICATION_CREDENTIALS")
            .map_or(usual, PathBuf::from),
    );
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
    route.carry(
        variables,
        &[
            "GOOGLE_CLOUD_PROJECT",
            "GCLOUD_PROJECT",
            "GOOGLE_CLOUD_QUOTA_PROJECT",
        ],
    );
    route.read.push(file);
    route.allow(&[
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
