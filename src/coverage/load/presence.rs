//! Which of the objects wrote to the profile, as far as build ids tell, and the warnings for those that do not match.

use hashbrown::HashSet;
use rayon::prelude::*;

use super::counts::Counts;
use super::objects::MappedObject;
use super::records::{RecordId, Records, SortedRecord};
use crate::coverage::findings::{Doubt, DoubtKind, Findings};
use crate::diagnostic::{Remedy, Result, Warning, WarningKind, counted};

/// Whether a program wrote to the profile. A record has the greatest value among the objects that hold it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Presence {
    /// The profile has build ids, and the program's is not among them.
    Absent,
    /// The program or the profile has no build id, or the profile seems to be of another build of the program.
    Unknown,
    Present,
}

pub(super) struct Presences {
    /// The presence of each record, by its id.
    pub of_records: Vec<Presence>,
    /// The build ids in the profile that are those of no object.
    pub unnamed_programs: Vec<Vec<u8>>,
}

impl Presences {
    pub fn find(
        records: &Records,
        by_name: &[SortedRecord],
        counts: &Counts<'_>,
        findings: &mut Findings,
    ) -> Result<Self> {
        let objects: Vec<_> = records.objects.all().collect();
        let in_profile: HashSet<_> = counts.build_ids().iter().collect();
        let named: HashSet<_> = objects.iter().filter_map(|object| object.build_id.as_ref()).collect();
        let unnamed_programs = counts.build_ids().iter().filter(|id| !named.contains(id)).cloned().collect();
        let presence_of = |object: &&MappedObject| match &object.build_id {
            Some(id) if in_profile.contains(id) => Presence::Present,
            Some(_) if !in_profile.is_empty() => Presence::Absent,
            _ => Presence::Unknown,
        };
        let mut of_objects: Vec<_> = objects.iter().map(presence_of).collect();
        warn_of_newer_objects(&objects, &of_objects, counts, findings);

        let mut presences = Self { of_records: vec![Presence::Absent; records.len()], unnamed_programs };
        for (object, &presence) in objects.iter().zip(&of_objects) {
            presences.raise(object, presence);
        }
        if presences.unnamed_programs.is_empty() || !of_objects.contains(&Presence::Absent) {
            return Ok(presences);
        }
        // Every program has a `main`, so its counts are no evidence, unless none of the objects is in the profile.
        let suspects =
            presences.records_that_ran_elsewhere(records, by_name, counts, of_objects.contains(&Presence::Present))?;
        for (object, presence) in objects.iter().zip(&mut of_objects) {
            if *presence == Presence::Absent && object.items.record_ids().any(|id| suspects.contains(&id)) {
                *presence = Presence::Unknown;
                presences.raise(object, Presence::Unknown);
                let finding = "its build id is not in the profile, so its counts are those of an older build or of other programs";
                let warning = Warning::new(WarningKind::HashMismatch, finding).in_input(&object.name, 0);
                findings.doubts.push(Doubt::new(DoubtKind::Outdated, warning.with_remedy(Remedy::RunAgain)));
            }
        }
        Ok(presences)
    }

    fn raise(&mut self, object: &MappedObject, presence: Presence) {
        for id in object.items.record_ids() {
            self.of_records[id] = self.of_records[id].max(presence);
        }
    }

    /// The records of absent programs under whose names the profile has counts that no other object explains.
    fn records_that_ran_elsewhere(
        &self,
        records: &Records,
        by_name: &[SortedRecord],
        counts: &Counts<'_>,
        ignores_main: bool,
    ) -> Result<HashSet<RecordId>> {
        let suspects_among = |namesakes: &[SortedRecord]| -> Result<Vec<RecordId>> {
            let is_absent = |sorted: &&SortedRecord| self.of_records[sorted.id] == Presence::Absent;
            let absent = namesakes.iter().filter(is_absent).map(|sorted| records.get(sorted.id));
            let absent: Vec<_> = absent.filter(|it| !(it.is_placeholder() || it.is_main() && ignores_main)).collect();
            let Some(first) = absent.first() else { return Ok(Vec::new()) };
            let explained: HashSet<_> = namesakes.iter().filter(|it| !is_absent(it)).map(|it| it.hash).collect();
            let found = counts.lookup(first.name, first.name_hash)?;
            let has_run = found.iter().any(|record| record.has_run() && !explained.contains(&record.hash));
            Ok(if has_run { absent.iter().map(|record| record.id).collect() } else { Vec::new() })
        };
        let by_names = by_name.par_chunk_by(|left, right| left.name_hash == right.name_hash);
        let suspects: Vec<_> =
            by_names.map(suspects_among).filter(|found| !found.as_ref().is_ok_and(Vec::is_empty)).collect();
        Ok(suspects.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// The warning that the profile has programs or functions that are in none of the objects. `names_found` is how
    /// many of the profile's names the objects have.
    pub fn warning_of_unnamed(
        &self,
        records: &Records,
        counts: &Counts<'_>,
        names_found: Option<u64>,
    ) -> Option<Warning> {
        // An object without a build id may be a part of any program, so then only names can tell. They also tell
        // whether a program without a mapping has lost it, or never had a function.
        let ids_tell = records.objects.all().all(|object| object.build_id.is_some());
        let unmapped = &records.objects.unmapped_build_ids;
        let unknown: Vec<_> = self.unnamed_programs.iter().filter(|&id| !unmapped.contains(id)).collect();
        let finding = if ids_tell && let Some(first) = unknown.first() {
            let others = counted(unknown.len(), "build id");
            format!("the profile has {others} of other programs or libraries, such as {}", hex::encode(first))
        } else if ids_tell && !counts.lacks_build_ids() && self.unnamed_programs.is_empty() {
            return None;
        } else {
            let left_out = counts.names().checked_sub(names_found?).filter(|&names| names > 0)?;
            format!("the profile has counts of {} in none of the objects", counted(left_out, "function"))
        };
        let warning = Warning::new(WarningKind::DataDropped, format_args!("{finding}, whose code is left out"));
        Some(warning.with_remedy(Remedy::NameObjects))
    }
}

/// Adds a doubt for each object that is newer than the profile. Without build ids, only that shows a rebuild.
fn warn_of_newer_objects(
    objects: &[&MappedObject],
    presences: &[Presence],
    counts: &Counts<'_>,
    findings: &mut Findings,
) {
    if !presences.contains(&Presence::Unknown) {
        return;
    }
    let Some(last_written) = counts.last_written() else { return };
    for (object, &presence) in objects.iter().zip(presences) {
        if presence == Presence::Unknown && object.modified > Some(last_written) {
            let finding = "profile data may be out of date - object is newer";
            let warning = Warning::new(WarningKind::HashMismatch, finding).in_input(&object.name, 0);
            findings.doubts.push(Doubt::new(DoubtKind::Outdated, warning.with_remedy(Remedy::RunAgain)));
        }
    }
}
