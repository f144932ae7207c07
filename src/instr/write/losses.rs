//! Telling what an output cannot hold, and what its reader will not understand.

use crate::diagnostic::{Warning, WarningKind, counted};
use crate::instr::kind::Kind;
use crate::instr::marker::PSEUDO_WARM;
use crate::instr::record::RecordRef;
use crate::instr::sections::ExtraSections;
use crate::instr::target::{WriteTarget, first_version};
use crate::instr::values::{MAX_WRITTEN, ValueEntry, ValueKind};
use crate::profile::since;

#[derive(Clone, Copy)]
enum Loss {
    Bitmaps,
    VtableSites,
    Uniformity,
    WarmMarkers,
    StaticNames,
    CutSites,
    RepeatedSizes,
}

/// How many of the written records have each [`Loss`].
#[derive(Clone, Copy, Default)]
pub(super) struct Losses([u64; Loss::RepeatedSizes as usize + 1]);

impl Losses {
    #[inline]
    pub fn note(&mut self, record: &RecordRef<'_>, target: WriteTarget) {
        if target.release < since::SEMICOLON_NAMES {
            self.count(Loss::StaticNames, record.name.contains(&b';'));
            self.count(Loss::WarmMarkers, !target.has_markers() && record.counts().next() == Some(PSEUDO_WARM));
        }
        let Some(extras) = record.extras else { return };
        self.count(Loss::Bitmaps, target.version < first_version::BITMAPS && !extras.bitmap.is_empty());
        self.count(
            Loss::Uniformity,
            (target.version < first_version::UNIFORMITY || target.is_text) && !extras.uniformity.is_empty(),
        );
        self.count(Loss::VtableSites, target.sites(extras) != extras.sites);
        let sites = || extras.values.entries().chunk_by(|a, b| a.site == b.site);
        self.count(Loss::CutSites, sites().any(|site| site.len() > MAX_WRITTEN));
        self.count(Loss::RepeatedSizes, sites().any(|site| site[0].site.is(ValueKind::MemopSize) && has_repeats(site)));
    }

    fn count(&mut self, loss: Loss, applies: bool) {
        self.0[loss as usize] += u64::from(applies);
    }

    pub fn combine(self, other: Self) -> Self {
        Self(std::array::from_fn(|loss| self.0[loss] + other.0[loss]))
    }

    pub fn warnings(&self, sections: &ExtraSections, target: WriteTarget) -> Vec<Warning> {
        let format = if target.is_text {
            format!("text for LLVM {}", target.release)
        } else {
            format!("indexed version {} for LLVM {}", target.version, target.release)
        };
        let records = |loss: Loss| Some(self.0[loss as usize]).filter(|&records| records != 0);
        let in_records = [
            (Loss::Bitmaps, "MC/DC bitmaps"),
            (Loss::VtableSites, "vtable value sites"),
            (Loss::Uniformity, "GPU uniformity bits"),
            (Loss::WarmMarkers, "warm markers"),
        ];
        let in_records = in_records
            .into_iter()
            .filter_map(|(loss, what)| Some(format!("the {what} of {}", counted(records(loss)?, "function"))));
        let ids_lost =
            (target.is_text || target.version < first_version::BINARY_IDS) && !sections.binary_ids.is_empty();
        let lost = in_records
            .chain(target.lost_flags(sections.kind).map(|(_, what)| what.into()))
            .chain(ids_lost.then(|| "binary ids".into()));
        let dropped = |finding| Warning::new(WarningKind::DataDropped, finding);
        let mut warnings: Vec<_> =
            lost.map(|what| dropped(format!("dropped {what}, which {format} cannot hold"))).collect();
        if let Some(records) = records(Loss::CutSites) {
            warnings.push(dropped(format!(
                "dropped all but the {MAX_WRITTEN} most frequent values at sites of {}",
                counted(records, "function")
            )));
        }
        if let Some(records) = records(Loss::StaticNames).filter(|_| sections.kind.contains(Kind::IR)) {
            let finding = format!(
                "LLVM {} will not find {}: it looks for 'file:name', and they are named 'file;name'",
                target.release,
                counted(records, "static function")
            );
            warnings.push(Warning::new(WarningKind::Compatibility, finding));
        }
        if let Some(records) = records(Loss::RepeatedSizes) {
            let finding = format!(
                "invalid profile created. A memory operation site lists one size twice, in {}",
                counted(records, "function")
            );
            warnings.push(Warning::new(WarningKind::Notice, finding));
        }
        warnings
    }
}

fn has_repeats(site: &[ValueEntry]) -> bool {
    if site.is_sorted_by(|a, b| a.value < b.value) {
        return false;
    }
    let mut values: Vec<_> = site.iter().map(|entry| entry.value).collect();
    values.sort_unstable();
    values.windows(2).any(|pair| pair[0] == pair[1])
}
