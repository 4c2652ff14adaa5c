//! Reads what a file imports, and under which names.
//!
//! Import statements are regular enough to be read with patterns. The patterns run on masked code,
//! so that an import in a comment or a string does not count.

mod go;
mod javascript;
mod other;
mod python;
mod reader;
mod rust;

pub use reader::Import;

use self::reader::Reader;
use super::language_group::LanguageGroup;

/// The imports of a file. `code` is `text`, masked.
pub fn imports(group: &LanguageGroup, text: &str, code: &str) -> Vec<Import> {
    let mut reader = Reader::new(text, code);
    match group {
        LanguageGroup::Python => python::read(&mut reader),
        LanguageGroup::Javascript => javascript::read(&mut reader),
        LanguageGroup::Rust => rust::read(&mut reader),
        LanguageGroup::Go => go::read(&mut reader),
        LanguageGroup::Yaml | LanguageGroup::Data | LanguageGroup::Prose => {}
        _ => other::read(&mut reader, group),
    }
    reader.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::mask;

    fn read(path: &str, text: &str) -> String {
        let group = LanguageGroup::of(path);
        let written = |import: Import| {
            let item = import
                .item
                .map(|item| format!(" {item}"))
                .unwrap_or_default();
            format!(
                "{}={}{item}",
                import.name.as_deref().unwrap_or("*"),
                import.module
            )
        };
        imports(&group, text, &mask(&group, text))
            .into_iter()
            .map(written)
            .collect::<Vec<_>>()
            .join(", ")
    }

    #[test]
    fn each_name_is_read_with_its_source() {
        for (path, text, expected) in [
            (
                "a.py",
                "import a.b, c as d\nfrom .e import (\n  f, # x\n  g as h)\n",
                "a=a, d=c, f=.e f, h=.e g",
            ),
            (
                "a.py",
                "from a import *\n'''\nimport b\n'''\nimportant = 1\n",
                "*=a",
            ),
            (
                "a.ts",
                "import a, {type b, c as d} from './e';\n",
                "b=./e b, d=./e c, a=./e default",
            ),
            (
                "a.ts",
                "import * as a from 'b'\nexport * from 'c'\nexport {d, e as f}",
                "a=b, *=c, f= e",
            ),
            (
                "a.js",
                "const {a, b: c} = require('d');\nconst e = require('f').g;",
                "a=d a, c=d b, e=f g",
            ),
            (
                "a.rs",
                "pub use a::{self, b::{c as d, *}, e};\n",
                "a=a, d=a::b c, *=a::b, e=a e",
            ),
            (
                "a.rs",
                "use super::a;\nmod tests {\n    use super::*;\n}\n",
                "a=super a, *=self",
            ),
            (
                "a.go",
                "import (\n\t\"a/b/v2\"\n\t// \"x\"\n\tc \"d\"\n)\nimport \"e\"",
                "b=a/b/v2, c=d, e=e",
            ),
            (
                "A.java",
                "import a.b.C;\nimport static a.D.e;\nimport f.*;",
                "C=a.b C, e=a.D e, *=f",
            ),
            (
                "a.c",
                "#include \"a/b.h\" // c\n#include <d.h>\n",
                "*=a/b.h, *=d.h",
            ),
            (
                "a.sh",
                "source \"$HERE/lib.sh\"\n. ./b.sh\n",
                "*=$HERE/lib.sh, *=./b.sh",
            ),
        ] {
            assert_eq!(read(path, text), expected, "{text}");
        }
    }
}
