//! The languages that can be parsed, and what their nodes are called.

/// A tree-sitter grammar. Each list in it is one string, with spaces between its members.
pub struct Grammar {
    extensions: &'static str,
    /// Languages in the same group can call each other's code.
    pub group: &'static str,
    pub(super) language: fn() -> tree_sitter::Language,
    /// The kinds of node that have a name and a body that runs.
    pub(super) functions: &'static str,
    /// The other kinds of node that define a name.
    pub(super) declarations: &'static str,
    /// The kinds of node that import something.
    pub(super) imports: &'static str,
    /// A regular expression for valid code that the grammar cannot parse.
    pub(super) unsupported_syntax: Option<&'static str>,
}

const JAVASCRIPT: Grammar = Grammar {
    extensions: "js jsx mjs cjs",
    group: "javascript",
    language: || tree_sitter_javascript::LANGUAGE.into(),
    functions: "function_declaration generator_function_declaration method_definition",
    declarations: "class_declaration abstract_class_declaration interface_declaration \
                   type_alias_declaration enum_declaration variable_declarator function_signature \
                   method_signature abstract_method_signature field_definition \
                   public_field_definition pair assignment_expression",
    imports: "import_statement export_clause",
    unsupported_syntax: Some(
        r#"@flow|export type \*|[<,]\s*(?:in|out) [A-Z]|>[^<>{}();]*&[^<>{}]*[<{]|\w="[^"\n]*&"#,
    ),
};

const C: Grammar = Grammar {
    extensions: "c",
    group: "c",
    language: || tree_sitter_c::LANGUAGE.into(),
    functions: "function_definition",
    declarations: "struct_specifier class_specifier enum_specifier union_specifier type_definition \
                   alias_declaration preproc_def preproc_function_def declaration \
                   field_declaration",
    imports: "preproc_include using_declaration",
    unsupported_syntax: None,
};

static GRAMMARS: [Grammar; 10] = [
    Grammar {
        extensions: "rs",
        group: "rust",
        language: || tree_sitter_rust::LANGUAGE.into(),
        functions: "function_item",
        declarations: "function_signature_item struct_item enum_item union_item trait_item \
                       type_item const_item static_item macro_definition impl_item",
        imports: "use_declaration",
        unsupported_syntax: None,
    },
    Grammar {
        extensions: "py pyi",
        group: "python",
        language: || tree_sitter_python::LANGUAGE.into(),
        functions: "function_definition",
        declarations: "class_definition assignment",
        imports: "import_statement import_from_statement",
        unsupported_syntax: Some(r"(?:def|class|type) \w+\[[^\]]*="),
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
        group: "go",
        language: || tree_sitter_go::LANGUAGE.into(),
        functions: "function_declaration method_declaration",
        declarations: "type_spec type_alias const_spec var_spec method_elem",
        imports: "import_declaration",
        unsupported_syntax: None,
    },
    Grammar {
        extensions: "java",
        group: "java",
        language: || tree_sitter_java::LANGUAGE.into(),
        functions: "method_declaration constructor_declaration",
        declarations: "class_declaration interface_declaration enum_declaration record_declaration \
                       variable_declarator",
        imports: "import_declaration",
        unsupported_syntax: None,
    },
    C,
    Grammar {
        extensions: "h cc cpp cxx hh hpp hxx",
        language: || tree_sitter_cpp::LANGUAGE.into(),
        ..C
    },
    Grammar {
        extensions: "rb rake",
        group: "ruby",
        language: || tree_sitter_ruby::LANGUAGE.into(),
        functions: "method singleton_method",
        declarations: "class module assignment",
        imports: "",
        unsupported_syntax: None,
    },
];

impl Grammar {
    pub fn of(path: &str) -> Option<&'static Self> {
        let (_, extension) = path.rsplit_once('.')?;
        GRAMMARS
            .iter()
            .find(|grammar| list_contains(grammar.extensions, extension))
    }

    /// Whether valid code always parses. This is false for C and C++, because of the preprocessor.
    pub fn is_strict(&self) -> bool {
        self.group != C.group
    }
}

/// Whether the space-separated `list` has `word`.
pub(super) fn list_contains(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|member| member == word)
}
