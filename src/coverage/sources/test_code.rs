//! Finding the code of a Rust source that is only for tests.

use bstr::ByteSlice;
use tree_sitter::Node;

use super::syntax::{SyntaxTree, is_comment, lines_of, walk};
use crate::coverage::lines::LineSet;
use crate::coverage::path;

/// The last names of the attributes that make a function a test, as in `#[tokio::test]`.
const TEST_ATTRIBUTES: [&str; 4] = ["test", "bench", "rstest", "test_case"];
/// The files whose modules lie beside them, and not in a folder with their name.
const FOLDER_OWNERS: [&str; 3] = ["lib.rs", "main.rs", "mod.rs"];
/// A `cfg` condition that nests deeper than this is assumed to hold outside tests too.
const DEEPEST_CONDITION: usize = 32;

#[derive(Default)]
pub(super) struct TestCode {
    pub lines: LineSet,
    /// The paths of the files and folders that hold its test modules, whether they exist or not.
    pub modules: Vec<Vec<u8>>,
}

/// `tree` is that of the source at the absolute path `file`.
pub(super) fn find_test_code(tree: &SyntaxTree<'_>, file: &[u8]) -> TestCode {
    let mut finder = TestFinder { tree, file, lines: Vec::new(), modules: Vec::new() };
    walk(tree.root(), |node| {
        // Documentation tests are compiled from comments.
        if is_comment(node) && node.child_by_field_name("doc").is_some() && tree.starts_line(node) {
            finder.lines.push(lines_of(node));
        }
        finder.search_children(node);
        !is_comment(node)
    });
    TestCode { lines: LineSet::of(finder.lines), modules: finder.modules }
}

/// The files that may declare the source at the absolute path `file`, or a module around it.
pub(super) fn possible_parents(file: &[u8]) -> Vec<Vec<u8>> {
    let mut parents = Vec::new();
    for folder in path::with_ancestors(file).skip(1) {
        if path::joined(folder, b"Cargo.toml").to_path_lossy().exists() {
            break;
        }
        parents.extend(FOLDER_OWNERS.map(|name| path::joined(folder, name.as_bytes())));
        parents.push([folder, b".rs"].concat());
    }
    parents
}

struct TestFinder<'a> {
    tree: &'a SyntaxTree<'a>,
    file: &'a [u8],
    lines: Vec<std::ops::Range<u32>>,
    modules: Vec<Vec<u8>>,
}

impl<'a> TestFinder<'a> {
    /// Finds the test items among the children of `parent`. In the tree, an attribute is the sibling before its item.
    fn search_children(&mut self, parent: Node<'a>) {
        if parent.child_count() == 0 {
            return;
        }
        let children: Vec<_> = parent.children(&mut parent.walk()).filter(|&child| !is_comment(child)).collect();
        let mut rest = &children[..];
        while let Some(&first) = rest.first() {
            let mut attributes = Vec::new();
            while let Some((attribute, after)) = self.split_attribute(rest) {
                attributes.push(self.tokens_of(attribute));
                rest = after;
            }
            let (item, after) = rest.split_at(if attributes.is_empty() { 1 } else { self.item_length(parent, rest) });
            if let Some(&last) = item.last().filter(|_| attributes.iter().any(|tokens| marks_test(tokens))) {
                self.lines.push(lines_of(first).start..lines_of(last).end);
                self.add_module(parent, item, &attributes);
                rest = after;
            } else if first.kind() == "inner_attribute_item" && marks_test(&self.tokens_of(first)) {
                self.lines.push(lines_of(parent));
                self.modules.extend((parent.kind() == "source_file").then(|| self.own_folder()));
                return;
            } else if attributes.is_empty() {
                rest = after;
            }
        }
    }

    /// The attribute that `nodes` start with, and the nodes after it. Inside a macro call, an attribute is only tokens.
    fn split_attribute<'n>(&self, nodes: &'n [Node<'a>]) -> Option<(Node<'a>, &'n [Node<'a>])> {
        match nodes {
            [attribute, rest @ ..] if attribute.kind() == "attribute_item" => Some((*attribute, rest)),
            [sign, group, rest @ ..] if self.tree.text_of(*sign) == b"#" && self.opens(*group, b"[") => {
                Some((*group, rest))
            }
            _ => None,
        }
    }

    fn opens(&self, node: Node<'a>, bracket: &[u8]) -> bool {
        node.kind() == "token_tree" && self.tree.text_of(node).starts_with(bracket)
    }

    /// How many of `nodes` are the item that they start with.
    fn item_length(&self, parent: Node<'a>, nodes: &[Node<'a>]) -> usize {
        match parent.kind() {
            "match_arm" | "field_initializer" => nodes.len(),
            "token_tree" => {
                let mut has_keyword = false;
                let ends_item = |&node: &Node<'a>| {
                    let text = self.tree.text_of(node);
                    has_keyword |= matches!(text, b"fn" | b"impl" | b"trait");
                    text == b";" || self.opens(node, b"{") || (text == b"," && !has_keyword)
                };
                nodes.iter().position(ends_item).map_or(nodes.len(), |last| last + 1)
            }
            _ => nodes.len().min(1),
        }
    }

    /// The tokens between the brackets of an attribute. A string is one token.
    fn tokens_of(&self, attribute: Node<'a>) -> Vec<&'a [u8]> {
        let mut tokens = Vec::new();
        walk(attribute, |node| {
            let is_token = node.child_count() == 0 || node.kind().ends_with("string_literal");
            if is_token && !is_comment(node) {
                tokens.push(self.tree.text_of(node));
            }
            !is_token && !is_comment(node)
        });
        tokens.pop();
        tokens.into_iter().skip_while(|&token| token != b"[").skip(1).collect()
    }

    /// The folder in which the modules of this file lie.
    fn own_folder(&self) -> Vec<u8> {
        let beside = path::joined(self.file, b"..");
        let named = self.file.strip_suffix(b".rs").unwrap_or(self.file);
        let owns_folder = FOLDER_OWNERS.iter().any(|name| path::file_name(self.file) == name.as_bytes());
        if owns_folder { beside } else { named.to_vec() }
    }

    /// If `item` is a module, notes where its files are.
    fn add_module(&mut self, parent: Node<'a>, item: &[Node<'a>], attributes: &[Vec<&[u8]>]) {
        let name = match item {
            [module] if module.kind() == "mod_item" => module.child_by_field_name("name"),
            [.., keyword, name, _] if self.tree.text_of(*keyword) == b"mod" => Some(*name),
            _ => None,
        };
        let Some(name) = name else { return };
        let enclosing = std::iter::successors(Some(parent), Node::parent).filter(|node| node.kind() == "mod_item");
        let mut names: Vec<_> = enclosing.filter_map(|module| module.child_by_field_name("name")).collect();
        names.reverse();
        let folder = names.iter().fold(self.own_folder(), |above, &name| path::joined(&above, self.tree.text_of(name)));

        for attribute in attributes {
            if let [b"path", b"=", quoted] = attribute[..] {
                let start = if names.is_empty() { path::joined(self.file, b"..") } else { folder };
                let file = path::joined(&start, quoted.trim_with(|letter| letter == '"'));
                return self.modules.push(file.strip_suffix(b"/mod.rs").unwrap_or(&file).to_vec());
            }
        }
        // Any file may be the root of a crate, such as `src/bin/tool.rs`, and then its modules lie beside it.
        let folder = if folder.to_path_lossy().is_dir() { folder } else { path::joined(self.file, b"..") };
        let is_inline =
            item.iter().any(|module| module.child_by_field_name("body").is_some() || self.opens(*module, b"{"));
        let module = path::joined(&folder, self.tree.text_of(name));
        if !is_inline {
            self.modules.extend([[&module[..], b".rs"].concat(), module]);
        } else if folder.starts_with(&self.own_folder()) {
            self.modules.push(module);
        }
    }
}

/// Whether an attribute with these tokens is that of a test, or of an item that is compiled only for tests.
fn marks_test(tokens: &[&[u8]]) -> bool {
    if let [b"cfg", b"(", condition @ .., b")"] = tokens {
        return needs_test(condition, 0);
    }
    let last_name = tokens.iter().take_while(|&&token| token != b"(" && token != b"=").last();
    last_name.is_some_and(|name| TEST_ATTRIBUTES.iter().any(|known| known.as_bytes() == *name))
}

/// Whether a condition of `cfg` holds only in tests.
fn needs_test(condition: &[&[u8]], depth: usize) -> bool {
    let [operator, b"(", operands @ .., b")"] = condition else { return matches!(condition, [b"test" | b"doctest"]) };
    let mut open_brackets = 0;
    let separates = |&token: &&[u8]| {
        open_brackets += i32::from(token == b"(") - i32::from(token == b")");
        token == b"," && open_brackets == 0
    };
    let operands: Vec<_> = operands.split(separates).filter(|operand| !operand.is_empty()).collect();
    let operand_needs_test = |operand: &&[&[u8]]| depth < DEEPEST_CONDITION && needs_test(operand, depth + 1);
    match *operator {
        b"all" => operands.iter().any(operand_needs_test),
        b"any" => !operands.is_empty() && operands.iter().all(operand_needs_test),
        _ => false,
    }
}
