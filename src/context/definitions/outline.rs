//! What is kept of a file once it has been read: its imports, and a hash of each definition.

use std::collections::HashMap;

use super::source::{Hash, Source, hash_lines};
use crate::syntax::{
    Import, Item, ItemKind, Kin, Reference, block_end, indent_of, names_in, references,
};

pub struct Outline {
    pub path: String,
    pub kin: Kin,
    pub imports: Vec<Import>,
    /// Of the whole text.
    pub hash: Hash,
    definitions: HashMap<String, Vec<Definition>>,
}

pub struct Definition {
    /// The type that it belongs to.
    pub owner: Option<String>,
    pub kind: ItemKind,
    pub hash: Hash,
    /// Whether no other file can mean it, as with a `static` in C or a variable in a callback.
    pub is_local: bool,
    /// Whether it is a Rust trait, whose methods any type may have.
    pub is_trait: bool,
    /// What a constant's value or a type's head names. Of a function, nothing is followed.
    pub made_from: Vec<Reference>,
}

impl Outline {
    pub fn of(source: &Source) -> Self {
        let mut outline = Self {
            path: source.path.into(),
            kin: source.kin.clone(),
            imports: source.imports.clone(),
            hash: hash_lines(source.lines.iter().copied()),
            definitions: HashMap::new(),
        };
        for item in &source.items {
            // `const cart = require("./cart")` is an import, and no definition.
            if !source
                .imports
                .iter()
                .any(|import| import.name.is_some() && import.lines.contains(&item.head))
            {
                outline.add(&item.name, definition(source, item));
            }
        }
        if source.kin == Kin::Javascript {
            outline.add_export_lists(source);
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

    /// An entry of `export { … }` or `module.exports = { … }` is part of its name's meaning to
    /// other files.
    fn add_export_lists(&mut self, source: &Source) {
        for (first, line) in source.code.iter().enumerate() {
            if !line.starts_with("export {") && !line.starts_with("module.exports = {") {
                continue;
            }
            let statement = source.code_of(first..=block_end(&source.kin, &source.code, first));
            let list = statement.split_once('{').map_or("", |(_, list)| list);
            for entry in list.split([',', '}']).map(str::trim) {
                let Some(name) = names_in(entry.rsplit(" as ").next().unwrap_or(entry)).next()
                else {
                    continue;
                };
                let entry = Definition {
                    owner: None,
                    kind: ItemKind::Value,
                    hash: hash_lines([entry]),
                    is_local: true,
                    is_trait: false,
                    made_from: references(entry),
                };
                self.add(name, entry);
            }
        }
    }
}

fn definition(source: &Source, item: &Item) -> Definition {
    let head = source.code[item.head];
    let is_static =
        head.starts_with("static ") && source.kin == Kin::C && !source.path.contains(".h");
    let is_in_block =
        item.kind == ItemKind::Value && item.owner.is_none() && !indent_of(head).is_empty();
    let mut made_from = match item.kind {
        ItemKind::Function => Vec::new(),
        ItemKind::Type => references(&source.code_of(source.head_of(item))),
        ItemKind::Value => references(&source.code_of(item.lines.clone())),
    };
    made_from.retain(|reference| {
        reference.segments.len() > 1 || reference.segments[0].name != item.name
    });
    made_from.shrink_to_fit();
    Definition {
        owner: item.owner.clone(),
        kind: item.kind,
        hash: source.hash_of(&item.lines),
        // In other languages, what is indented may belong to a namespace.
        is_local: is_static || is_in_block && matches!(source.kin, Kin::Javascript | Kin::Ruby),
        is_trait: item.kind == ItemKind::Type && names_in(head).any(|word| word == "trait"),
        made_from,
    }
}
