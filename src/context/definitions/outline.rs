//! What is kept of a file once it has been read: its imports, and a hash of each definition.

use std::collections::HashMap;
use std::ops::Range;

use super::source::{Hash, ParsedFile, hash_lines};
use crate::syntax::{
    Import, Item, ItemKind, LanguageGroup, Reference, block_end, indent_of, names_in, references,
};

pub struct Outline {
    pub path: String,
    pub group: LanguageGroup,
    pub imports: Vec<Import>,
    /// The hash of the whole text.
    pub hash: Hash,
    definitions: HashMap<String, Vec<Definition>>,
}

pub struct Definition {
    /// The type that the definition belongs to.
    pub owner: Option<String>,
    pub kind: ItemKind,
    /// Its lines, counted from 0.
    pub lines: Range<usize>,
    pub hash: Hash,
    /// Whether it is invisible to other files, like a `static` in C or a variable in a callback.
    pub is_local: bool,
    /// Whether it is a Rust trait, whose methods any type may have.
    pub is_trait: bool,
    /// The references in a constant's value or a type's signature. Always empty for a function.
    pub dependencies: Vec<Reference>,
}

impl Outline {
    pub fn of(parsed: &ParsedFile) -> Self {
        let mut outline = Self {
            path: parsed.path.into(),
            group: parsed.group.clone(),
            imports: parsed.imports.clone(),
            hash: hash_lines(parsed.lines.iter().copied()),
            definitions: HashMap::new(),
        };

        for item in &parsed.items {
            // `const cart = require("./cart")` is an import, not a definition.
            let is_import = parsed.imports.iter().any(|import| {
                import.name.is_some() && import.lines.contains(&item.declaration_line)
            });
            if !is_import {
                outline.add(&item.name, definition(parsed, item));
            }
        }
        if parsed.group == LanguageGroup::Javascript {
            outline.add_export_lists(parsed);
        }
        outline
    }

    pub fn named(&self, name: &str) -> &[Definition] {
        self.definitions.get(name).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, name: &str, definition: Definition) {
        self.definitions
            .entry(name.into())
            .or_insert_with(|| Vec::with_capacity(1))
            .push(definition);
    }

    /// Records each entry of `export { … }` or `module.exports = { … }` as a definition, because it
    /// affects what the name means to other files.
    fn add_export_lists(&mut self, parsed: &ParsedFile) {
        for (first, line) in parsed.masked_lines.iter().enumerate() {
            if !line.starts_with("export {") && !line.starts_with("module.exports = {") {
                continue;
            }
            let statement =
                parsed.masked_text(first..=block_end(&parsed.group, &parsed.masked_lines, first));
            let list = statement.split_once('{').map_or("", |(_, list)| list);
            for entry in list.split([',', '}']).map(str::trim) {
                let Some(name) = names_in(entry.rsplit(" as ").next().unwrap_or(entry)).next()
                else {
                    continue;
                };
                let entry = Definition {
                    owner: None,
                    kind: ItemKind::Value,
                    lines: first..first + 1,
                    hash: hash_lines([entry]),
                    is_local: true,
                    is_trait: false,
                    dependencies: references(entry),
                };
                self.add(name, entry);
            }
        }
    }
}

fn definition(parsed: &ParsedFile, item: &Item) -> Definition {
    let declaration = parsed.masked_lines[item.declaration_line];
    let is_static = declaration.starts_with("static ")
        && parsed.group == LanguageGroup::C
        && !parsed.path.contains(".h");
    // In other languages, what is indented may belong to a namespace.
    let is_block_variable = matches!(
        parsed.group,
        LanguageGroup::Javascript | LanguageGroup::Ruby
    ) && item.kind == ItemKind::Value
        && item.owner.is_none()
        && !indent_of(declaration).is_empty();

    let mut dependencies = match item.kind {
        ItemKind::Function => Vec::new(),
        ItemKind::Type => references(&parsed.masked_text(parsed.signature_lines(item))),
        ItemKind::Value => references(&parsed.masked_text(item.lines.clone())),
    };
    dependencies.retain(|reference| {
        reference.segments.len() > 1 || reference.segments[0].name != item.name
    });
    dependencies.shrink_to_fit();

    Definition {
        owner: item.owner.clone(),
        kind: item.kind,
        lines: item.lines.clone(),
        hash: parsed.hash_of(&item.lines),
        is_local: is_static || is_block_variable,
        is_trait: item.kind == ItemKind::Type && names_in(declaration).any(|word| word == "trait"),
        dependencies,
    }
}
