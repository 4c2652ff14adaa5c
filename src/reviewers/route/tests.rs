//! Resolves routes for made-up users, each with a home and a shell of their own.

use tempfile::TempDir;

use super::*;
use crate::config::ReviewerSettings;
use crate::reviewers::backends::agents;

const SUBSCRIPTION: &str =
    r#"{"loggedIn":true,"authMethod":"claude.ai","apiProvider":"firstParty"}"#;
const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const CODEX_SETTINGS: &str = ".codex/config.toml";
const GEMINI_SETTINGS: &str = ".gemini/settings.json";
const QWEN_SETTINGS: &str = ".qwen/settings.json";
const OPENCODE_SETTINGS: &str = ".config/opencode/opencode.json";
const OPENCODE_LOGINS: &str = ".local/share/opencode/auth.json";
const CODEX_GATEWAY: &str = "model_provider = 'corp'\nmodel = 'house'\n[model_providers.corp]\n\
    base_url = 'https://gw.test/v1'\n";

/// Someone with one detected agent, an empty home and an empty shell. The home also stands for `/`.
struct User {
    folder: TempDir,
    machine: Machine,
    reviewer: ReviewerSettings,
    login_status: Option<&'static str>,
}

impl User {
    fn of(agent: Agent) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let machine = Machine {
            shell: Variables::default(),
            home: folder.path().to_owned(),
            root: folder.path().to_owned(),
            is_macos: false,
            repository: Some(folder.path().join("repo")),
        };
        let reviewer = ReviewerSettings::new("seat".into(), agent);
        Self {
            folder,
            machine,
            reviewer,
            login_status: None,
        }
    }

    fn logged_in(self, status: &'static str) -> Self {
        Self {
            login_status: Some(status),
            ..self
        }
    }

    fn export(mut self, name: &str, value: &str) -> Self {
        self.machine.shell.set(name, value);
        self
    }

    fn file(self, path: &str, content: impl ToString) -> Self {
        write_private(
            &self.folder.path().join(path),
            content.to_string().as_bytes(),
        )
        .unwrap();
        self
    }

    /// Names a key in the reviewer's `env`.
    fn key(mut self, name: &str) -> Self {
        self.reviewer.env.push(name.into());
        self.export(name, "named-key")
    }

    fn base_url(mut self, url: &str) -> Self {
        self.reviewer.base_url = Some(url.to_owned().try_into().unwrap());
        self
    }

    fn resolve(&self) -> Result<Route, UserError> {
        let inputs = RouteInputs {
            machine: &self.machine,
            reviewer: &self.reviewer,
            key_variable: self.reviewer.env.first().map(String::as_str),
            login_status: self.login_status,
            is_detected: self.reviewer.env.is_empty() && self.reviewer.base_url.is_none(),
            is_sandboxed: true,
        };
        resolve(
            agents::cli_of_reviewer(&self.reviewer).unwrap().agent,
            &inputs,
        )
    }

    fn route(&self) -> Route {
        self.resolve().unwrap()
    }

    #[track_caller]
    fn expect(&self, destination: &str, payer: &str) -> Route {
        let route = self.route();
        assert_eq!(route.destination(), destination);
        assert_eq!(
            route.billing.as_ref().map_or("", |billing| &billing.payer),
            payer
        );
        route
    }

    #[track_caller]
    fn expect_refusal(&self, words: &str) {
        let refusal = self
            .resolve()
            .err()
            .expect("the reviewer is refused")
            .to_string();
        assert!(refusal.contains(words), "{refusal}");
    }

    async fn launch(&self) -> Result<(Variables, Vec<String>), Failure> {
        let mut launch = Launch::new("agent", self.folder.path(), Vec::new());
        let secrets = self
            .route()
            .apply(&mut launch, &self.folder.path().join("scratch"), None)
            .await?;
        let mut variables = Variables::default();
        for (name, value) in launch.env {
            variables.set(name.to_str().unwrap(), value.to_str().unwrap());
        }
        Ok((variables, secrets))
    }
}

fn reaches(route: &Route, host: &str) -> bool {
    let endpoint = Endpoint::parse(host).unwrap();
    route
        .hosts
        .vendors
        .iter()
        .chain(&route.hosts.named)
        .any(|pattern| pattern.matches(&endpoint))
}

fn settings_of(route: &Route) -> &Value {
    &route.settings.as_ref().unwrap().1
}

#[test]
fn claude_goes_to_bedrock_and_not_to_an_old_login() {
    let env = json!({
        "CLAUDE_CODE_USE_BEDROCK": 1,
        "AWS_PROFILE": "work",
        "ANTHROPIC_MODEL": "arn:aws:bedrock:x",
    });
    let user = User::of(Agent::Claude)
        .logged_in(SUBSCRIPTION)
        .file(CLAUDE_SETTINGS, json!({"env": env}))
        .file(
            ".aws/config",
            "[default]\nregion = us-west-2\n\n[profile work]\nregion = eu-west-1\n",
        )
        .file(
            ".aws/credentials",
            "[work]\r\naws_access_key_id = ID\r\naws_secret_access_key = a/b+c=\r\n",
        );
    let route = user.expect(
        "bedrock-runtime.eu-west-1.amazonaws.com",
        "your Amazon Bedrock account",
    );
    assert!(!route.uses_login && !reaches(&route, "api.anthropic.com"));
    assert_eq!(route.variables.get("AWS_SECRET_ACCESS_KEY"), Some("a/b+c="));
    assert_eq!(
        route.variables.get("ANTHROPIC_MODEL"),
        Some("arn:aws:bedrock:x")
    );
}

#[test]
fn a_cloud_without_credentials_is_refused_by_its_name() {
    for (switch, name) in [
        ("BEDROCK", "Bedrock"),
        ("VERTEX", "Vertex"),
        ("FOUNDRY", "Foundry"),
    ] {
        let user = User::of(Agent::Claude)
            .logged_in(SUBSCRIPTION)
            .export(&format!("CLAUDE_CODE_USE_{switch}"), "1");
        user.expect_refusal(name);
    }
}

#[test]
fn claude_on_vertex_gets_googles_credentials_and_each_region() {
    let user = User::of(Agent::Claude)
        .export("CLAUDE_CODE_USE_VERTEX", "true")
        .export("CLOUD_ML_REGION", "global")
        .export("VERTEX_REGION_CLAUDE_HAIKU_4_5", "europe-west1")
        .file(".config/gcloud/application_default_credentials.json", "{}");
    let hosts = "aiplatform.googleapis.com or europe-west1-aiplatform.googleapis.com";
    let route = user.expect(hosts, "your Google Vertex AI account");
    assert!(route.readable_files[0].ends_with("application_default_credentials.json"));
}

#[test]
fn claudes_layers_outrank_the_shell_in_turn() {
    let layer = |host: &str| json!({"env": {"ANTHROPIC_BASE_URL": format!("https://{host}")}});
    let mut user = User::of(Agent::Claude)
        .logged_in(SUBSCRIPTION)
        .export("ANTHROPIC_BASE_URL", "https://shell.test");
    assert!(
        user.expect("shell.test", "your Claude subscription via shell.test")
            .uses_login
    );
    for (path, host) in [
        (".claude.json", "state.test"),
        (CLAUDE_SETTINGS, "user.test"),
        ("etc/claude-code/managed-settings.json", "managed.test"),
        (
            "etc/claude-code/managed-settings.d/10-gateway.json",
            "added.test",
        ),
    ] {
        user = user.file(path, layer(host));
        let route = user.route();
        assert_eq!(route.destination(), host);
        assert!(reaches(&route, host) && !reaches(&route, "api.anthropic.com"));
    }
    user.base_url("https://seat.test")
        .expect_refusal("managed settings");
}

#[test]
fn an_empty_value_in_claudes_settings_cancels_the_shells() {
    let user = User::of(Agent::Claude)
        .logged_in(SUBSCRIPTION)
        .export("ANTHROPIC_BASE_URL", "https://shell.test")
        .file(CLAUDE_SETTINGS, json!({"env": {"ANTHROPIC_BASE_URL": ""}}));
    user.expect("api.anthropic.com", "your Claude subscription");
}

#[test]
fn a_key_in_the_shell_replaces_claudes_login_only_if_the_user_chose_so() {
    let user = || {
        User::of(Agent::Claude)
            .logged_in(SUBSCRIPTION)
            .export("ANTHROPIC_API_KEY", "sk-ant-0123")
    };
    assert!(
        !user()
            .expect("api.anthropic.com", "your Claude subscription")
            .variables
            .has("ANTHROPIC_API_KEY")
    );
    let approved = user().file(
        ".claude.json",
        json!({"customApiKeyResponses": {"approved": ["ant-0123"]}}),
    );
    approved.expect("api.anthropic.com", "the key in ANTHROPIC_API_KEY");
    let with_gateway = user().export("ANTHROPIC_BASE_URL", "https://gw.test");
    assert!(
        !with_gateway
            .expect("gw.test", "the key in ANTHROPIC_API_KEY via gw.test")
            .uses_login
    );
}

#[test]
fn a_reviewers_own_server_gets_nothing_of_the_users_gateway() {
    let env =
        json!({"ANTHROPIC_BASE_URL": "https://gw.test", "ANTHROPIC_CUSTOM_HEADERS": "X-Key: corp"});
    let user = User::of(Agent::Claude)
        .file(
            CLAUDE_SETTINGS,
            json!({"env": env, "apiKeyHelper": "echo corp"}),
        )
        .export("CLAUDE_CODE_USE_BEDROCK", "1")
        .key("ANTHROPIC_API_KEY")
        .base_url("http://localhost:8080");
    let route = user.expect("localhost:8080", "the key in ANTHROPIC_API_KEY");
    let names: Vec<&str> = route.variables.iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"]);
    assert!(route.helpers.is_empty());
}

#[test]
fn a_reviewers_key_does_not_take_the_code_past_the_users_provider() {
    let claude = User::of(Agent::Claude)
        .export("CLAUDE_CODE_USE_BEDROCK", "1")
        .key("ANTHROPIC_API_KEY");
    claude.expect_refusal("take ANTHROPIC_API_KEY out of `env`");
    let codex = User::of(Agent::Codex)
        .file(CODEX_SETTINGS, CODEX_GATEWAY)
        .key("CODEX_API_KEY");
    codex.expect_refusal("take CODEX_API_KEY out of `env`");
}

#[test]
fn a_provider_that_only_claude_knows_of_is_refused() {
    User::of(Agent::Claude)
        .logged_in(r#"{"loggedIn":true,"apiProvider":"gateway"}"#)
        .expect_refusal("uses gateway");
}

#[test]
fn a_gateway_may_serve_another_vendors_model() {
    let env =
        json!({"ANTHROPIC_BASE_URL": "https://gw.test", "ANTHROPIC_DEFAULT_SONNET_MODEL": "glm-5"});
    let user =
        User::of(Agent::Claude).file(CLAUDE_SETTINGS, json!({"env": env, "model": "sonnet"}));
    assert_eq!(user.route().served_model.as_deref(), Some("glm-5"));
}

#[test]
fn a_proxy_that_the_sandbox_would_go_around_is_refused() {
    let proxy = "http://proxy.test:3128";
    let user =
        User::of(Agent::Claude).file(CLAUDE_SETTINGS, json!({"env": {"HTTPS_PROXY": proxy}}));
    user.expect_refusal("export the same HTTPS_PROXY");
    assert!(user.export("https_proxy", proxy).resolve().is_ok());
}

#[tokio::test]
async fn a_key_helper_runs_in_the_home_and_only_for_a_call() {
    let helper = json!({"apiKeyHelper": "echo > ran; echo fresh-key-12345"});
    let user = User::of(Agent::Claude)
        .logged_in(SUBSCRIPTION)
        .file(CLAUDE_SETTINGS, helper);
    assert!(
        !user
            .expect("api.anthropic.com", "the key from apiKeyHelper")
            .uses_login
    );
    assert!(!user.folder.path().join("ran").exists());
    let (variables, secrets) = user.launch().await.unwrap();
    assert!(user.folder.path().join("ran").exists());
    assert_eq!(variables.get("ANTHROPIC_API_KEY"), Some("fresh-key-12345"));
    assert!(secrets.contains(&"fresh-key-12345".to_owned()));
}

#[tokio::test]
async fn a_helper_that_fails_stops_the_call() {
    for (command, reason) in [
        (
            "echo vault is sealed >&2; exit 1",
            "failed (vault is sealed)",
        ),
        (":", "one line"),
    ] {
        let user = User::of(Agent::Claude).file(CLAUDE_SETTINGS, json!({"apiKeyHelper": command}));
        let failure = user.launch().await.err().unwrap();
        assert!(
            failure.reason.starts_with("apiKeyHelper") && failure.reason.contains(reason),
            "{failure:?}"
        );
    }
}

#[tokio::test]
async fn an_aws_profile_may_get_its_keys_from_a_command() {
    let command =
        r#"echo '{"Version":1,"AccessKeyId":"A","SecretAccessKey":"S","SessionToken":"T"}'"#;
    let user = User::of(Agent::Claude)
        .export("CLAUDE_CODE_USE_BEDROCK", "1")
        .file(
            ".aws/config",
            format!("[default]\ncredential_process = :; {command}\n"),
        );
    assert_eq!(
        user.launch().await.unwrap().0.get("AWS_SESSION_TOKEN"),
        Some("T")
    );
}

#[test]
fn settings_are_read_as_people_save_them() {
    let json = "\u{feff}{\r\n // ours\r\n \
                \"env\": {\"ANTHROPIC_BASE_URL\": \"https://gw.test\",},\r\n}\r\n";
    assert_eq!(
        User::of(Agent::Claude)
            .file(CLAUDE_SETTINGS, json)
            .route()
            .destination(),
        "gw.test"
    );
    let toml = format!("\u{feff}# ours\n{CODEX_GATEWAY}").replace('\n', "\r\n");
    assert_eq!(
        User::of(Agent::Codex)
            .file(CODEX_SETTINGS, toml)
            .route()
            .destination(),
        "gw.test"
    );
    let dotenv = "\u{feff}export GOOGLE_GEMINI_BASE_URL=\"https://gw.test\" # ours\r\n\
        GEMINI_CLI_CUSTOM_HEADERS=X-A: b\r\n";
    let route = User::of(Agent::Gemini).file(".gemini/.env", dotenv).route();
    assert_eq!(route.destination(), "gw.test");
    assert_eq!(
        route.variables.get("GEMINI_CLI_CUSTOM_HEADERS"),
        Some("X-A: b")
    );
    assert_eq!(
        User::of(Agent::Claude)
            .file(CLAUDE_SETTINGS, "")
            .route()
            .destination(),
        "api.anthropic.com"
    );
}

#[test]
fn settings_that_cannot_be_read_refuse_the_reviewer() {
    for (agent, path) in [
        (Agent::Claude, CLAUDE_SETTINGS),
        (Agent::Codex, CODEX_SETTINGS),
        (Agent::Gemini, GEMINI_SETTINGS),
        (Agent::Opencode, OPENCODE_SETTINGS),
        (Agent::Qwen, QWEN_SETTINGS),
        (Agent::Copilot, ".copilot/providers.json"),
    ] {
        User::of(agent)
            .file(path, "{\"cut\": ")
            .expect_refusal(&format!("{path} cannot be read"));
    }
    User::of(Agent::Claude)
        .export("ANTHROPIC_BASE_URL", "gw.test")
        .expect_refusal("not an http or https address");
}

#[test]
fn settings_in_the_repository_cannot_choose_the_route() {
    let user = User::of(Agent::Codex).file("repo/.codex/config.toml", CODEX_GATEWAY);
    assert_eq!(user.route().destination(), "api.openai.com");
    let folder = user.folder.path().join("repo/.codex");
    user.export("CODEX_HOME", folder.to_str().unwrap())
        .expect_refusal("points into the repository");
    User::of(Agent::Opencode)
        .export("OPENCODE_CONFIG", "opencode.json")
        .expect_refusal("relative path");
}

#[test]
fn codex_takes_its_stored_key_to_its_provider() {
    let user = User::of(Agent::Codex)
        .logged_in("Logged in using an API key")
        .file(
            CODEX_SETTINGS,
            format!("{CODEX_GATEWAY}requires_openai_auth = true\n[mcp_servers.x]\ncommand = 'x'"),
        );
    let route = user.expect("gw.test", "the API key stored in Codex via gw.test");
    assert!(route.uses_login && !reaches(&route, "api.openai.com"));
    let args = route.args.join(" ");
    assert!(
        args.contains(r#"base_url = "https://gw.test/v1""#) && args.contains(r#"model="house""#),
        "{args}"
    );
    assert!(!args.contains("mcp"));
}

#[test]
fn codexs_provider_keeps_its_secrets_off_the_command_line() {
    let secrets = "experimental_bearer_token = 'bearer-123456'\n\
                   http_headers = { X-Api-Key = 'header-123456' }";
    let user = User::of(Agent::Codex)
        .logged_in("ChatGPT")
        .file(CODEX_SETTINGS, format!("{CODEX_GATEWAY}{secrets}"));
    let route = user.expect("gw.test", "the key in Codex's config.toml via gw.test");
    assert!(!route.uses_login && !route.args.join(" ").contains("123456"));
    assert_eq!(route.secrets(), ["bearer-123456", "header-123456"]);
}

#[test]
fn codexs_provider_needs_its_variable_which_its_dotenv_may_set() {
    let user = User::of(Agent::Codex)
        .logged_in("ChatGPT")
        .file(CODEX_SETTINGS, format!("{CODEX_GATEWAY}env_key = 'GW'"));
    user.expect_refusal("GW, which is not set");
    let user = user
        .export("GW", "from-shell")
        .file(".codex/.env", "GW=from-file\n");
    assert_eq!(
        user.expect("gw.test", "the key in GW via gw.test")
            .variables
            .get("GW"),
        Some("from-file")
    );
}

#[test]
fn codex_follows_a_profile_a_local_server_and_its_own_command() {
    let user = User::of(Agent::Codex).file(
        CODEX_SETTINGS,
        "profile = 'p'\n[profiles.p]\nmodel_provider = 'ollama'",
    );
    user.expect("localhost:11434", "the server at localhost:11434");
    let mut user = User::of(Agent::Codex).file(".codex/work.config.toml", CODEX_GATEWAY);
    user.reviewer.command = ["codex", "--profile", "work"].map(String::from).into();
    assert_eq!(user.route().destination(), "gw.test");
    user.reviewer.command = ["codex", "-c", "model_provider=gone"]
        .map(String::from)
        .into();
    user.expect_refusal("`gone`");
}

#[test]
fn codexs_acp_bridge_is_refused_a_provider() {
    let mut user = User::of(Agent::Acp).file(".codex/auth.json", json!({"tokens": {}}));
    user.reviewer.command = ["npx", "-y", "@agentclientprotocol/codex-acp@2"]
        .map(String::from)
        .into();
    user.expect("chatgpt.com", "your ChatGPT plan");
    user.file(CODEX_SETTINGS, CODEX_GATEWAY)
        .expect_refusal("ACP bridge");
}

fn gemini_with(method: &str) -> User {
    User::of(Agent::Gemini).file(
        GEMINI_SETTINGS,
        json!({"security": {"auth": {"selectedType": method}}, "hooks": {}}),
    )
}

#[test]
fn a_personal_google_account_is_refused_or_gives_way_to_a_key() {
    let user = gemini_with("oauth-personal").file(".gemini/oauth_creds.json", "{}");
    user.expect_refusal("personal Google account");
    let user = user.export("GEMINI_API_KEY", "key");
    let route = user.expect(
        "generativelanguage.googleapis.com",
        "the key in GEMINI_API_KEY",
    );
    assert_eq!(
        settings_of(&route)["security"]["auth"]["selectedType"],
        "gemini-api-key"
    );
    assert!(route.files.is_empty() && settings_of(&route).get("hooks").is_none());
}

#[test]
fn a_google_account_with_a_project_outranks_a_key() {
    let user = gemini_with("oauth-personal")
        .file(".gemini/oauth_creds.json", "{}")
        .file(".env", "GOOGLE_CLOUD_PROJECT=acme")
        .export("GEMINI_API_KEY", "key");
    let route = user.expect("cloudcode-pa.googleapis.com", "your Google account");
    assert!(!route.variables.has("GEMINI_API_KEY"));
    assert_eq!(route.files[0].path, ".gemini/oauth_creds.json");
}

#[test]
fn on_macos_geminis_key_is_in_the_keychain() {
    let mut user = gemini_with("gemini-api-key");
    user.expect_refusal("set GEMINI_API_KEY");
    user.machine.is_macos = true;
    let route = user.expect(
        "generativelanguage.googleapis.com",
        "the API key stored in Gemini CLI",
    );
    assert!(route.keyring_alternative.is_some());
}

#[test]
fn gemini_on_vertex_ignores_a_gemini_key() {
    let user = gemini_with("vertex-ai")
        .export("GEMINI_API_KEY", "key")
        .export("GOOGLE_CLOUD_LOCATION", "europe-west4")
        .file(".config/gcloud/application_default_credentials.json", "{}");
    user.expect(
        "europe-west4-aiplatform.googleapis.com",
        "your Google Vertex AI account",
    );
}

#[test]
fn qwens_oauth_has_ended() {
    User::of(Agent::Qwen)
        .file(".qwen/oauth_creds.json", "{}")
        .expect_refusal("ended in April 2026");
    let selected = json!({"security": {"auth": {"selectedType": "qwen-oauth"}}});
    User::of(Agent::Qwen)
        .file(QWEN_SETTINGS, selected)
        .expect_refusal("ended in April 2026");
}

#[test]
fn qwens_model_entry_outranks_the_shell() {
    let entry = |host: &str| {
        json!({
            "id": "coder",
            "baseUrl": format!("https://{host}/v1"),
            "envKey": "CORP_KEY",
        })
    };
    let settings = json!({
        "security": {"auth": {"selectedType": "openai"}},
        "model": {"name": "coder", "baseUrl": "https://gw.test/v1"},
        "modelProviders": {"openai": [entry("other.test"), entry("$GATEWAY")]},
        "env": {"CORP_KEY": "corp"},
    });
    let user = User::of(Agent::Qwen)
        .file(QWEN_SETTINGS, settings)
        .export("GATEWAY", "gw.test")
        .export("OPENAI_BASE_URL", "https://shell.test")
        .export("OPENAI_API_KEY", "shell");
    let route = user.expect("gw.test", "the key in CORP_KEY via gw.test");
    assert_eq!(route.variables.get("OPENAI_API_KEY"), Some("corp"));
}

#[test]
fn qwen_takes_no_key_that_is_in_the_shell_for_another_program() {
    let user = User::of(Agent::Qwen).export("OPENAI_API_KEY", "for-openai");
    assert!(
        !user
            .expect("dashscope.aliyuncs.com", "")
            .variables
            .has("OPENAI_API_KEY")
    );
}

#[test]
fn copilots_token_in_the_keyring_gives_way_to_the_variable() {
    let user = User::of(Agent::Copilot).file(
        ".copilot/config.json",
        json!({"loggedInUsers": [{"login": "me"}]}),
    );
    let route = user.expect("githubcopilot.com", "your Copilot plan");
    assert_eq!(route.keyring_alternative, Some("set COPILOT_GITHUB_TOKEN"));
    let user = user.export("COPILOT_GITHUB_TOKEN", "token");
    let route = user.expect(
        "githubcopilot.com",
        "the subscription of the token in COPILOT_GITHUB_TOKEN",
    );
    assert_eq!(route.variables.get("COPILOT_GITHUB_TOKEN"), Some("token"));
}

#[test]
fn copilot_stays_with_its_enterprise_or_its_provider() {
    let config = json!({
        "lastLoggedInUser": {"host": "https://acme.ghe.com"},
        "copilotTokens": {"me": "token"},
    });
    let user = User::of(Agent::Copilot).file(".copilot/config.json", config);
    assert!(!reaches(
        &user.expect("copilot-api.acme.ghe.com", "your Copilot plan"),
        "api.githubcopilot.com"
    ));
    let provider = json!({"name": "corp", "baseUrl": "https://file.test", "apiKey": "key"});
    let user = user.file(".copilot/providers.json", json!({"providers": [provider]}));
    user.expect_refusal("no model is chosen");
    let user = user.file(".copilot/settings.json", json!({"model": "corp/house"}));
    user.expect(
        "file.test",
        "the key in Copilot's providers.json via file.test",
    );
    let user = user.export("COPILOT_PROVIDER_BASE_URL", "https://shell.test");
    assert!(
        user.expect("shell.test", "the server at shell.test")
            .settings
            .is_none()
    );
}

#[test]
fn opencode_is_given_the_provider_of_its_model_and_no_other() {
    let options = json!({"baseURL": "{env:GATEWAY}/v1", "apiKey": "{file:~/key}"});
    let settings = json!({
        "model": "anthropic/claude",
        "provider": {"anthropic": {"options": options}, "other": {}},
    });
    let user = User::of(Agent::Opencode)
        .file(".config/opencode/opencode.jsonc", settings)
        .file("key", "corp\n")
        .export("GATEWAY", "https://gw.test");
    let route = user.expect("gw.test", "the key in opencode's settings via gw.test");
    let options = json!({"baseURL": "https://gw.test/v1", "apiKey": "corp"});
    assert_eq!(
        settings_of(&route)["provider"],
        json!({"anthropic": {"options": options}})
    );
    assert_eq!(
        settings_of(&route)["enabled_providers"],
        json!(["anthropic"])
    );
}

#[test]
fn opencode_with_two_logins_goes_by_the_model_last_used() {
    let logins = json!({"openai": {"type": "oauth"}, "moonshotai": {"type": "api"}});
    let user = User::of(Agent::Opencode).file(OPENCODE_LOGINS, logins);
    user.expect_refusal("no model is chosen");
    let recent = json!([
        {"providerID": "gone", "modelID": "a"},
        {"providerID": "moonshotai", "modelID": "kimi"},
    ]);
    let user = user.file(
        ".local/state/opencode/model.json",
        json!({"recent": recent}),
    );
    user.expect_refusal("not known which host");
    let user = user.file(
        ".cache/opencode/models.json",
        json!({"moonshotai": {"api": "https://moonshot.test/v1"}}),
    );
    let route = user.expect("moonshot.test", "the moonshotai key stored in opencode");
    assert_eq!(settings_of(&route)["provider"], json!({"moonshotai": {}}));
}

#[test]
fn opencode_with_an_organisations_remote_settings_is_refused() {
    let user = User::of(Agent::Opencode).file(
        OPENCODE_LOGINS,
        json!({"https://corp.test": {"type": "wellknown"}, "anthropic": {"type": "api"}}),
    );
    user.expect_refusal("takes its providers from https://corp.test");
}
