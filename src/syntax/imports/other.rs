//! Reads the imports of all other languages. Java-like languages import a name or a package, and
//! the rest include a whole file.

use std::sync::LazyLock;

use regex::Regex;

use super::reader::{Reader, pattern, split_alias};
use crate::syntax::language_group::LanguageGroup;
use crate::syntax::mask::names_in;

static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let keywords = "import|use|using|alias|open|require|require_relative|require_once|\
                    include|include_once|source|load|\\.";
    let modifier = "(?:static |function |const )?";
    pattern(&format!(
        r"(?m)^[ \t]*(?:# *|@|-)?(?:{keywords})[ \t(]+{modifier}(?<what>[^\n;]+)"
    ))
});

pub fn read(reader: &mut Reader, group: &LanguageGroup) {
    for found in STATEMENT.captures_iter(reader.code) {
        reader.start_statement(&found);
        let written = without_comment(reader.unmasked(&found, "what"));
        let (path, alias) = split_alias(written.trim().trim_end_matches(')'));

        let is_file = path.contains(['"', '\'', '<', '/'])
            || matches!(group, LanguageGroup::Shell | LanguageGroup::Make);
        if is_file {
            let file = path
                .rsplit(['"', '\'', '<', '>', ' '])
                .find(|part| !part.is_empty());
            reader.add(None, file.unwrap_or(path), None);
            continue;
        }

        match path.rsplit_once(['.', '\\', ':']) {
            // `import shop.*`
            Some((module, "*" | "_")) => reader.add(None, module, None),
            // `import shop.Cart`
            Some((module, items)) => {
                for item in names_in(items) {
                    reader.add(
                        alias.or(Some(item)),
                        module.trim_end_matches(':'),
                        Some(item),
                    );
                }
            }
            // `using Shop`
            None => reader.add(None, path, None),
        }
    }
}

fn without_comment(mut line: &str) -> &str {
    for marker in [" //", " /*"] {
        if let Some((code, _)) = line.split_once(marker) {
            line = code;
        }
    }
    line
}
