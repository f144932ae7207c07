//! Taking a demangled name apart, into the function's own name and the scopes around it.
//!
//! The terminal shortens names by this outline, the profile page labels and groups its tiles by it, and the coverage
//! report finds functions by it.

use crate::profile::{PROMOTED_SUFFIX, StaticName, UNIQUE_SUFFIX};

/// How deep Rust's `<Type as Trait>` and C++'s pointers to functions are followed into their brackets.
const MOST_NESTING: usize = 4;
/// Scopes past this many are left out, since each is a level of the treemap.
const MOST_SCOPES: usize = 16;

/// The operators of C++ whose symbols could be taken for brackets. Each comes before any that is a prefix of it.
const BRACKET_OPERATORS: [&str; 13] = ["()", "[]", "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">"];
/// What may follow the parameters of a C++ method.
const QUALIFIERS: [&str; 5] = ["const", "volatile", "restrict", "noexcept", "&"];

/// A name without its return type, template arguments and qualifiers.
#[derive(Debug)]
pub(crate) struct NameOutline<'a> {
    /// The source file of a static function.
    pub file: Option<&'a str>,
    /// Namespaces, modules and types, outermost first.
    pub scopes: Vec<&'a str>,
    /// The function's own name. For a closure or a lambda, it starts with that of the function around it.
    pub own: String,
    /// The parameters with their parentheses, or empty if the name has none.
    parameters: &'a str,
}

/// What stands between two `::`.
#[derive(Clone, Copy, Default)]
struct PathSegment<'a> {
    name: &'a str,
    parameters: &'a str,
}

impl<'a> NameOutline<'a> {
    pub fn of(name: &'a str) -> Self {
        let (file, symbol) = split_file(name);
        let mut path = objective_c_method(symbol).or_else(|| path_of(symbol, 0)).unwrap_or_default();
        let last = path.pop().unwrap_or(PathSegment { name: symbol, parameters: "" });
        let mut own = vec![without_generated_suffixes(last.name)];
        let mut first = last.name;
        while (first == "operator()" || first.starts_with(['{', '$', '\'']))
            && let Some(outer) = path.pop()
        {
            first = outer.name;
            own.push(first);
        }
        own.reverse();
        let mut own = own.join("::");
        if symbol.contains(" thunk to ") {
            own += " [thunk]";
        }
        let scopes = path.iter().take(MOST_SCOPES).map(|segment| segment.name).collect();
        Self { file, scopes, own, parameters: last.parameters }
    }

    /// Shorter and shorter forms of the name. The last is the function's own name alone.
    pub fn shorter_forms(&self) -> impl Iterator<Item = String> {
        let from_scope = move |first: usize| {
            let scopes: String = self.scopes[first..].iter().flat_map(|scope| [scope, "::"]).collect();
            scopes + &self.own
        };
        let path = from_scope(0);
        let file = match self.file.and_then(|file| file.rsplit(['/', '\\']).next()) {
            Some(base_name) => format!("{base_name};"),
            None => String::new(),
        };
        let elided_parameters = if self.parameters.len() > "()".len() { "(…)" } else { self.parameters };
        let whole = [format!("{file}{path}{}", self.parameters), format!("{file}{path}{elided_parameters}"), path];
        let partial = (1..self.scopes.len()).map(move |first| format!("…::{}", from_scope(first)));
        whole.into_iter().chain(partial).chain([self.own.clone()])
    }
}

/// The file in front of a static function, and the rest. A demangled name may have a `;` of its own, as in `[u8; 4]`.
fn split_file(name: &str) -> (Option<&str>, &str) {
    let before_brackets = &name[..name.find(['<', '(', '[']).unwrap_or(name.len())];
    match StaticName::parse(before_brackets.as_bytes()) {
        Some(StaticName { file, .. }) if !file.is_empty() => (Some(&name[..file.len()]), &name[file.len() + 1..]),
        _ => (None, name),
    }
}

fn without_generated_suffixes(name: &str) -> &str {
    let starts = [UNIQUE_SUFFIX, PROMOTED_SUFFIX].into_iter().filter_map(|suffix| name.find(suffix));
    &name[..starts.min().unwrap_or(name.len())]
}

/// The class and the selector of `-[View draw:]`.
fn objective_c_method(symbol: &str) -> Option<Vec<PathSegment<'_>>> {
    let (class, selector) = symbol.strip_prefix(['-', '+'])?.strip_prefix('[')?.strip_suffix(']')?.split_once(' ')?;
    Some([class, selector].map(|name| PathSegment { name, parameters: "" }).into())
}

/// The segments of a C++ or Rust path, or `None` if its brackets do not match.
fn path_of(mut rest: &str, nesting: usize) -> Option<Vec<PathSegment<'_>>> {
    let mut path = Vec::new();
    let mut segment = PathSegment::default();
    while !rest.is_empty() {
        let is_at_start = path.is_empty() && segment.name.is_empty();
        let token;
        (token, rest) = rest.split_at(token_length(rest)?);
        let inside = token.get(1..token.len() - 1).unwrap_or_default();
        match token.as_bytes() {
            b"::" => path.push(std::mem::take(&mut segment)),
            b" " if !segment.parameters.is_empty() && QUALIFIERS.iter().any(|word| starts_with_word(rest, word)) => {}
            // What came before a space was a return type, or words such as `virtual thunk to`.
            b" " if !rest.starts_with(['<', '[']) => {
                path.clear();
                segment = PathSegment::default();
            }
            // A function that returns a pointer to a function stands inside its return type.
            [b'(', b'*' | b'&', ..] if is_at_start && nesting < MOST_NESTING => {
                return path_of(inside.trim_start_matches(['*', '&']), nesting + 1);
            }
            [b'<', ..] if is_at_start && !rest.starts_with("::") => return None,
            [b'<', ..] if is_at_start && nesting < MOST_NESTING => path = rust_self_path(inside, nesting + 1),
            [b'<' | b'[' | b' ', ..] => {}
            _ if segment.name.is_empty() => segment.name = token,
            [b'(', ..] if segment.parameters.is_empty() => segment.parameters = token,
            _ => {}
        }
    }
    path.push(segment);
    // Rust's `sort::<u32>` and `str::<impl str>::len` have segments that are only brackets.
    path.retain(|segment| !segment.name.is_empty());
    Some(path)
}

fn starts_with_word(text: &str, word: &str) -> bool {
    text.strip_prefix(word).is_some_and(|rest| !rest.starts_with(is_identifier_letter))
}

fn is_identifier_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Where a method of `<Type as Trait>` belongs: with its type, or with its trait if the type is `T`, `u8` or the like.
fn rust_self_path(inside: &str, nesting: usize) -> Vec<PathSegment<'_>> {
    let mut type_length = 0;
    while !inside[type_length..].starts_with(" as ")
        && let Some(length) = token_length(&inside[type_length..])
    {
        type_length += length;
    }
    let (of_type, rest) = inside.split_at(type_length);
    let of_type = of_type.trim_start_matches(['&', '*']);
    match (path_of(of_type, nesting), rest.strip_prefix(" as ")) {
        (Some(path), _) if path.len() > 1 => path,
        (_, Some(of_trait)) => path_of(of_trait, nesting).unwrap_or_default(),
        (_, None) => vec![PathSegment { name: of_type, parameters: "" }],
    }
}

/// The length of what `text` starts with: `::`, a space, a pair of brackets with their content, or a word.
fn token_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [] => None,
        [b':', b':', ..] => Some(2),
        [b' ', ..] => Some(1),
        [b'(' | b'<' | b'[' | b'{', ..] => bracket_length(text),
        _ if starts_with_word(text, "operator") && !text.starts_with("operator::") => Some(operator_length(text)),
        _ => {
            let mut ends = text.char_indices().skip(1).map(|(index, _)| index);
            let is_end = |rest: &str| rest.starts_with([' ', '(', '<', '[', '{']) || rest.starts_with("::");
            Some(ends.find(|&index| is_end(&text[index..])).unwrap_or(text.len()))
        }
    }
}

/// The length of `operator<<`, `operator new[]` or `operator unsigned int`.
fn operator_length(text: &str) -> usize {
    let rest = &text["operator".len()..];
    let symbol = BRACKET_OPERATORS.iter().find(|symbol| rest.starts_with(**symbol));
    let length = match symbol {
        Some(symbol) => symbol.len(),
        None => ["(", "<", "[abi:"].into_iter().filter_map(|end| rest.find(end)).min().unwrap_or(rest.len()),
    };
    "operator".len() + length
}

/// The length of the brackets that `text` starts with.
fn bracket_length(text: &str) -> Option<usize> {
    let mut open = Vec::new();
    for (index, byte) in text.bytes().enumerate() {
        // Inside other brackets, `<` and `>` may be operators. They matter only where they could end the first pair.
        let angles_count = open.last().is_none_or(|&last| last == b'<');
        let is_operator = || text[..index].trim_end_matches(['<', '>', '=']).ends_with("operator");
        match byte {
            b'(' | b'[' | b'{' => open.push(byte),
            b')' | b']' | b'}' => _ = open.pop_if(|last| *last != b'<')?,
            b'<' if angles_count && !is_operator() => open.push(byte),
            b'>' if angles_count && !text[..index].ends_with('-') => _ = open.pop(),
            _ => {}
        }
        if open.is_empty() {
            return Some(index + 1);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_real_scopes_and_its_own_name() {
        for (name, expected) in [
            ("main", "main"),
            ("a/util.c;helper.__uniq.12", "a/util.c; helper"),
            (r"C:\a.cpp:(anonymous namespace)::f(int)", r"C:\a.cpp; (anonymous namespace) / f"),
            ("-[View draw:in:]", "View / draw:in:"),
            ("geo::Grid<std::pair<int, int> >::at[abi:v1](geo::Cell const&) const &", "geo / Grid / at"),
            ("T const* std::max<T>(T const&, T const&)", "std / max"),
            ("decltype (((std::declval<F>)())(a<b)) std::__invoke<F>(F&&)", "std / __invoke"),
            ("std::enable_if<(1)>(2), void>::type f<int>()", "f"),
            ("void (*geo::pick<int>(int))(char)", "geo / pick"),
            ("non-virtual thunk to android::Surface::~Surface()", "android / Surface / ~Surface [thunk]"),
            ("std::ostream& std::operator<< <char>(std::ostream&, char)", "std / operator<<"),
            ("geo::Id::operator unsigned int() const", "geo / Id / operator unsigned int"),
            ("std::map<K, V>::operator=[abi:v1](std::map<K, V> const&)", "std / map / operator="),
            ("operator new[](unsigned long)", "operator new[]"),
            ("geo::run(int) const::{lambda(int)#1}::operator()(int) const", "geo / run::{lambda(int)#1}::operator()"),
            ("geo::run()::$_0::operator()() const.cold", "geo / run::$_0::operator()"),
            ("<&mut app::Grid<[u8; 4]> as core::fmt::Debug>::fmt", "app / Grid / fmt"),
            ("<T as core::convert::Into<fn() -> U>>::into", "core / convert / Into / into"),
            ("<[T]>::len", "[T] / len"),
            ("core::str::<impl str>::parse::<u32>::{closure#0}", "core / str / parse::{closure#0}"),
            ("app::operator::apply", "app / operator / apply"),
            ("unbalanced<(", "unbalanced<("),
        ] {
            let outline = NameOutline::of(name);
            let file = outline.file.map(|file| format!("{file}; ")).unwrap_or_default();
            let path = [&outline.scopes[..], &[&outline.own]].concat().join(" / ");
            assert_eq!(file + &path, expected, "{name}");
        }
    }
}
