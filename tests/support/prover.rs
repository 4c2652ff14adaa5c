//! A reviewer that reproduces the negative total in a fake forge's pull request.

use serde_json::json;

use super::forge::Forge;

/// A reviewer that finds nothing, and answers a `prove` task with `REPRODUCTION`.
const PROVER: &str = r#"
request=$(cat)
field() { printf %s "$request" | grep -o "\"$1\":\"[^\"]*" | cut -d'"' -f4; }
if [ "$(field task)" = prove ]; then
    printf '%s\n' 'REPRODUCTION' | sed "s/FINDING/$(field id | grep '^f......$')/"
else
    echo "{\"type\":\"coverage\",\"hunks\":[$(field id | sed 's/.*/"&"/' | paste -sd, -)]}"
fi
"#;

/// Its output has a quick action, a mention and the end of a fold.
const TEST: &str = "grep -q \"amount - discount$\" shop/cart.py || exit 0\n\
    echo DEFECT: negative; echo /approve; echo \"@all </details>\"; exit 1\n";

pub fn add_prover(forge: &Forge) {
    let reproduction = json!({
        "type": "reproduction",
        "finding": "FINDING",
        "files": {"repro.sh": TEST},
        "command": ["sh", "repro.sh"],
    });
    let script = PROVER.replace("REPRODUCTION", &reproduction.to_string());
    forge.world.append_config(&format!(
        "[[reviewer]]\nname = 'pam'\nagent = 'command'\ntasks = ['prove']\ncommand = {}",
        json!(["/bin/sh", "-c", script])
    ));
}
