//! One pass over what is written: the names that it uses, and what its format cannot hold.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use bstr::ByteSlice;
use rayon::prelude::*;

use super::entry::{Body, Entry, MAX_LINE_OFFSET, Role};
use super::names::{NameId, NameRef, Names, UNIQUE_SUFFIX};
use super::node::Node;
use super::options::{Format, Version};
use super::plan::{Plan, tasks};
use super::text::spelling::{Place, can_start_file};
use crate::diagnostic::{Error, Printable, Remedy, Result, Warning, WarningKind};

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
        let used: Vec<_> = (0..plan.names.table_size()).map(|_| AtomicU8::new(0)).collect();
        let walks = tasks(plan.functions).into_par_iter().map(|functions| {
            let mut walk = Walk { plan, used: &used, losses: Losses::default(), far_line: false };
            functions.iter().try_for_each(|function| walk.function(function)).map(|()| walk.losses)
        });
        let mut losses = Losses::default();
        for walk in walks.collect::<Vec<_>>() {
            let Losses { checksums, attributes, vtables } = walk?;
            losses.checksums += checksums;
            losses.attributes += attributes;
            losses.vtables += vtables;
        }
        let names = plan.names.ids().filter(|id| used[id.index()].load(Relaxed) != 0).collect();
        let survey = Self { names, losses };
        survey.check_names(plan, &used).map(|()| survey)
    }

    pub fn has_unique_suffixes(&self, names: &Names) -> bool {
        let is_unique = |&id| matches!(names.get(id), NameRef::Text(name) if name.contains_str(UNIQUE_SUFFIX));
        self.names.par_iter().with_min_len(8192).any(is_unique)
    }

    fn check_names(&self, plan: &Plan<'_>, used: &[AtomicU8]) -> Result<()> {
        if plan.is_llvm_13() && plan.kind.context_sensitive && plan.has_md5_table(&self.names) {
            let cause = format_args!("LLVM {} cannot read contexts with MD5 names", plan.release);
            return Err(Error::unsupported(cause).with_remedy(Remedy::KeepNames));
        }
        // The binary formats of LLVM 13 and older have contexts as text too.
        let spelled_places: &[Place] = match plan.format {
            Format::Text => &Place::ALL,
            _ if plan.is_llvm_13() && plan.kind.context_sensitive => &[Place::Frame],
            _ => return Ok(()),
        };
        let misread = |&id: &NameId| {
            let name = plan.names.get(id).spelling()?;
            let places = used[id.index()].load(Relaxed);
            spelled_places
                .iter()
                .copied()
                .find(|place| places & place.bit() != 0 && !place.holds(name))
                .map(|place| (name, place))
        };
        let first = plan.functions.first().filter(|_| !plan.kind.context_sensitive);
        let first = first.and_then(|function| plan.names.get(function.context.name()).spelling());
        let misdetected = first.filter(|name| !can_start_file(name)).map(|name| (name, Place::Header));
        let Some((name, place)) = self.names.par_iter().with_min_len(8192).find_map_first(misread).or(misdetected)
        else {
            return Ok(());
        };
        let name = Printable::name(name);
        let place = place.describe();
        let cause = format_args!("text cannot hold the name '{name}' of {place}: it would read back as something else");
        let remedy = if plan.format == Format::Text { Remedy::UseExtensibleFormat } else { Remedy::ChooseRelease };
        Err(Error::unsupported(cause).with_remedy(remedy))
    }

    pub fn warnings(&self, plan: &Plan<'_>) -> Vec<Warning> {
        ignored_options(plan).chain(self.lost_fields(plan)).chain(self.other_losses(plan)).collect()
    }

    fn lost_fields(&self, plan: &Plan<'_>) -> impl Iterator<Item = Warning> {
        let Losses { checksums, attributes, vtables } = self.losses;
        let keep_vtables = (plan.format == Format::Extensible).then_some(Remedy::KeepVtableCounts);
        let lost = [
            (checksums, "checksums", None),
            (attributes, "attributes", None),
            (vtables, "vtable counts", keep_vtables),
        ];
        lost.into_iter().filter(|&(count, ..)| count != 0).map(|(count, what, remedy)| {
            dropped(
                &format!("dropped the {what} of {count} functions and inlinees, which this output cannot hold"),
                remedy,
            )
        })
    }

    fn other_losses(&self, plan: &Plan<'_>) -> Vec<Warning> {
        let Plan { options, format, kind, symbols, .. } = *plan;
        let mut warnings = Vec::new();
        let mut warn = |finding, remedy| warnings.push(dropped(finding, remedy));
        let extensible = format == Format::Extensible;
        let has_md5 = plan.has_md5(&self.names);
        if !symbols.is_empty() && !extensible {
            let finding = "Profile Symbol list is not empty but the output format is not ExtBinary format. The list \
                           will be lost in the output.";
            warn(finding, None);
        }
        if extensible && plan.has_md5_symbols() && !options.md5_symbols && matches!(symbols, [.., NameRef::Text(_)]) {
            warn("dropped the spelling of symbols: some inputs list only MD5s, so all are written as MD5s", None);
        }
        if kind.hashed_suffixes && !plan.marks_unique_suffixes() {
            let remedy = if extensible { Remedy::KeepNames } else { Remedy::UseExtensibleFormat };
            warn("dropped the mark that MD5 names had unique suffixes", Some(remedy));
        }
        if kind.flow_sensitive && !plan.has_marks() {
            let finding = "dropped the mark of a flow-sensitive profile, which this output cannot hold";
            warn(finding, Some(Remedy::ReadAsFlowSensitive));
        }
        if has_md5 && matches!(format, Format::Text | Format::Binary) {
            warn(
                "names that are known only by MD5 are written as decimal numbers, which a compiler will not match",
                None,
            );
        }
        if has_md5 && extensible && !options.md5_names && !plan.has_md5(&self.names[self.names.len() - 1..]) {
            warn("dropped the spelling of names: some inputs have only MD5s, so all names are written as MD5s", None);
        }
        warnings
    }
}

fn dropped(finding: &str, remedy: Option<Remedy>) -> Warning {
    remedy.into_iter().fold(Warning::new(WarningKind::DataDropped, finding), Warning::with_remedy)
}

fn ignored_options(plan: &Plan<'_>) -> impl Iterator<Item = Warning> {
    let Plan { options, format, .. } = *plan;
    let plain = matches!(format, Format::Binary | Format::Compact);
    let asked = [
        ("compression", options.compress),
        ("MD5 names", options.md5_names && format != Format::Compact),
        ("a partial profile", options.partial),
        ("the split layout", options.split && plain),
        ("vtable counts", options.vtables && plain),
        ("a symbol list of MD5s", options.md5_symbols),
        ("version 104", options.version == Version::V104),
    ];
    asked.into_iter().filter(move |&(_, is_asked)| is_asked && format != Format::Extensible).map(|(what, _)| {
        let finding = format_args!("the request for {what} is ignored, as it needs the extensible binary format");
        Warning::new(WarningKind::Notice, finding).with_remedy(Remedy::UseExtensibleFormat)
    })
}

struct Walk<'a> {
    plan: &'a Plan<'a>,
    /// For the index of each name, the bits of the places that it stands in.
    used: &'a [AtomicU8],
    losses: Losses,
    /// Whether a line is too far into its function for the format.
    far_line: bool,
}

impl Walk<'_> {
    fn function(&mut self, function: &Node) -> Result<()> {
        let place = if self.plan.kind.context_sensitive { Place::Frame } else { Place::Header };
        function.context.frames().for_each(|frame| self.mark(frame.name, place));
        self.losses.checksums += u64::from(function.body().checksum() != 0 && !self.plan.kind.probe_based);
        self.losses.attributes += u64::from(function.body().attributes() != 0 && !self.plan.keeps_attributes());
        self.entries(function.body().0);
        if self.far_line {
            let name = function.context.text(self.plan.names);
            let cause = format_args!(
                "{}: LLVM cannot read a line offset above {MAX_LINE_OFFSET} from this format",
                Printable::name(&name)
            );
            return Err(Error::unsupported(cause));
        }
        Ok(())
    }

    #[inline]
    fn mark(&self, name: NameId, place: Place) {
        // Reading first keeps the cache line shared between cores.
        let used = &self.used[name.index()];
        if used.load(Relaxed) & place.bit() == 0 {
            used.fetch_or(place.bit(), Relaxed);
        }
    }

    /// Goes through a body and those of its inlinees in one loop, whose branches are all rare.
    fn entries(&mut self, entries: &[Entry]) {
        let Plan { format, kind, keeps_vtables, .. } = *self.plan;
        let own_metadata = entries.iter().take_while(|entry| entry.is_metadata()).count();
        let of_inlinees = self.plan.keeps_inlinee_metadata();
        let keeps_checksums = of_inlinees && kind.probe_based;
        let keeps_attributes = of_inlinees && self.plan.keeps_attributes();
        let inlinee_place = if kind.context_sensitive { Place::BracketedInlinee } else { Place::Inlinee };
        let mut has_vtables = false;
        for entry in &entries[own_metadata..] {
            if entry.is_metadata() {
                self.losses.checksums += u64::from(entry.is(Role::Checksum) && !keeps_checksums);
                self.losses.attributes +=
                    u64::from(entry.is(Role::Attributes) && entry.count != 0 && !keeps_attributes);
            } else if entry.is(Role::Vtable) && !keeps_vtables {
                has_vtables = true;
                continue;
            }
            self.mark(entry.name, if entry.is(Role::Inlinee) { inlinee_place } else { Place::Pair });
            let position = entry.position();
            if position.offset > MAX_LINE_OFFSET {
                self.far_line |= if format == Format::Text { position.discriminator == 0 } else { entry.is_line() };
            }
        }
        if has_vtables {
            let inlinees = entries.iter().enumerate().map(|(at, entry)| &entries[at + 1..][..entry.length()]);
            let bodies = inlinees.chain([entries]).map(Body);
            self.losses.vtables += bodies.filter(|body| body.vtables().next().is_some()).count() as u64;
        }
    }
}
