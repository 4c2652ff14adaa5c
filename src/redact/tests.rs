//! What is hidden and what stays, in text, in serialized values and in changes.

use proptest::prelude::*;

use super::*;
use crate::change::testing::{change_from, change_of, seeded};

#[test]
fn a_password_in_any_form_of_connection_string_is_hidden() {
    let forms = [
        "postgres://app:{}@db/shop",
        "Server=db;User Id=app;Password={};Encrypt=true",
        "jdbc:mysql://db/shop?user=app&password={}&ssl=true",
        "host=db user=app password={} dbname=shop",
        "app:{}@tcp(db:3306)/shop",
    ];
    for form in forms {
        assert_eq!(
            *Redactor::default().text(&form.replace("{}", "hunter2")),
            form.replace("{}", PLACEHOLDER)
        );
    }
    for code in [
        "connect(user=name, password=secret)",
        "url + \"&password=\" + password",
        "?password={password}",
    ] {
        assert_eq!(*Redactor::default().text(code), code);
    }
}

#[test]
fn an_address_is_hidden_in_commit_data_and_kept_in_code() {
    let mut change = change_of(&[("a.py", "+OWNER = 'dev@example.test'\n")]);
    change.info.title = "Credit <dev+x@example.test>, and bump a@1.2.3".into();
    let redacted = Redactor::default().change(&change).unwrap();
    assert_eq!(
        (&*redacted.info.title, &redacted.files),
        ("Credit <[REDACTED]>, and bump a@1.2.3", &change.files)
    );
}

/// Put together at run time, so that no scanner takes this file for a leak.
fn token() -> String {
    format!("ghp_{}", "aB3dE6gH9".repeat(4))
}

fn hide(text: &str) -> String {
    Redactor::default().text(text).into_inner()
}

#[test]
fn values_are_hidden_and_the_code_around_them_stays() {
    for (before, value, after) in [
        ("TOKEN = \"", token().as_str(), "\""),
        ("db = 'postgres://app:", "hunter", "@db.internal/shop'"),
        ("{\\\"api_key\\\": \\\"", "q8Zr2LmW5xT1", "\\\"}"),
        ("const PASSWORD: &str = \"", "Tr0ub4dor&3", "\";"),
        ("DB_PASSWORD=", "q8Zr2LmW5xT1", "\nNEXT=1"),
        ("SECRET_KEY_BASE=", "Ab3d.Ef5gH7i$Jk9", "\n"),
        ("password: ", "q8Zr2LmW5xT1", "  # prod"),
        ("<password>", "q8Zr2LmW5xT1", "</password>"),
        ("Server=db;Password=", "q8Zr2LmW5xT1", ";Pooling=true"),
    ] {
        let hidden = hide(&format!("{before}{value}{after}"));
        assert_eq!(hidden, format!("{before}{PLACEHOLDER}{after}"));
        assert_eq!(
            hide(&hidden),
            hidden,
            "redacting twice changes nothing more"
        );
    }
}

#[test]
fn a_value_that_is_written_as_passwords_and_keys_are_needs_no_name() {
    let hex = "3ab02d355fab1cbc".repeat(2);
    assert_eq!(
        hide("WiFi.begin(\"home\", \"Canyon629!\");"),
        "WiFi.begin(\"home\", \"[REDACTED]\");"
    );
    assert_eq!(
        hide(&format!("Bugsnag.start('{hex}')")),
        "Bugsnag.start('[REDACTED]')"
    );
    let checksum = format!("assertEqual(md5(text), '{hex}')");
    assert_eq!(hide(&checksum), checksum);
}

#[test]
fn a_function_that_is_named_for_a_secret_hides_what_it_returns() {
    let code = "def api_key():\n    return '{}'\n";
    assert_eq!(
        hide(&code.replace("{}", &"3ab02d355fab1cbc".repeat(2))),
        code.replace("{}", PLACEHOLDER)
    );
}

#[test]
fn a_value_is_hidden_for_where_it_stands() {
    for form in [
        "data:\n  db: {}\nkind: Secret\n",
        "kind: Secret\nstringData:\n  smtp: \"{}\"\ntype: Opaque\n",
        "User,Password,Note\nann,{},\"a, b\"\noli,{},visitor\n",
        "| User | Password |\n|---|---|\n| ann | `{}` |\n",
        "INSERT INTO users (name, password, role) VALUES\n('annabelle', '{}', now()),\n('oliver', '{}', 'visitor');",
        "$secure = ConvertTo-SecureString -String '{}' -AsPlainText -Force",
        "<add value=\"{}\" key=\"DbPassword\" />",
        "- value: {}\n  name: DB_PASSWORD\n",
        "if (\"{}\".equals(password)) {",
    ] {
        assert_eq!(
            hide(&form.replace("{}", "sunflower")),
            form.replace("{}", PLACEHOLDER)
        );
    }
}

#[test]
fn a_file_that_is_named_for_one_secret_is_a_key_file() {
    for path in [
        "secrets/db_password.txt",
        "run/secrets/api_key",
        ".vault_pass",
        "pgpass.conf",
    ] {
        assert!(is_key_file(path), "{path}");
    }
    for path in [
        "docs/passwords.txt",
        "bin/reset-password",
        "secrets/README",
        "secrets/token.py",
        "requirements.txt",
    ] {
        assert!(!is_key_file(path), "{path}");
    }
}

#[test]
fn a_name_above_the_hunk_reaches_its_value() {
    let old = "variable \"db_password\" {\n  type = string\n  default = \"sunflower\"\n}\n";
    let change = change_from(
        "--- a/a\n+++ b/a\n@@ -3 +3 @@\n-  default = \"sunflower\"\n+  default = \"moonlight\"\n",
    );
    let redacted = Redactor::default()
        .change_in_context(&change, |_| Some(old.into()))
        .unwrap();
    assert_eq!(
        &*redacted.files[0].hunks[0].body,
        "-  default = \"[REDACTED]\"\n+  default = \"[REDACTED]\"\n"
    );
    assert_eq!(
        redacted.info.random_strings.len(),
        1,
        "no rule reports it, so the person is told to read it"
    );
}

#[test]
fn names_and_templates_are_no_secrets() {
    for line in [
        "token = next_token(stream)",
        "password_field = \"user_password\"",
        "secret = \"${{ secrets.DEPLOY_2 }}\"",
        "token_url = \"https://id.example/oauth2/token\"",
        "TOKEN_TYPE = \"oauth2_access_token\"",
        "url = f\"postgres://{user}:{password}@{host}\"",
        "let token = sha256_digest;",
    ] {
        assert_eq!(hide(line), line);
    }
}

#[test]
fn a_private_key_is_hidden_line_by_line() {
    let body = "MIIEvQIBADANBgkq".repeat(4);
    let kind = "PRIVATE KEY-----";
    let hidden = hide(&format!(
        "-----BEGIN {kind}\n{body}\nAbCd==\n-----END {kind}\nnext\n"
    ));
    assert_eq!(
        hidden,
        format!("-----BEGIN {kind}\n{PLACEHOLDER}\n{PLACEHOLDER}\n-----END {kind}\nnext\n")
    );
    assert_eq!(
        hide(&format!("{body}\n")),
        format!("{PLACEHOLDER}\n"),
        "also without its header"
    );
    assert!(
        !hide(&format!(
            "\"-----BEGIN {kind}\\n{body}\\nAbCd==\\n-----END {kind}\""
        ))
        .contains("AbCd")
    );
}

#[test]
fn a_secret_of_the_change_is_hidden_wherever_else_it_stands() {
    let change = change_of(&[(
        "a.py",
        "-old\n+password = 'q8Zr2LmW5xT1'\n+connect('q8Zr2LmW5xT1')\n",
    )]);
    let redacted = Redactor::new(&change.files, []).change(&change).unwrap();
    let hunk = &redacted.files[0].hunks[0];
    assert_eq!(
        &*hunk.body,
        "-old\n+password = '[REDACTED]'\n+connect('[REDACTED]')\n"
    );
    assert_eq!(hunk.id, change.files[0].hunks[0].id);
}

#[test]
fn a_key_file_keeps_no_value_and_counts_as_unread() {
    let change = change_of(&[
        (".env", "+DB_PASS=horse\n+\n"),
        (".netrc", "+machine h password horse\n"),
        (".env.example", "+A=horse\n"),
    ]);
    let redacted = Redactor::default().change(&change).unwrap();
    let bodies: Vec<&str> = redacted
        .files
        .iter()
        .map(|file| &*file.hunks[0].body)
        .collect();
    assert_eq!(
        bodies,
        ["+DB_PASS=[REDACTED]\n+\n", "+[REDACTED]\n", "+A=horse\n"]
    );
    assert_eq!(change.reviewable_files().count(), 1);
}

#[test]
fn every_string_of_a_value_is_redacted() {
    let value = serde_json::json!({"a": [{"b": token()}], token(): 1});
    assert!(
        !Redactor::default()
            .value(value)
            .unwrap()
            .to_string()
            .contains("ghp_")
    );
}

/// Forty random letters and digits, which differ with the seed.
fn random(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..40).map(|_| random.alphanumeric()).collect()
}

#[test]
fn ordinary_code_stays_readable() {
    for code in [
        "interface Pair {\n  privateKey: Uint8Array;\n  password: string\n  token: Base64String\n}",
        "this.token = oauth2Token;",
        "TOKEN_TTL = days*24*3600",
        "tokenizer = \"cl100k_base\"",
        "run_tokens = 2_000_000",
        "password = request.form[\"password\"]",
        "password: Optional[str] = None",
        "log(\"Password: \" + password + \"!\")",
        "fields = [\"password\", \"username\"]",
        "\"password\": \"Mot de passe\"",
        "password: \"must be at least 8 characters\"",
        "API_KEY = \"your-api-key-here\"",
        "secret_file: /run/secrets/db_password",
        "password: ${DB_PASSWORD}",
        "mysql -u root -p$MYSQL_PASSWORD",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: shop-db-2024\n      key: password",
        "let key = keys[100];",
        "<path d=\"M12 2c-5 0-9 4-9 9s4 9 9 9h3v-2h-3c4l7-7z\"/> M4h16v2H4zm0-5h16v2H4zm0-5h16v2H4z",
        "gpg --recv-keys 7169605F62C751356D054A26A821E680E5FA6305",
        "password = \"pbkdf2_sha256\"",
        "arn:aws:secretsmanager:eu-west-1:210987654321:secret:shop-db-a1B2c3",
        "PASS = \"\\033[92m\"",
        "If you use **Haiku x86_64** then",
        "expect('W/\"3e7-Lm2Xv9Rt4Bn8KdQw7Zp1Hs5Jc3y\"')",
        "existingSecret: shop-postgres-2024",
        "password: 'varchar(255)'",
        "def f(\n    user,password,\n    another,argument,\n)",
        "authCmd \"github.com/cli/cli/v2/pkg/cmd/auth/login\"",
        "from huggingface_hub import hf_hub_download_with_many_retries",
        "AbstractSingletonProxyFactoryBeanDefinitionReaderUtils",
        "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
    ] {
        assert_eq!(hide(code), code);
    }
}

#[test]
fn checksums_ids_and_public_keys_are_not_hidden_for_their_randomness() {
    for form in [
        "\"integrity\": \"sha512-{}==\"",
        "golang.org/x/text v0.3.0 h1:{}=",
        "{\"node_id\": \"{}\"}",
        "public_key = \"{}\"",
        "url(data:font/woff2;base64,{})",
        "import logo from './{}.png'",
        "https://docs.google.com/document/d/{}/edit",
        "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----",
        "uses: actions/checkout@8e5e7e5ab8b370d6c329ec480221332ada57f0ab",
    ] {
        let text = form.replace("{}", &random(1));
        assert_eq!(hide(&text), text);
    }
}

#[test]
fn nearly_every_random_string_is_hidden_without_any_context() {
    let missed = (0..1000)
        .filter(|seed| hide(&format!("f('{}')", random(*seed))) != "f('[REDACTED]')")
        .count();
    assert!(missed <= 5, "{missed} of 1000");
}

#[test]
fn ids_and_paths_in_a_stored_value_stay_and_its_prose_is_redacted() {
    let value = |text: &str| {
        let digest = Redactor::default().with_key(HashKey([1; 32])).digest("x");
        let path = format!("/home/Ann Lee/{}/a", random(3));
        serde_json::json!({"thread": random(2), "path": path, "note": format!("since {digest}"), "text": text})
    };
    assert_eq!(
        *Redactor::default().value(value(&random(1))).unwrap(),
        value(PLACEHOLDER)
    );
}

#[test]
fn a_name_reaches_its_value_on_both_sides_of_a_diff() {
    let change = change_of(&[(
        "a.yml",
        " - name: DB_PASSWORD\n-  value: sunflower\n+  value: moonlight\n",
    )]);
    let redacted = Redactor::default().change(&change).unwrap();
    assert_eq!(
        &*redacted.files[0].hunks[0].body,
        " - name: DB_PASSWORD\n-  value: [REDACTED]\n+  value: [REDACTED]\n"
    );
}

#[test]
fn a_name_reaches_its_value_in_the_next_hunk() {
    let change = change_from(
        "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-x\n+- name: DB_PASSWORD\n@@ -2 +2 @@\n-y\n+  value: moonlight\n",
    );
    assert_eq!(
        &*Redactor::default().change(&change).unwrap().files[0].hunks[1].body,
        "-y\n+  value: [REDACTED]\n"
    );
}

#[test]
fn only_added_lines_that_no_finding_reports_are_listed_as_random() {
    let [kept, removed, first, second, named] = [1, 2, 3, 4, 5].map(random);
    let body = format!(
        " f('{kept}')\n-f('{removed}')\n+f('{first}')\n+f('{second}')\n+token = '{named}'\n"
    );
    let redacted = Redactor::default()
        .change(&change_of(&[("a.py", &body)]))
        .unwrap();
    assert_eq!(redacted.files[0].redacted_lines.len(), 5);
    assert_eq!(
        redacted
            .info
            .random_strings
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>(),
        ["a.py:2-3"]
    );
    let again = Redactor::default().change(&redacted).unwrap();
    assert_eq!(
        (&again.info, &again.files),
        (&redacted.info, &redacted.files),
        "a stored change stays as it is"
    );
}

#[test]
fn a_last_line_without_a_line_feed_keeps_its_note() {
    let patch =
        "--- /dev/null\n+++ b/.env\n@@ -0,0 +1 @@\n+A=horse\n\\ No newline at end of file\n";
    let redacted = Redactor::default().change(&change_from(patch)).unwrap();
    assert_eq!(
        &*redacted.files[0].hunks[0].body,
        "+A=[REDACTED]\n\\ No newline at end of file\n"
    );
}

const PIECES: &str = "kind: Secret\ndata:\n|) VALUES (|password|API_KEY|token|--secret|login|name|value|=|:|=>|(|)|[|]|{|}|<|>|</|,|;|\"|'|`|\\|\"\"\"| |\n|\r\n|\
                      -|+|.|&|é|密|：|q8Zr2LmW5xT1q8Zr2LmW5xT1|hunter2|0x1f|ghp_|://|@|-----BEGIN |-----|::new(|<<";

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_text_keeps_its_number_of_lines(
        pieces in prop::collection::vec(prop::sample::select(PIECES.split('|').collect::<Vec<_>>()), 0..24)
    ) {
        let text = pieces.concat();
        prop_assert_eq!(hide(&text).matches('\n').count(), text.matches('\n').count());
    }
}
