//! The languages that can be parsed, and what their nodes are called.

/// Each list is of node kinds, separated by spaces.
pub struct Grammar {
    extensions: &'static str,
    /// Code of one kin can call each other.
    pub kin: &'static str,
    pub(super) language: fn() -> tree_sitter::Language,
    /// What has a name and a body that runs.
    pub(super) functions: &'static str,
    /// What else has a name that others use.
    pub(super) declarations: &'static str,
    pub(super) imports: &'static str,
    /// A pattern for sound code that the grammar does not know.
    pub(super) beyond: Option<&'static str>,
}

const JAVASCRIPT: Grammar = Grammar {
    extensions: "js jsx mjs cjs",
    kin: "javascript",
    language: || tree_sitter_javascript::LANGUAGE.into(),
    functions: "function_declaration generator_function_declaration method_definition",
    declarations: "class_declaration abstract_class_declaration interface_declaration type_alias_declaration \
                   enum_declaration variable_declarator function_signature method_signature abstract_method_signature \
                   field_definition public_field_definition pair assignment_expression",
    imports: "import_statement export_clause",
    beyond: Some(
        r#"@flow|export type \*|[<,]\s*(?:in|out) [A-Z]|>[^<>{}();]*&[^<>{}]*[<{]|\w="[^"\n]*&"#,
    ),
};

const C: Grammar = Grammar {
    extensions: "c",
    kin: "c",
    language: || tree_sitter_c::LANGUAGE.into(),
    functions: "function_definition",
    declarations: "struct_specifier class_specifier enum_specifier union_specifier type_definition alias_declaration \
                   preproc_def preproc_function_def declaration field_declaration",
    imports: "preproc_include using_declaration",
    beyond: None,
};

static GRAMMARS: [Grammar; 10] = [
    Grammar {
        extensions: "rs",
        kin: "rust",
        language: || tree_sitter_rust::LANGUAGE.into(),
        functions: "function_item",
        declarations: "function_signature_item struct_item enum_item union_item trait_item type_item const_item \
                       static_item macro_definition impl_item",
        imports: "use_declaration",
        beyond: None,
    },
    Grammar {
        extensions: "py pyi",
        kin: "python",
        language: || tree_sitter_python::LANGUAGE.into(),
        functions: "function_definition",
        declarations: "class_definition assignment",
        imports: "import_statement import_from_statement",
        beyond: Some(r"(?:def|class|type) \w+\[[^\]]*="),
    },
    JAVASCRIPT,
    Grammar {
        extensions: "ts mts cts",
        language: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        ..JAVASCRIPT
    },
    Grammar {
        extensions: "tsx",
        language: || tree_sitter_typescript::LANGUAGE_TSX.into(),
        ..JAVASCRIPT
    },
    Grammar {
        extensions: "go",
        kin: "go",
        language: || tree_sitter_go::LANGUAGE.into(),
        functions: "function_declaration method_declaration",
        declarations: "type_spec type_alias const_spec var_spec method_elem",
        imports: "import_declaration",
        beyond: None,
    },
    Grammar {
        extensions: "java",
        kin: "java",
        language: || tree_sitter_java::LANGUAGE.into(),
        functions: "method_declaration constructor_declaration",
        declarations: "class_declaration interface_declaration enum_declaration record_declaration variable_declarator",
        imports: "import_declaration",
        beyond: None,
    },
    C,
    Grammar {
        extensions: "h cc cpp cxx hh hpp hxx",
        language: || tree_sitter_cpp::LANGUAGE.into(),
        ..C
    },
    Grammar {
        extensions: "rb rake",
        kin: "ruby",
        language: || tree_sitter_ruby::LANGUAGE.into(),
        functions: "method singleton_method",
        declarations: "class module assignment",
        imports: "",
        beyond: None,
    },
];

impl Grammar {
    pub fn of(path: &str) -> Option<&'static Self> {
        let (_, extension) = path.rsplit_once('.')?;
        GRAMMARS
            .iter()
            .find(|grammar| has(grammar.extensions, extension))
    }

    /// Whether sound code always parses. With the preprocessor of C, it does not.
    pub fn is_strict(&self) -> bool {
        self.kin != C.kin
    }
}

pub(super) fn has(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|own| own == word)
}
