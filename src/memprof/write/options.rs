//! The choices for writing heap data, and what an output then lacks.

use crate::diagnostic::{Error, Remedy, Result, Warning, WarningKind};
use crate::memprof::data::HeapData;
use crate::memprof::mem_info::{FIELDS, HOTNESS_FIELDS, MemInfoSchema};
use crate::memprof::summary::Thresholds;
use crate::memprof::version::{Version, fields_of_release};
use crate::profile::since;

/// How heap data is written.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The layout. The default is the one that the target release writes, or version 4 if the profile has callees or
    /// data accesses, which only that holds, and the release reads it.
    pub version: Option<Version>,
    /// Whether every measurement of an allocation is kept, not only the four that compilers use.
    pub full_schema: bool,
    /// A seed from which to mark each allocation cold or not at random, for testing a compiler.
    pub random_hotness: Option<u32>,
    /// What the summary of version 4 counts as cold and hot.
    pub thresholds: Thresholds,
}

pub(super) struct SectionEncoding {
    pub version: Version,
    pub schema: MemInfoSchema,
}

impl WriteOptions {
    /// The options that lose nothing, for a result that will be merged again.
    pub fn lossless() -> Self {
        Self { version: Some(Version::V4), full_schema: true, ..Self::default() }
    }

    /// The oldest release that reads the version that these options ask for.
    pub(crate) fn first_release(&self) -> u32 {
        self.version.map_or(0, |version| *version.readers().start())
    }
}

impl SectionEncoding {
    pub fn choose(data: &HeapData, options: &WriteOptions, release: u32) -> Result<Self> {
        let version = match options.version {
            Some(version) => version,
            None if release < since::HEAP_VERSION_3_BY_DEFAULT => Version::V0,
            None if release >= since::HEAP_VERSION_4 && data.needs_version_4 => Version::V4,
            None => Version::V3,
        };
        if !version.readers().contains(&release) {
            let needed = match version.readers().into_inner() {
                (first, u32::MAX) => format!("{first} or later"),
                (first, last) => format!("from {first} to {last}"),
            };
            let cause =
                format_args!("LLVM {release} cannot read MemProf version {version}, which needs a release {needed}");
            return Err(Error::usage(cause).with_remedy(Remedy::ChooseRelease));
        }
        let has_all_fields = options.full_schema || version < Version::V2;
        let fields = if has_all_fields { fields_of_release(release) } else { &HOTNESS_FIELDS };
        Ok(Self { version, schema: MemInfoSchema::new(fields) })
    }

    /// What of `data` it cannot hold.
    pub fn losses(&self, data: &HeapData) -> Vec<Warning> {
        let version = self.version;
        let dropped = |finding: String| Warning::new(WarningKind::DataDropped, finding);
        let mut losses = Vec::new();
        if version < Version::V4 {
            let needs_version_4 = |what| {
                dropped(format!("{what} are dropped: MemProf version {version} cannot hold them"))
                    .with_remedy(Remedy::UseNewestHeapVersion)
            };
            if data.records.has_callees() {
                losses.push(needs_version_4("the callees of call sites"));
            }
            if !data.records.accesses.is_empty() {
                losses.push(needs_version_4("data-access profiles"));
            }
        }
        let mut lost_fields = FIELDS.to_vec();
        lost_fields.retain(|field| data.used_fields.get(*field) != 0 && !self.schema.fields().contains(field));
        if let [first, others @ ..] = &lost_fields[..] {
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            let finding = format!("heap fields that compilers do not use are dropped: {}{more}", first.name);
            losses.push(match version {
                Version::V0 | Version::V1 => dropped(format!("{finding}; that release lacks them")),
                _ => dropped(finding).with_remedy(Remedy::KeepAllHeapFields),
            });
        }
        if data.records.has_histograms {
            losses.push(dropped("access histograms are dropped: only raw heap profiles can hold them".to_owned()));
        }
        losses
    }
}
