//! The namespaces, types and files that the treemap groups functions by.

use hashbrown::HashMap;
use serde::Serialize;

use crate::diagnostic::Printable;
use crate::inspect::NameOutline;

/// The index of the scope around it, its name, and whether that is a part of its functions' names.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub(super) struct ScopeRow(Option<usize>, String, bool);

#[derive(Default)]
pub(super) struct ScopeTree {
    /// Each comes after the scope around it.
    pub rows: Vec<ScopeRow>,
    indices: HashMap<ScopeRow, usize>,
}

impl ScopeTree {
    /// The index of a function's innermost scope, if it has one.
    pub fn add(&mut self, outline: &NameOutline<'_>) -> Option<usize> {
        let mut scope = None;
        for name in &outline.scopes {
            scope = Some(self.index(ScopeRow(scope, Printable::name(name).to_string(), true)));
        }
        if scope.is_some() {
            return scope;
        }
        // C has no namespaces, but it has files, and prefixes such as `png_`.
        let group = match outline.file {
            Some(file) => Printable::name(file).to_string(),
            // The demangler cannot read some of the newest manglings.
            None if outline.own.starts_with("_Z") => "(not demangled)".to_owned(),
            None => format!("{}*", prefix(&outline.own)?),
        };
        Some(self.index(ScopeRow(None, group, false)))
    }

    fn index(&mut self, row: ScopeRow) -> usize {
        *self.indices.entry(row).or_insert_with_key(|row| {
            self.rows.push(row.clone());
            self.rows.len() - 1
        })
    }
}

/// The first word of a name with the `_` after it, if more follows.
fn prefix(name: &str) -> Option<&str> {
    let from_word = name.trim_start_matches('_');
    let (word, rest) = from_word.split_once('_')?;
    let is_word = word.bytes().all(|byte| byte.is_ascii_alphanumeric());
    (is_word && !rest.is_empty()).then(|| &name[..name.len() - rest.len()])
}
