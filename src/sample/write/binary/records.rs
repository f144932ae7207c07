//! Encoding function records and their metadata. The same code measures a record and writes it.

use crate::codec::leb128;
use crate::sample::entry::{BodyEntry, EntryRole, FunctionBody, Position, by_count};
use crate::sample::names::NameId;
use crate::sample::node::FunctionTotals;
use crate::sample::sections::MetadataFields;
use crate::sample::write::survey::OutputSurvey;

/// Where the numbers of a record go, each as LEB128.
pub(super) trait NumberSink {
    /// Whether the order of the numbers matters.
    const IS_ORDERED: bool = true;

    fn number(&mut self, value: u64);

    #[inline(always)]
    fn position(&mut self, position: Position) {
        self.number(position.offset.into());
        self.number(position.discriminator.into());
    }
}

/// Counts the bytes.
#[derive(Default)]
pub(super) struct ByteCounter(pub u64);

impl NumberSink for ByteCounter {
    const IS_ORDERED: bool = false;

    #[inline(always)]
    fn number(&mut self, value: u64) {
        self.0 += leb128::length(value) as u64;
    }
}

/// What is left of a window of the output, which has been sized for exactly what is written.
impl NumberSink for &mut [u8] {
    #[inline(always)]
    fn number(&mut self, value: u64) {
        let length = leb128::write_in_place(self, value);
        *self = &mut std::mem::take(self)[length..];
    }
}

impl NumberSink for &mut Vec<u8> {
    #[inline]
    fn number(&mut self, value: u64) {
        leb128::write(self, value);
    }
}

pub(super) struct FunctionEncoder<'a, S> {
    pub out: S,
    survey: &'a OutputSurvey,
    has_vtables: bool,
    sorted_targets: Vec<BodyEntry>,
}

impl<'a, S: NumberSink> FunctionEncoder<'a, S> {
    pub fn new(out: S, survey: &'a OutputSurvey, has_vtables: bool) -> Self {
        Self { out, survey, has_vtables, sorted_targets: Vec::new() }
    }

    /// `index` is the place of the function's name or context in its table.
    pub fn record(&mut self, index: u64, totals: FunctionTotals, body: FunctionBody<'_>) {
        self.out.number(totals.head);
        self.out.number(index);
        self.out.number(totals.total);
        self.body(body);
    }

    /// It recurses, so its frame is kept small even without optimisation.
    fn body(&mut self, body: FunctionBody<'_>) {
        let (lines, rest) = body.split_lines();
        self.lines(lines);
        self.out.number(rest.inlinees().count() as u64);
        for (inlinee, inner) in rest.inlinees() {
            self.out.position(inlinee.position());
            named_count(&mut self.out, inlinee, self.survey);
            self.body(inner);
        }
        if self.has_vtables {
            self.vtables(rest);
        }
    }

    #[inline]
    fn lines(&mut self, mut lines: &[BodyEntry]) {
        self.out.number(lines.iter().filter(|entry| entry.is_line()).count() as u64);
        while let [line, rest @ ..] = lines {
            let mut targets;
            (targets, lines) = rest.split_at(rest.iter().take_while(|entry| !entry.is_line()).count());
            self.out.position(line.position());
            self.out.number(line.count);
            self.out.number(targets.len() as u64);
            if S::IS_ORDERED {
                targets = by_count(targets, &mut self.sorted_targets);
            }
            for target in targets {
                named_count(&mut self.out, target, self.survey);
            }
        }
    }

    fn vtables(&mut self, body: FunctionBody<'_>) {
        self.out.number(body.vtables().count() as u64);
        for types in body.vtables() {
            self.out.position(types[0].position());
            self.out.number(types.len() as u64);
            types.iter().for_each(|entry| named_count(&mut self.out, entry, self.survey));
        }
    }

    /// An entry of the metadata section.
    pub fn metadata(&mut self, index: u64, fields: MetadataFields, body: FunctionBody<'_>) {
        self.out.number(index);
        if fields.checksum {
            self.out.number(body.checksum());
        }
        if fields.attributes {
            self.out.number(body.attributes());
        }
        if fields.inlinees {
            self.out.number(body.inlinees().count() as u64);
            for (inlinee, inner) in body.inlinees() {
                self.out.position(inlinee.position());
                self.metadata(self.survey.index_of(inlinee.name), fields, inner);
            }
        }
    }
}

impl FunctionEncoder<'_, ByteCounter> {
    /// The same as [`Self::record`], but several times faster for most functions.
    ///
    /// Where each list of a body is so short that its length takes one byte, every entry has a size of its own. One
    /// loop then adds those up, without the branches of the nesting, which no processor predicts.
    pub fn measure_record(&mut self, index: u64, totals: FunctionTotals, body: FunctionBody<'_>) {
        const LONGEST_SHORT_LIST: usize = 127;
        // A body has the lengths of its lines and its inlinees, and a line has that of its targets.
        let mut bytes = 2;
        let mut run_of_lines = 0;
        let mut longest_run = 0;
        let mut inlinees = 0;
        for entry in body.0.iter().filter(|entry| !entry.is_metadata()) {
            let is_inlinee = entry.is(EntryRole::Inlinee);
            let is_line = entry.name == NameId::NONE;
            let Position { offset, discriminator } = entry.position();
            let position = leb128::length(offset.into()) + leb128::length(discriminator.into());
            let name = leb128::length(self.survey.index_of(entry.name.max(NameId(1))));
            bytes += leb128::length(entry.count)
                + usize::from(is_line) * (position + 1)
                + usize::from(!is_line) * name
                + usize::from(is_inlinee) * (position + 2);
            run_of_lines = usize::from(!is_inlinee) * (run_of_lines + 1);
            longest_run = longest_run.max(run_of_lines);
            inlinees += usize::from(is_inlinee);
        }
        let has_vtables = self.has_vtables || self.survey.has_vtables;
        if has_vtables || longest_run.max(inlinees) > LONGEST_SHORT_LIST {
            return self.record(index, totals, body);
        }
        self.out.0 += bytes as u64;
        [totals.head, index, totals.total].into_iter().for_each(|number| self.out.number(number));
    }
}

#[inline(always)]
fn named_count(out: &mut impl NumberSink, entry: &BodyEntry, survey: &OutputSurvey) {
    out.number(survey.index_of(entry.name));
    out.number(entry.count);
}
