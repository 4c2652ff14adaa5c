use super::*;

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
        assert_eq!(*Redactor::default().text(&form.replace("{}", "hunter2")), form.replace("{}", PLACEHOLDER));
    }
    for code in ["connect(user=name, password=secret)", "url + \"&password=\" + password", "?password={password}"] {
        assert_eq!(*Redactor::default().text(code), code);
    }
}

#[test]
fn an_address_is_hidden_in_commit_data_and_kept_in_code() {
    let mut change = crate::change::testing::change_of(&[("a.py", "+OWNER = 'dev@example.test'\n")]);
    change.info.title = "Credit <dev+x@example.test>, and bump a@1.2.3".into();
    let redacted = Redactor::default().change(&change).unwrap();
    assert_eq!((&*redacted.info.title, &redacted.files), ("Credit <[REDACTED]>, and bump a@1.2.3", &change.files));
}
use crate::change::testing::change_of;

/// Put together at run time, so that no scanner takes this file for a leak.
fn token() -> String {
    format!("ghp_{}", "aB3dE6gH9".repeat(4))
}

fn hide(text: &str) -> String {
    Redactor::default().text(text).into_inner()
}

#[test]
fn values_go_and_code_stays() {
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
        assert_eq!(hide(&hidden), hidden, "redacting twice changes nothing more");
    }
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
    let (body, kind) = ("MIIEvQIBADANBgkq".repeat(4), "PRIVATE KEY-----");
    let hidden = hide(&format!("-----BEGIN {kind}\n{body}\nAbCd==\n-----END {kind}\nnext\n"));
    assert_eq!(hidden, format!("-----BEGIN {kind}\n{PLACEHOLDER}\n{PLACEHOLDER}\n-----END {kind}\nnext\n"));
    assert_eq!(hide(&format!("{body}\n")), format!("{PLACEHOLDER}\n"), "also without its header");
    assert!(!hide(&format!("\"-----BEGIN {kind}\\n{body}\\nAbCd==\\n-----END {kind}\"")).contains("AbCd"));
}

#[test]
fn a_secret_of_the_change_is_hidden_wherever_else_it_stands() {
    let change = change_of(&[("a.py", "-old\n+password = 'q8Zr2LmW5xT1'\n+connect('q8Zr2LmW5xT1')\n")]);
    let redacted = Redactor::new(&change.files, []).change(&change).unwrap();
    let hunk = &redacted.files[0].hunks[0];
    assert_eq!(&*hunk.body, "-old\n+password = '[REDACTED]'\n+connect('[REDACTED]')\n");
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
    let bodies: Vec<&str> = redacted.files.iter().map(|file| &*file.hunks[0].body).collect();
    assert_eq!(bodies, ["+DB_PASS=[REDACTED]\n+\n", "+[REDACTED]\n", "+A=horse\n"]);
    assert_eq!(change.reviewable().count(), 1);
}

#[test]
fn every_string_of_a_value_is_redacted() {
    let value = serde_json::json!({"a": [{"b": token()}], token(): 1});
    assert!(!Redactor::default().value(value).unwrap().to_string().contains("ghp_"));
}
