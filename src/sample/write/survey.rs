//! One pass over what is written: the names that it uses, its counts, and what its format cannot hold.

use super::plan::WritePlan;
use super::spelling::{TextPlace, can_start_file};
use crate::codec::bit_set::{BitSet, CountedBitSet};
use crate::diagnostic::{Error, Printable, Remedy, Result};
use crate::profile::store::LoadBuffer;
use crate::sample::entry::{BodyEntry, EntryRole, FunctionBody, MAX_LINE_OFFSET};
use crate::sample::names::NameId;
use crate::sample::options::Format;
use crate::sample::packed::{BodyUnpacker, LookupRate, NameReader, OrderedFunctions, PackedFunction, bound_counter};
use crate::sample::summary::LineCounter;
use crate::system::Reservation;

pub(super) struct OutputSurvey {
    /// The ids of the names that the output has, and [`NameId::NONE`].
    used: CountedBitSet,
    uses_all: bool,
    /// Whether any of them is known only by its MD5, and whether any is not.
    pub has_bare_names: bool,
    pub has_spelled_names: bool,
    pub has_vtables: bool,
    pub lost: LostFields,
    /// The counts of the functions, each by itself, if the format has such a summary.
    pub counter: Option<LineCounter>,
    _memory: Reservation,
}

/// How many functions and inlinees lose each kind of data.
#[derive(Clone, Copy, Default)]
pub(super) struct LostFields {
    pub checksums: u64,
    pub attributes: u64,
    pub vtables: u64,
}

/// What one thread has found.
#[derive(Default)]
struct SurveyFindings {
    lost: LostFields,
    has_vtables: bool,
    counter: LineCounter,
    /// The first name that would read back as something else, and where it stands.
    misread: Option<(NameId, TextPlace)>,
}

/// What all threads of the pass share.
struct Surveyor<'a> {
    plan: &'a WritePlan<'a>,
    names: &'a NameReader,
    used: BitSet,
    /// The places in which this output spells names out.
    spelled_places: &'static [TextPlace],
    /// The names that one of those places cannot hold, if there are any.
    suspects: Option<BitSet>,
}

impl OutputSurvey {
    /// Fails if the output would not read back.
    pub fn new(plan: &WritePlan<'_>, functions: &OrderedFunctions<'_>) -> Result<Self> {
        let budget = functions.cells().budget();
        let ids = plan.names.len() + 1;
        let memory = budget.reserve("numbering the names of this output", 2 * BitSet::bytes_for(ids))?;
        let counts_lines =
            plan.format != Format::Text && (!plan.kind.context_sensitive || plan.options.summarize_contexts);
        let _counters =
            counts_lines.then(|| budget.overdraw(functions.cells().bytes().min(budget.largest_buffer() / 2)));
        NameReader::with(plan.names, LookupRate::Rare, |names| {
            let surveyor = Surveyor::new(plan, names)?;
            let by_thread = functions.scan(|(findings, unpacker): &mut (SurveyFindings, BodyUnpacker), _, part| {
                for &function in part {
                    let body = unpacker.body(function);
                    surveyor.visit(function, body, findings)?;
                    if counts_lines {
                        findings.counter.add(function.totals(), body);
                    }
                }
                bound_counter(&mut findings.counter, budget);
                Ok(())
            })?;
            let findings = by_thread
                .into_iter()
                .map(|(findings, _)| findings)
                .fold(SurveyFindings::default(), SurveyFindings::combine);

            let used = surveyor.used.into_counted();
            let bare = used.count_below(plan.names.counts.bare + 1) - 1;
            let survey = Self {
                uses_all: used.len() == ids,
                has_bare_names: bare != 0,
                has_spelled_names: bare + 1 != used.len(),
                has_vtables: findings.has_vtables,
                lost: findings.lost,
                counter: counts_lines.then_some(findings.counter),
                used,
                _memory: memory,
            };
            if plan.is_llvm_13() && plan.kind.context_sensitive && survey.has_md5_table(plan) {
                let cause = format_args!("LLVM {} cannot read contexts with MD5 names", plan.release);
                return Err(Error::unsupported(cause).with_remedy(Remedy::KeepNames));
            }
            match findings.misread {
                Some(misread) => Err(cannot_spell(misread, plan, names)),
                None => check_first_name(plan, functions, names).map(|()| survey),
            }
        })
    }

    /// How many names the output has.
    pub fn name_count(&self) -> usize {
        self.used.len() - 1
    }

    #[inline]
    pub fn uses(&self, name: NameId) -> bool {
        self.used.contains(name.index())
    }

    /// The place of a name in the name table of the output.
    #[inline]
    pub fn index_of(&self, name: NameId) -> u64 {
        (if self.uses_all { name.index() } else { self.used.count_below(name.index()) } - 1) as u64
    }

    pub fn has_md5_table(&self, plan: &WritePlan<'_>) -> bool {
        plan.format == Format::Extensible && (plan.options.md5_names || self.has_bare_names)
    }
}

/// The first name of a text must not make it look like another format.
fn check_first_name(plan: &WritePlan<'_>, functions: &OrderedFunctions<'_>, names: &NameReader) -> Result<()> {
    let first_part = functions.cells().occupied().first().copied();
    if let Some(part) = first_part.filter(|_| plan.format == Format::Text && !plan.kind.context_sensitive)
        && let Some(first) = functions.load(part, &mut LoadBuffer::default())?.first()
        && !names.with_name(first.name(), |name, _| name.spelling().is_none_or(can_start_file))
    {
        return Err(cannot_spell((first.name(), TextPlace::Header), plan, names));
    }
    Ok(())
}

fn cannot_spell((name, place): (NameId, TextPlace), plan: &WritePlan<'_>, names: &NameReader) -> Error {
    let name = names.with_name(name, |name, _| Printable::name(&name.text()).to_string());
    let place = place.describe();
    let cause = format_args!("text cannot hold the name '{name}' of {place}: it would read back as something else");
    let remedy = if plan.format == Format::Text { Remedy::UseExtensibleFormat } else { Remedy::ChooseRelease };
    Error::unsupported(cause).with_remedy(remedy)
}

impl SurveyFindings {
    fn combine(self, other: Self) -> Self {
        Self {
            lost: LostFields {
                checksums: self.lost.checksums + other.lost.checksums,
                attributes: self.lost.attributes + other.lost.attributes,
                vtables: self.lost.vtables + other.lost.vtables,
            },
            has_vtables: self.has_vtables || other.has_vtables,
            counter: self.counter.combine(other.counter),
            misread: self.misread.into_iter().chain(other.misread).min(),
        }
    }
}

impl<'a> Surveyor<'a> {
    fn new(plan: &'a WritePlan<'a>, names: &'a NameReader) -> Result<Self> {
        let spelled_places: &[TextPlace] = match plan.format {
            Format::Text if plan.kind.context_sensitive => {
                &[TextPlace::Frame, TextPlace::BracketedInlinee, TextPlace::Pair]
            }
            Format::Text => &[TextPlace::Header, TextPlace::Inlinee, TextPlace::Pair],
            // The binary formats of LLVM 13 and older have contexts as text too.
            _ if plan.is_llvm_13() && plan.kind.context_sensitive => &[TextPlace::Frame],
            _ => &[],
        };
        let used = BitSet::new(plan.names.len() + 1);
        used.insert(NameId::NONE.index());
        let mut surveyor = Self { plan, names, used, spelled_places, suspects: None };
        if !spelled_places.is_empty() {
            let suspects = BitSet::new(plan.names.len() + 1);
            let found = plan.names.scan(|found: &mut bool, _, part, buffer| {
                for (id, name) in plan.names.read(part, buffer)? {
                    if name.name.spelling().is_some_and(|name| !spelled_places.iter().all(|place| place.holds(name))) {
                        suspects.insert(id.index());
                        *found = true;
                    }
                }
                Ok(())
            })?;
            surveyor.suspects = found.contains(&true).then_some(suspects);
        }
        Ok(surveyor)
    }

    fn visit(&self, function: PackedFunction<'_>, body: FunctionBody<'_>, findings: &mut SurveyFindings) -> Result<()> {
        let place = if self.plan.kind.context_sensitive { TextPlace::Frame } else { TextPlace::Header };
        function.frames().for_each(|frame| self.mark(frame.name, place, findings));
        findings.lost.checksums += u64::from(body.checksum() != 0 && !self.plan.kind.probe_based);
        findings.lost.attributes += u64::from(body.attributes() != 0 && !self.plan.keeps_attributes());
        if self.visit_entries(body.0, findings) {
            return Ok(());
        }
        let name = function.context().text(self.names);
        let cause = format_args!(
            "{}: LLVM cannot read a line offset above {MAX_LINE_OFFSET} from this format",
            Printable::name(&name)
        );
        Err(Error::unsupported(cause))
    }

    #[inline]
    fn mark(&self, name: NameId, place: TextPlace, findings: &mut SurveyFindings) {
        self.used.insert(name.index());
        if self.suspects.as_ref().is_some_and(|suspects| suspects.contains(name.index())) {
            self.check_suspect(name, place, findings);
        }
    }

    #[cold]
    fn check_suspect(&self, name: NameId, place: TextPlace, findings: &mut SurveyFindings) {
        let is_earlier = findings.misread.is_none_or(|misread| (name, place) < misread);
        if is_earlier
            && self.spelled_places.contains(&place)
            && !self.names.with_name(name, |name, _| place.holds(&name.text()))
        {
            findings.misread = Some((name, place));
        }
    }

    /// Goes through a body and those of its inlinees in one loop, whose branches are all rare.
    ///
    /// Returns whether the format can hold all the line offsets.
    fn visit_entries(&self, entries: &[BodyEntry], findings: &mut SurveyFindings) -> bool {
        let WritePlan { format, kind, keeps_vtables, .. } = *self.plan;
        let own_metadata = entries.iter().take_while(|entry| entry.is_metadata()).count();
        let of_inlinees = self.plan.keeps_inlinee_metadata();
        let keeps_checksums = of_inlinees && kind.probe_based;
        let keeps_attributes = of_inlinees && self.plan.keeps_attributes();
        let inlinee_place = if kind.context_sensitive { TextPlace::BracketedInlinee } else { TextPlace::Inlinee };
        let mut loses_vtables = false;
        let mut has_far_line = false;
        for entry in &entries[own_metadata..] {
            if entry.is_metadata() {
                findings.lost.checksums += u64::from(entry.is(EntryRole::Checksum) && !keeps_checksums);
                findings.lost.attributes +=
                    u64::from(entry.is(EntryRole::Attributes) && entry.count != 0 && !keeps_attributes);
            } else if entry.is(EntryRole::Vtable) {
                findings.has_vtables = true;
                if !keeps_vtables {
                    loses_vtables = true;
                    continue;
                }
            }
            self.mark(entry.name, if entry.is(EntryRole::Inlinee) { inlinee_place } else { TextPlace::Pair }, findings);
            let position = entry.position();
            if position.offset > MAX_LINE_OFFSET {
                has_far_line |= if format == Format::Text { position.discriminator == 0 } else { entry.is_line() };
            }
        }
        if loses_vtables {
            let inlinees = entries.iter().enumerate().map(|(at, entry)| &entries[at + 1..][..entry.length()]);
            let bodies = inlinees.chain([entries]).map(FunctionBody);
            findings.lost.vtables += bodies.filter(|body| body.vtables().next().is_some()).count() as u64;
        }
        !has_far_line
    }
}
