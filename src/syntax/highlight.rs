//! Splits lines into classes of tokens. Colours are the theme's business, so a new theme needs no
//! new parse.

use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use crate::model::words;

/// Longer lines are minified or data. They stay plain, since a grammar can take seconds over one.
const MAX_LINE_LENGTH: usize = 2_000;

words!(Token {
    Plain,
    Comment,
    String,
    Escape,
    Constant,
    Keyword,
    Operator,
    Function,
    Type,
    Attribute,
    Tag,
    Heading
});

/// The first prefix that matches a scope decides its class.
const CLASSES: [(&str, Token); 29] = [
    ("comment", Token::Comment),
    ("constant.character.escape", Token::Escape),
    ("constant.other.placeholder", Token::Escape),
    ("meta.interpolation", Token::Plain),
    ("meta.template.expression", Token::Plain),
    ("string", Token::String),
    ("markup.raw", Token::String),
    ("constant", Token::Constant),
    ("variable.language", Token::Constant),
    ("keyword.operator.logical.python", Token::Keyword),
    ("keyword.operator", Token::Operator),
    ("keyword", Token::Keyword),
    ("storage", Token::Keyword),
    ("entity.name.function", Token::Function),
    ("variable.function", Token::Function),
    ("support.function", Token::Function),
    ("support.macro", Token::Function),
    ("entity.name.tag", Token::Tag),
    ("entity.name.section", Token::Heading),
    ("markup.heading", Token::Heading),
    ("markup.bold", Token::Heading),
    ("markup.underline.link", Token::Tag),
    ("entity.name", Token::Type),
    ("entity.other.inherited-class", Token::Type),
    ("support.type", Token::Type),
    ("support.class", Token::Type),
    ("entity.other.attribute-name", Token::Attribute),
    ("variable.annotation", Token::Attribute),
    ("meta.annotation", Token::Attribute),
];

/// A line's tokens, each with the byte offset at which it starts.
pub type Tokens = Vec<(u32, Token)>;

pub struct Grammars {
    set: SyntaxSet,
    classes: Vec<(Scope, Token)>,
}

/// The parser's state between two lines of a file.
#[derive(Clone)]
pub struct Parse {
    state: ParseState,
    scopes: ScopeStack,
}

impl Grammars {
    pub fn load() -> Self {
        let mut classes = Vec::new();
        for (prefix, token) in CLASSES {
            let scope = Scope::new(prefix).expect("the prefixes are valid scopes");
            classes.push((scope, token));
        }
        Self {
            set: two_face::syntax::extra_newlines(),
            classes,
        }
    }

    /// Starts a parse at the top of the file, if its language is known.
    pub fn start(&self, path: &str, first_line: &str) -> Option<Parse> {
        let grammar = self.find_grammar(path, first_line)?;
        Some(Parse {
            state: ParseState::new(grammar),
            scopes: ScopeStack::new(),
        })
    }

    /// Starts a parse in the language that a Markdown fence names, such as `python` or `py`.
    pub fn start_language(&self, name: &str) -> Option<Parse> {
        let name = match name {
            "shell" | "console" => "sh",
            "golang" => "go",
            "csharp" => "cs",
            "jsx" => "tsx",
            name => name,
        };
        Some(Parse {
            state: ParseState::new(self.set.find_syntax_by_token(name)?),
            scopes: ScopeStack::new(),
        })
    }

    fn find_grammar(&self, path: &str, first_line: &str) -> Option<&SyntaxReference> {
        let name = path.rsplit('/').next().unwrap_or(path);
        let extension = match name.rsplit('.').next().unwrap_or(name) {
            "jsx" => "tsx",
            "mjs" | "cjs" => "js",
            // A notebook is shown as the text of its cells.
            "ipynb" => "py",
            extension => extension,
        };

        let by_path = self
            .set
            .find_syntax_by_extension(name)
            .or_else(|| self.set.find_syntax_by_extension(extension));
        if by_path.is_none() && first_line.starts_with("#!") {
            return self.set.find_syntax_by_first_line(first_line);
        }
        by_path
    }

    /// The tokens of the next line of `parse`.
    pub fn next_line(&self, parse: &mut Parse, line: &str) -> Tokens {
        let mut tokens = Tokens::new();
        if line.len() > MAX_LINE_LENGTH {
            return tokens;
        }
        start_token(&mut tokens, 0, self.class(&parse.scopes));

        let line = format!("{}\n", line.trim_end_matches('\r'));
        let Ok(operations) = parse.state.parse_line(&line, &self.set) else {
            // The line keeps the class that it starts in. The error may quote code.
            tracing::debug!("cannot highlight a line");
            return tokens;
        };
        for (at, operation) in operations {
            if parse.scopes.apply(&operation).is_ok() {
                start_token(&mut tokens, at as u32, self.class(&parse.scopes));
            }
        }
        tokens
    }

    /// The class of the innermost scope that has one.
    fn class(&self, scopes: &ScopeStack) -> Token {
        for scope in scopes.as_slice().iter().rev() {
            for (prefix, token) in &self.classes {
                if prefix.is_prefix_of(*scope) {
                    return *token;
                }
            }
        }
        Token::Plain
    }
}

/// Adds a token, unless it continues the last one. A token that would be empty is dropped.
fn start_token(tokens: &mut Tokens, at: u32, token: Token) {
    tokens.pop_if(|(start, _)| *start == at);
    let previous = tokens
        .last()
        .map_or(Token::Plain, |(_, previous)| *previous);
    if previous != token {
        tokens.push((at, token));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyword_inside_a_multi_line_string_is_string() {
        let grammars = Grammars::load();
        let mut parse = grammars.start("a/b.py", "").unwrap();
        let lines = ["text = '''", "return 1", "'''", "return 1"]
            .map(|line| grammars.next_line(&mut parse, line));
        assert_eq!(lines[1], [(0, Token::String)]);
        assert_eq!(lines[3][0], (0, Token::Keyword));
    }
}
