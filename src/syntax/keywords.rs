//! The reserved words of each language, which look like names and name nothing.

use super::language_group::LanguageGroup;

const RUST: &str = "_ as async await break const continue crate dyn else enum extern false fn for \
    if impl in let loop match mod move mut pub ref return self Self static struct super trait \
    true type unsafe use where while bool char str u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 \
    isize f32 f64 Some None Ok Err";
const PYTHON: &str = "_ and as assert async await break class cls continue def del elif else \
    except False finally for from global if import in is lambda None nonlocal not or pass raise \
    return self True try while with yield";
const JAVASCRIPT: &str = "any as async await boolean break case catch class const continue default \
    delete do else enum export extends false finally for from function if implements import in \
    instanceof interface let new null number of private protected public readonly return static \
    string super switch this throw true try type typeof undefined var void while yield";
const GO: &str = "_ bool break byte case chan const continue default defer else error fallthrough \
    false for func go goto if import int int64 interface map nil package range return select \
    string struct switch true type var";
const JVM: &str = "abstract boolean break byte case catch char class continue def default do \
    double else enum extends false final finally float for fun if implements import in instanceof \
    int interface is long new null object override package private protected public return short \
    static super switch synchronized this throw throws true try val var void when while";
const C: &str = "auto bool break case catch char class const constexpr continue default define \
    delete do double else endif enum extern false float for goto if ifdef ifndef include inline \
    int long namespace new NULL nullptr override private protected public return short signed \
    sizeof static struct switch template this throw true try typedef typename union unsigned \
    using virtual void volatile while";
const RUBY: &str = "alias and begin break case class def do else elsif end ensure false for if in \
    module next nil not or redo rescue retry return self super then true unless until when while \
    yield";
const SHELL: &str = "case do done elif else esac export fi for function if in local readonly \
    return then until while";
/// These words are reserved in most of the languages that have no list of their own.
const COMMON: &str = "and break case catch class const continue def do else end false fn for func \
    function if import in let new nil not null or private public return self static then this \
    true try var void while";

/// Whether `word` is reserved in the languages of `group`, or is one of their basic types.
pub fn is_keyword(group: &LanguageGroup, word: &str) -> bool {
    let keywords = match group {
        LanguageGroup::Rust => RUST,
        LanguageGroup::Python => PYTHON,
        LanguageGroup::Javascript => JAVASCRIPT,
        LanguageGroup::Go => GO,
        LanguageGroup::Jvm => JVM,
        LanguageGroup::C => C,
        LanguageGroup::Ruby => RUBY,
        LanguageGroup::Shell | LanguageGroup::Make => SHELL,
        LanguageGroup::Yaml | LanguageGroup::Data => "true false null",
        LanguageGroup::Prose => "",
        LanguageGroup::Other(_) => COMMON,
    };
    keywords.split(' ').any(|keyword| keyword == word)
}
