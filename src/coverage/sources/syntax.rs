//! Parsing C, C++ and Rust, for the little that a coverage mapping does not tell.
//!
//! tree-sitter needs no headers and no build flags, and goes on after what it does not understand, such as a macro.

use std::ops::Range;

use tree_sitter::{Node, Parser, Tree};

use crate::coverage::lines::LineSet;
use crate::coverage::path;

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
    /// The lines that a compiler would count: those that have more than a comment.
    pub lines: LineSet,
}

pub(in crate::coverage) struct SyntaxTree {
    language: Language,
    tree: Tree,
}

impl SyntaxTree {
    /// `None` if the text is too large.
    pub fn parse(text: &[u8], language: Language) -> Option<Self> {
        if text.len() > MOST_PARSED_BYTES {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&language.grammar()).ok()?;
        Some(Self { language, tree: parser.parse(text, None)? })
    }

    /// The functions that have bodies, in order. One inside another is a part of that.
    pub fn function_bodies(&self) -> Vec<FunctionBody> {
        let mut bodies = Vec::new();
        walk(self.tree.root_node(), |node| {
            let Some(body) = self.body_of(node) else { return true };
            // Clang's mapping of a function starts at its brace, and that of rustc at its signature.
            let counted = if self.language == Language::Rust { node } else { body };
            bodies.push(FunctionBody { lines: lines_with_code(counted) });
            false
        });
        bodies
    }

    fn body_of<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        match node.kind() {
            // A macro between `class` and its name makes a class look like a function, but one without parameters.
            "function_definition" if has_parameters(node) => node.child_by_field_name("body"),
            "function_item" | "lambda_expression" => node.child_by_field_name("body"),
            _ => None,
        }
    }
}

/// Calls `visit` with `root` and each node below it, in order. It returns whether to go into the node.
///
/// This is a loop, since a source may nest deeper than the stack allows.
fn walk<'t>(root: Node<'t>, mut visit: impl FnMut(Node<'t>) -> bool) {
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

fn has_parameters(definition: Node<'_>) -> bool {
    let mut found = false;
    if let Some(declarator) = definition.child_by_field_name("declarator") {
        walk(declarator, |node| {
            found |= node.kind().ends_with("function_declarator") || node.kind() == "parenthesized_declarator";
            !found
        });
    }
    found
}

fn is_comment(node: Node<'_>) -> bool {
    node.kind().ends_with("comment")
}

fn lines_of(node: Node<'_>) -> Range<u32> {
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
