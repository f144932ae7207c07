//! Reading a finished profile: its functions, its symbols and its summary.

use std::sync::Arc;

use super::function::{Function, Name};
use super::names::{NameId, NameLookup, SampleName};
use super::node::TopFunction;
use super::packed::{
    LookupRate, NameReader, OrderedFunctions, PackedFunction, TableName, cell_of, functions_in, summary_of,
};
use super::profile::Profile;
use super::reshape::summary_by_name;
use super::summary::Summary;
use crate::diagnostic::Result;
use crate::profile::store::{Cells, ListItems, LoadBuffer, Packer, Store};

impl Profile {
    /// A copy of every top-level function, largest total first. It ends after an error.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Result<Function>> {
        FunctionCopies { profile: self, source: None, next_part: 0, part: Vec::new(), left: self.functions.records() }
    }

    /// A copy of the top-level function of this name that has no callers. A name also finds its MD5, and the reverse.
    ///
    /// ```
    /// # use profweld::sample::{MergeOptions, Merger};
    /// let mut merger = Merger::new(MergeOptions::default());
    /// merger.add_bytes("host", b"[parse]:5:1\n 1: 5\n[main:2 @ parse]:70:1\n 1: 70\n", 1)?;
    /// let profile = merger.finish()?;
    ///
    /// assert_eq!(profile.function("parse")?.map(|parse| parse.total), Some(5));
    /// assert_eq!(Vec::from_iter(profile.contexts("parse")?.iter().map(|parse| parse.total)), [70, 5]);
    /// assert_eq!(profile.function("main")?, None);
    /// # Ok::<(), profweld::Error>(())
    /// ```
    pub fn function(&self, name: impl Into<Name>) -> Result<Option<Function>> {
        let found = self.functions_named(name.into().md5(), |function| function.frames().len() == 1)?;
        Ok(found.into_iter().next())
    }

    /// A copy of every top-level function of this name, whatever its callers, largest total first.
    pub fn contexts(&self, name: impl Into<Name>) -> Result<Vec<Function>> {
        self.functions_named(name.into().md5(), |_| true)
    }

    fn functions_named(&self, md5: u64, is_wanted: impl Fn(PackedFunction<'_>) -> bool) -> Result<Vec<Function>> {
        let mut buffer = LoadBuffer::default();
        NameReader::with(&self.names, LookupRate::Rare, |names| {
            let mut nodes = Vec::new();
            if self.kind.context_sensitive {
                let loaded = self.contexts_by_name()?.load([cell_of([md5, 0])], &mut buffer)?;
                let split_off = |rest: &mut &'_ [u8]| -> Option<Option<TopFunction>> {
                    let is_named = rest.split_off(..size_of::<u64>())? == md5.to_ne_bytes();
                    let function = PackedFunction::split_off(rest)?;
                    Some((is_named && is_wanted(function)).then(|| function.to_node()))
                };
                nodes.extend(loaded.items(split_off).flatten());
            } else {
                let loaded = self.functions.load([cell_of([md5, 0])], &mut buffer)?;
                nodes.extend(
                    functions_in(&loaded).filter(|function| function.key() == [md5, 0]).map(PackedFunction::to_node),
                );
            }
            nodes.sort_unstable_by(TopFunction::output_order);
            Ok(nodes.iter().map(|node| copy_of(node, names)).collect())
        })
    }

    /// Each context after the MD5 of its name, in the cell of that.
    fn contexts_by_name(&self) -> Result<&Cells> {
        if let Some(cells) = self.by_name.get() {
            return Ok(cells);
        }
        let store = Store::new(Arc::clone(&self.functions.backing));
        NameReader::with(&self.names, LookupRate::Frequent, |names| {
            self.functions.scan(Packer::default, |packer, loaded| {
                for function in functions_in(loaded) {
                    let md5 = names.md5(function.name());
                    packer.pack(cell_of([md5, 0]), 1, |out| {
                        out.extend_from_slice(&md5.to_ne_bytes());
                        out.extend_from_slice(function.bytes);
                    });
                }
                store.put(packer).map(drop)
            })
        })?;
        let cells = store.into_cells()?;
        Ok(self.by_name.get_or_init(|| cells))
    }

    /// The names of the symbol list, sorted.
    pub fn symbols(&self) -> impl Iterator<Item = Result<Vec<u8>>> {
        self.map_symbols(|symbol| symbol.name.spelling().map(<[u8]>::to_vec))
    }

    /// The symbols of which the inputs gave only the MD5, as LLVM 24 can. They are sorted too.
    pub fn md5_symbols(&self) -> impl Iterator<Item = Result<u64>> {
        self.map_symbols(|symbol| matches!(symbol.name, SampleName::Md5(_)).then_some(symbol.md5))
    }

    fn map_symbols<T>(&self, convert: impl Fn(TableName<'_>) -> Option<T>) -> impl Iterator<Item = Result<T>> {
        let mut buffer = ListItems::default();
        let parts = self.names.parts().filter(|_| self.has_symbols());
        parts.flat_map(move |part| match self.names.read(part, &mut buffer) {
            Ok(names) => {
                names.filter(|(_, name)| name.is_symbol).filter_map(|(_, name)| convert(name)).map(Ok).collect()
            }
            Err(error) => vec![Err(error)],
        })
    }

    /// The summary that a write would store.
    pub fn summary(&self) -> Result<Summary> {
        if self.kind.context_sensitive {
            summary_by_name(&OrderedFunctions::new(self.functions.clone())?, &self.names, &self.rules)
        } else {
            summary_of(&self.functions)
        }
    }

    /// Calls `visit` with every top-level function, in no fixed order.
    pub(crate) fn for_each_node(&self, mut visit: impl FnMut(&TopFunction, &NameReader)) -> Result<()> {
        let _workspace = self.functions.budget().reserve("reading this sample profile", self.functions.workspace())?;
        NameReader::with(&self.names, LookupRate::Frequent, |names| {
            self.functions.for_each(|loaded| {
                functions_in(loaded).for_each(|function| visit(&function.to_node(), names));
                Ok(())
            })
        })
    }

    /// How many names it has. Some may be those of no function.
    pub(crate) fn name_count(&self) -> usize {
        self.names.len()
    }

    /// Calls `visit` with the MD5 of each of those names.
    pub(crate) fn for_each_md5(&self, mut visit: impl FnMut(u64)) -> Result<()> {
        self.names.for_each(|_, name| {
            visit(name.md5);
            Ok(())
        })
    }
}

fn copy_of(node: &TopFunction, names: &NameReader) -> Function {
    Function::of_node(node, &|id: NameId| names.with_name(id, |name, _| Name::new(name)))
}

struct FunctionCopies<'a> {
    profile: &'a Profile,
    /// The sorted functions. They are sorted only when the first is asked for, so that asking for their number costs
    /// nothing.
    source: Option<(OrderedFunctions<'static>, NameReader)>,
    next_part: usize,
    /// What is left of the current part, the next function last.
    part: Vec<TopFunction>,
    left: usize,
}

impl FunctionCopies<'_> {
    fn try_next(&mut self) -> Result<Function> {
        let (functions, names) = match &mut self.source {
            Some(source) => source,
            none => none.insert((
                OrderedFunctions::new(self.profile.functions.clone())?,
                NameReader::new(&self.profile.names, LookupRate::Frequent)?,
            )),
        };
        loop {
            if let Some(node) = self.part.pop() {
                let function = copy_of(&node, names);
                return names.check().map(|()| function);
            }
            let mut buffer = LoadBuffer::default();
            self.part
                .extend(functions.load(self.next_part, &mut buffer)?.into_iter().rev().map(PackedFunction::to_node));
            self.next_part += 1;
        }
    }
}

impl Iterator for FunctionCopies<'_> {
    type Item = Result<Function>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        Some(self.try_next().inspect_err(|_| self.left = 0))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for FunctionCopies<'_> {}
