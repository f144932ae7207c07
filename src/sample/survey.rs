//! One pass over what is written: the names that it uses, and what its format cannot hold.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bstr::ByteSlice;
use rayon::prelude::*;

use super::entry::{Body, MAX_LINE_OFFSET, Role};
use super::names::{NameId, NameRef, Names, UNIQUE_SUFFIX};
use super::node::Node;
use super::options::Format;
use super::plan::{Plan, tasks};
use crate::error::{Error, Result};
use crate::warning::{Warning, WarningKind};

pub(super) struct Survey {
    /// The names that the output has, in order.
    pub names: Vec<NameId>,
    losses: Losses,
}

/// How many functions and inlinees lose each kind of data.
#[derive(Clone, Copy, Default)]
struct Losses {
    checksums: u64,
    attributes: u64,
    vtables: u64,
}

impl Survey {
    /// Fails if the output would not read back.
    pub fn new(plan: &Plan<'_>) -> Result<Self> {
        let used: Vec<AtomicBool> = (0..plan.names.table_size()).map(|_| AtomicBool::new(false)).collect();
        let parts = tasks(plan.functions).into_par_iter().map(|functions| {
            let mut walk = Walk { plan, used: &used, losses: Losses::default(), far_line: false };
            functions.iter().try_for_each(|function| walk.function(function)).map(|()| walk.losses)
        });
        let mut losses = Losses::default();
        for part in parts.collect::<Vec<_>>() {
            let Losses { checksums, attributes, vtables } = part?;
            losses.checksums += checksums;
            losses.attributes += attributes;
            losses.vtables += vtables;
        }
        let names = plan.names.ids().filter(|id| used[id.index()].load(Relaxed)).collect();
        let survey = Self { names, losses };
        survey.check_names(plan).map(|()| survey)
    }

    pub fn has_unique_suffixes(&self, names: &Names) -> bool {
        let is_unique = |&id| matches!(names.get(id), NameRef::Text(name) if name.contains_str(UNIQUE_SUFFIX));
        self.names.par_iter().with_min_len(8192).any(is_unique)
    }

    fn check_names(&self, plan: &Plan<'_>) -> Result<()> {
        if plan.is_llvm_13() && plan.kind.context_sensitive && plan.has_md5_table(&self.names) {
            return Err(Error::unsupported("LLVM 13 cannot read contexts with MD5 names"));
        }
        if plan.format != Format::Text {
            return Ok(());
        }
        let breaks_line = |&&id: &&NameId| matches!(plan.names.get(id), NameRef::Text(name) if name.contains(&b'\n'));
        let hides_header = |&id: &NameId| matches!(plan.names.get(id), NameRef::Text([b'#' | b' ', ..]));
        let mut headers =
            plan.functions.iter().filter(|_| !plan.kind.context_sensitive).map(|node| node.context.name());
        let unwritable = self.names.par_iter().with_min_len(8192).find_first(breaks_line).copied();
        match unwritable.or_else(|| headers.find(hides_header)) {
            Some(id) => {
                let name = plan.names.get(id).text();
                Err(Error::unsupported(format_args!("text cannot hold the name {:?}", name.as_bstr())))
            }
            None => Ok(()),
        }
    }

    pub fn warnings(&self, plan: &Plan<'_>) -> Vec<Warning> {
        let Plan { options, format, kind, .. } = *plan;
        let (extensible, plain) = (format == Format::Extensible, matches!(format, Format::Binary | Format::Compact));
        let ignored = [
            ("-compress-all-section", options.compress),
            ("-use-md5", options.md5_names && format != Format::Compact),
            ("-gen-partial-profile", options.partial),
            ("-split-layout", options.split && plain),
            ("-extbinary-write-vtable-type-prof", options.vtables && plain),
        ];
        let ignored = ignored.into_iter().filter(|&(_, given)| given && !extensible).map(|(flag, _)| {
            Warning::new(WarningKind::Notice, format_args!("{flag} is ignored. Specify -extbinary to enable it"))
        });

        let vtable_hint = if extensible { " without --extbinary-write-vtable-type-prof" } else { "" };
        let Losses { checksums, attributes, vtables } = self.losses;
        let counted =
            [(checksums, "checksums", ""), (attributes, "attributes", ""), (vtables, "vtable counts", vtable_hint)];
        let counted = counted.into_iter().filter(|&(count, ..)| count != 0).map(|(count, what, hint)| {
            format!("dropped the {what} of {count} functions and inlinees, which this output cannot hold{hint}")
        });
        let others = [
            (
                !plan.symbols.is_empty() && !extensible,
                "Profile Symbol list is not empty but the output format is not ExtBinary format. The list will be lost in the output.",
            ),
            (
                kind.hashed_suffixes && !plan.marks_unique_suffixes(),
                "dropped the mark that MD5 names had unique suffixes; the extensible format without --use-md5 keeps it",
            ),
            (
                kind.flow_sensitive && !extensible,
                "dropped the mark of a flow-sensitive profile, which only the extensible format holds; read this output with --profile-isfs",
            ),
            (
                plan.has_md5(&self.names) && matches!(format, Format::Text | Format::Binary),
                "names that are known only by MD5 are written as decimal numbers, which a compiler will not match",
            ),
            (
                plan.has_md5(&self.names)
                    && extensible
                    && !options.md5_names
                    && !plan.has_md5(&self.names[self.names.len() - 1..]),
                "dropped the spelling of names: some inputs have only MD5s, so all names are written as MD5s",
            ),
        ];
        let others = others.into_iter().filter(|&(applies, _)| applies).map(|(_, finding)| finding.to_owned());
        ignored.chain(counted.chain(others).map(|finding| Warning::new(WarningKind::DataDropped, finding))).collect()
    }
}

struct Walk<'a> {
    plan: &'a Plan<'a>,
    used: &'a [AtomicBool],
    losses: Losses,
    /// Whether a line is too far into its function for the format.
    far_line: bool,
}

impl Walk<'_> {
    fn function(&mut self, function: &Node) -> Result<()> {
        function.context.frames().for_each(|frame| self.mark(frame.name));
        self.body(function.body(), true);
        if self.far_line {
            let name = function.context.text(self.plan.names);
            let cause = format_args!(
                "{}: LLVM cannot read a line offset above {MAX_LINE_OFFSET} from this format",
                name.as_bstr()
            );
            return Err(Error::unsupported(cause));
        }
        Ok(())
    }

    #[inline]
    fn mark(&self, name: NameId) {
        // Reading first keeps the cache line shared between cores.
        let used = &self.used[name.index()];
        if !used.load(Relaxed) {
            used.store(true, Relaxed);
        }
    }

    fn body(&mut self, body: Body<'_>, keeps_metadata: bool) {
        let Plan { format, kind, keeps_vtables, .. } = *self.plan;
        let keeps_attributes = format == Format::Text || format == Format::Extensible && kind.has_attributes();
        self.losses.checksums += u64::from(body.checksum() != 0 && !(keeps_metadata && kind.probe_based));
        self.losses.attributes += u64::from(body.attributes() != 0 && !(keeps_metadata && keeps_attributes));
        for (entry, inner) in body {
            if entry.is(Role::Vtable) && !keeps_vtables {
                self.losses.vtables += 1;
                break;
            }
            self.mark(entry.name);
            if entry.is(Role::Inlinee) {
                self.body(inner, self.plan.keeps_inlinee_metadata());
            }
            let position = entry.position();
            if position.offset > MAX_LINE_OFFSET {
                self.far_line |= if format == Format::Text { position.discriminator == 0 } else { entry.is_line() };
            }
        }
    }
}
