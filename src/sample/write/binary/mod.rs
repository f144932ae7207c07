//! Writing a whole file in one of the binary encodings, as LLVM's `SampleProfileWriterBinary` and its heirs do.
//!
//! The file is first laid out as parts of known size. Then all threads fill its windows in place, and the header, which
//! has the offsets of the sections, comes last.

mod contexts;
mod encoder;
mod extensible;
mod records;

use self::contexts::ContextTable;
use self::encoder::{EncoderBuffers, FilePart, PartEncoder, RecordGroup, size_of_parts};
use super::plan::WritePlan;
use super::survey::OutputSurvey;
use crate::diagnostic::Result;
use crate::sample::header::{SampleEncoding, header_bytes};
use crate::sample::options::{Format, Version};
use crate::sample::packed::OrderedFunctions;
use crate::sample::sections::NameForm;
use crate::sample::summary::Summary;
use crate::system::{Output, Region, WINDOW_BYTES, Written};

/// A binary file whose size is known, and of which little has been encoded.
pub(super) struct SizedFile<'a> {
    encoder: PartEncoder<'a>,
    header: Vec<u8>,
    parts: Vec<FilePart>,
}

impl<'a> SizedFile<'a> {
    /// It notes in `plan` whether a name has a unique suffix.
    pub fn new(
        plan: &mut WritePlan<'a>,
        functions: OrderedFunctions<'static>,
        survey: OutputSurvey,
        summary: &Summary,
    ) -> Result<Self> {
        let contexts = plan.kind.context_sensitive.then(|| ContextTable::new(plan, &functions, &survey)).transpose()?;
        let name_form = match plan.format {
            Format::Compact => NameForm::ShortMd5,
            _ if survey.has_md5_table(plan) => NameForm::FixedMd5,
            _ => NameForm::Text,
        };
        // Older releases cannot read a file that announces vtables, so one that has none does so only on request.
        let has_vtables = plan.keeps_vtables && (survey.has_vtables || plan.options.vtables);
        let mut encoder = PartEncoder { plan: *plan, functions, survey, contexts, name_form, has_vtables };
        let (names, has_suffixes) = encoder.measure_names()?;
        plan.unique_suffixes |= has_suffixes;
        encoder.plan = *plan;

        let (header, parts) = match plan.format {
            Format::Extensible => extensible::lay_out(&encoder, summary, names)?,
            _ => lay_out_plain(&encoder, summary, names)?,
        };
        Ok(Self { encoder, header, parts })
    }

    pub fn size(&self) -> u64 {
        self.header.len() as u64 + size_of_parts(&self.parts)
    }

    pub fn write(&self, output: Output<'_>) -> Result<Written> {
        output.fill(self.size(), self.encoder.functions.cells().budget(), |region| self.fill(region))
    }

    fn fill(&self, mut rest: Region<'_>) -> Result<()> {
        let cells = self.encoder.functions.cells();
        let header = rest.split_until(self.header.len() as u64);
        let window_bytes = WINDOW_BYTES.min(cells.budget().largest_buffer() / 4).max(1) as u64;
        // A window ends with the first part that reaches a multiple of its size, so that it covers few huge pages.
        let mut windows = Vec::new();
        let mut first = 0;
        let mut end = rest.range().start;
        for (index, part) in self.parts.iter().enumerate() {
            end += part.size;
            if end / window_bytes != rest.range().start / window_bytes || index + 1 == self.parts.len() {
                windows.push((rest.split_until(end), &self.parts[first..=index]));
                first = index + 1;
            }
        }

        let largest_window = windows.iter().map(|(_, parts)| size_of_parts(parts)).max().unwrap_or(0);
        let workspace = cells.workspace() + largest_window as usize;
        let (workers, _workspace) = cells.budget().reserve_workers("writing this result", workspace, windows.len())?;
        cells.resources().pass(windows.into_iter(), workers, EncoderBuffers::default, |buffers, (window, parts)| {
            window.fill(|mut bytes| {
                for part in parts {
                    let out = bytes.split_off_mut(..part.size as usize).unwrap_or_default();
                    self.encoder.encode(part, out, buffers)?;
                }
                Ok(())
            })
        })?;
        header.copy_from(&self.header)
    }
}

/// The header and the other parts of the binary and the compact encoding.
fn lay_out_plain(
    encoder: &PartEncoder<'_>,
    summary: &Summary,
    names: Vec<FilePart>,
) -> Result<(Vec<u8>, Vec<FilePart>)> {
    let is_compact = encoder.plan.format == Format::Compact;
    let mut header =
        header_bytes(if is_compact { SampleEncoding::Compact } else { SampleEncoding::Binary }, Version::V103);
    summary.write(&mut header);
    let sized = encoder.measure_records(None)?;
    let records = sized.parts_of(RecordGroup::Main);
    let mut parts = names;
    if !is_compact {
        parts.extend(records);
        return Ok((header, parts));
    }
    let records_start = (header.len() + size_of::<u64>()) as u64 + size_of_parts(&parts);
    let offsets_start = records_start + size_of_parts(&records);
    parts.push(FilePart::of_bytes(offsets_start.to_le_bytes().to_vec()));
    parts.extend(records);
    parts.extend(encoder.offset_table(&sized, RecordGroup::Main, records_start)?);
    Ok((header, parts))
}
