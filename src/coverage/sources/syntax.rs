//! Parsing C, C++ and Rust, for the little that a coverage mapping does not tell.
//!
//! tree-sitter needs no headers and no build flags, and goes on after what it does not understand, such as a macro.

use std::ops::Range;

use bstr::ByteSlice;
use tree_sitter::{Node, Parser, Tree};

use crate::coverage::lines::LineSet;
use crate::coverage::mapping::Position;
use crate::coverage::path;
use crate::coverage::steps::Steps;

/// A larger source is generated data, and parsing takes some thirty times its size in memory.
const MOST_PARSED_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::coverage) enum Language {
    C,
    Cpp,
    Rust,
}

impl Language {
    /// The language of a source, by its extension. A `.h` may be either, and the grammar of C++ covers nearly all of C.
    pub fn of(path: &[u8]) -> Option<Self> {
        match path::extension(path) {
            b"c" | b"m" => Some(Self::C),
            b"cc" | b"cpp" | b"cxx" | b"c++" | b"C" | b"cppm" | b"ixx" | b"cu" | b"mm" => Some(Self::Cpp),
            b"h" | b"hh" | b"hpp" | b"hxx" | b"h++" | b"H" | b"cuh" | b"inl" | b"ipp" | b"tcc" | b"tpp" => {
                Some(Self::Cpp)
            }
            b"rs" => Some(Self::Rust),
            _ => None,
        }
    }

    fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::C => tree_sitter_c::LANGUAGE.into(),
            Self::Cpp => tree_sitter_cpp::LANGUAGE.into(),
            Self::Rust => tree_sitter_rust::LANGUAGE.into(),
        }
    }
}

/// A function that has a body.
pub(in crate::coverage) struct FunctionBody {
    pub start: Position,
    /// The name as it is written.
    pub name: Vec<u8>,
    /// The lines that a compiler would count: those that have more than a comment.
    pub lines: LineSet,
}

pub(in crate::coverage) struct SyntaxTree<'a> {
    language: Language,
    text: &'a [u8],
    tree: Tree,
}

impl<'a> SyntaxTree<'a> {
    /// `None` if the text is too large.
    pub fn parse(text: &'a [u8], language: Language) -> Option<Self> {
        if text.len() > MOST_PARSED_BYTES {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&language.grammar()).ok()?;
        Some(Self { language, text, tree: parser.parse(text, None)? })
    }

    pub(super) fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub(super) fn text_of(&self, node: Node<'_>) -> &'a [u8] {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// Whether only white space comes before `node` on its line.
    pub(super) fn starts_line(&self, node: Node<'_>) -> bool {
        let before = self.text[..node.start_byte()].iter().rev();
        before.take_while(|&&byte| byte != b'\n').all(u8::is_ascii_whitespace)
    }

    /// The functions that have bodies, in order. A nested function or lambda counts as part of the outer one.
    pub fn function_bodies(&self) -> Vec<FunctionBody> {
        let mut bodies = Vec::new();
        let mut disabled_up_to = 0;
        walk(self.root(), |node| {
            if node.kind() == "preproc_if"
                && node.child_by_field_name("condition").is_some_and(|it| self.text_of(it) == b"0")
            {
                let end = node.child_by_field_name("alternative").map_or(node.end_byte(), |other| other.start_byte());
                disabled_up_to = disabled_up_to.max(end);
            }
            let Some(body) = self.body_of(node).filter(|_| node.start_byte() >= disabled_up_to) else { return true };
            // Clang's mapping of a function starts at its brace, and that of rustc at its signature.
            let counted = if self.language == Language::Rust { node } else { body };
            let start = counted.start_position();
            let start = Position { line: start.row as u32 + 1, column: start.column as u32 + 1 };
            bodies.push(FunctionBody { start, name: self.name_of(node), lines: lines_with_code(counted) });
            false
        });
        bodies
    }

    fn name_of(&self, function: Node<'_>) -> Vec<u8> {
        let declared = || parameters_and_name(function)?.child_by_field_name("declarator");
        let name = function.child_by_field_name("name").or_else(declared);
        name.map_or(b"{unnamed}".to_vec(), |name| bstr::join(" ", self.text_of(name).fields_with(char::is_whitespace)))
    }

    /// For each line in a function, the first line and the end of the lines of the innermost one.
    pub(super) fn innermost_functions(&self) -> Steps<u32, (u32, u32)> {
        let mut layers = Vec::new();
        walk(self.root(), |node| {
            if self.body_of(node).is_some() {
                let lines = lines_of(node);
                layers.push(Steps::over(lines.clone(), (lines.start, lines.end)));
            }
            true
        });
        Steps::overlaid(layers, |_, inner| inner)
    }

    /// The bytes that are in string literals.
    pub(super) fn strings(&self) -> Steps<usize, ()> {
        let mut strings = Steps::default();
        walk(self.root(), |node| {
            let is_string = node.kind().ends_with("string_literal");
            if is_string {
                strings.push_run(node.byte_range(), ());
            }
            !is_string
        });
        strings
    }

    fn body_of<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        match node.kind() {
            // A macro between `class` and its name makes a class look like a function, but one without parameters.
            "function_definition" if parameters_and_name(node).is_some() => node.child_by_field_name("body"),
            "function_item" | "lambda_expression" => node.child_by_field_name("body"),
            _ => None,
        }
    }
}

/// Calls `visit` with `root` and each node below it, in order. It returns whether to go into the node.
///
/// This is a loop, since a source may nest deeper than the stack allows.
pub(super) fn walk<'t>(root: Node<'t>, mut visit: impl FnMut(Node<'t>) -> bool) {
    let mut cursor = root.walk();
    loop {
        if visit(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

/// The part of a function's definition in C or C++ that has its parameters.
fn parameters_and_name(definition: Node<'_>) -> Option<Node<'_>> {
    let mut found = None;
    walk(definition.child_by_field_name("declarator")?, |node| {
        if found.is_none()
            && (node.kind().ends_with("function_declarator") || node.kind() == "parenthesized_declarator")
        {
            found = Some(node);
        }
        found.is_none()
    });
    found
}

pub(super) fn is_comment(node: Node<'_>) -> bool {
    node.kind().ends_with("comment")
}

pub(super) fn lines_of(node: Node<'_>) -> Range<u32> {
    let start = node.start_position();
    let end = node.end_position();
    // A directive of the preprocessor ends after its newline.
    let last_row = if end.column == 0 && end.row > start.row { end.row - 1 } else { end.row };
    start.row as u32 + 1..last_row as u32 + 2
}

fn lines_with_code(root: Node<'_>) -> LineSet {
    let mut lines = LineSet::default();
    walk(root, |node| {
        if node.child_count() == 0 && !is_comment(node) && !node.is_missing() {
            let token = lines_of(node);
            lines.push_run(token.start.max(lines.end().unwrap_or(0))..token.end, ());
        }
        !is_comment(node)
    });
    lines
}
