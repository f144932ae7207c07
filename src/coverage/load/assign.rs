//! Giving each record the counts that are its own.
//!
//! All the records of one name are looked at together, since that is how the profile knows them:
//!
//! - A placeholder gives way to a real record of its function, whichever object has it.
//! - Records that differ in their sources or mappings are all kept. If they share a hash, the profile has one set of
//!   counters for them, and build ids tell whose the counts are.
//! - A record is mismatched only if the profile has a hash under its name that no object explains.

use std::fmt::Write;

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::catalog::RecordRank;
use super::counts::Counts;
use super::per_program::{ProfileKey, ProgramCounts};
use super::presence::{Presence, Presences};
use super::profile_record::ProfileRecord;
use super::records::{DecodedRecord, RecordId, Records, SortedRecord};
use crate::codec::name_hash;
use crate::coverage::findings::{Findings, Mismatch, MismatchCause, Rules, SourceWarning};
use crate::coverage::instance::{Standing, StoredInstance};
use crate::coverage::path;
use crate::diagnostic::{Remedy, Result, Warning, WarningKind};
use crate::text::demangle;

/// How many places of namesakes a warning lists.
const MOST_LISTED: usize = 3;

/// The instances in the order of the objects, and how many of the profile's names they have.
pub(super) fn assign_counts(
    records: &Records,
    by_name: &[SortedRecord],
    presences: &Presences,
    counts: &Counts<'_>,
    findings: &mut Findings,
) -> Result<(Vec<StoredInstance>, u64)> {
    let mut assigner = Assigner { records, presences, counts, per_program: HashMap::new(), holders: HashMap::new() };
    assigner.read_contested(by_name)?;
    // In the order of the objects, the names and mappings of neighbours are near each other in memory.
    let first_rank = |namesakes: &[SortedRecord]| namesakes.iter().map(|record| record.rank).min();
    let mut names: Vec<_> =
        by_name.chunk_by(has_one_name).map(|namesakes| (first_rank(namesakes), namesakes)).collect();
    names.par_sort_unstable_by_key(|&(rank, _)| rank);
    let assign = |mut assigned: Assigned, (_, namesakes)| {
        if let Err(error) = assigner.assign_name(namesakes, &mut assigned) {
            assigned.error = assigned.error.or(Some(error));
        }
        assigned
    };
    let parts: Vec<_> = names.into_par_iter().fold(Assigned::default, assign).collect();

    let mut all = Assigned::default();
    for part in parts {
        part.error.map_or(Ok(()), Err)?;
        all.instances.extend(part.instances);
        all.mismatches.extend(part.mismatches);
        all.names_found += part.names_found;
        findings.source_warnings.extend(part.warnings);
    }
    all.mismatches.sort_by_key(|&(rank, _)| rank);
    findings.mismatches.extend(all.mismatches.into_iter().map(|(_, mismatch)| mismatch));
    all.instances.par_sort_unstable_by_key(|&(rank, _)| rank);
    Ok((all.instances.into_iter().map(|(_, instance)| instance).collect(), all.names_found))
}

fn has_one_name(left: &SortedRecord, right: &SortedRecord) -> bool {
    left.name_hash == right.name_hash
}

/// The results for some names.
#[derive(Default)]
struct Assigned {
    instances: Vec<(RecordRank, StoredInstance)>,
    mismatches: Vec<(RecordRank, Mismatch)>,
    warnings: Vec<SourceWarning>,
    names_found: u64,
    error: Option<crate::diagnostic::Error>,
}

/// The records that agree in name, hash, sources and mapping, and so are one instance.
struct Build<'a> {
    /// The first of them in the order of the objects.
    record: DecodedRecord<'a>,
    rank: RecordRank,
    copies: &'a [SortedRecord],
    presence: Presence,
}

struct Assigner<'a> {
    records: &'a Records,
    presences: &'a Presences,
    counts: &'a Counts<'a>,
    /// The counts in each program of the contested functions. See [`Self::is_contested`].
    per_program: HashMap<ProfileKey, ProgramCounts>,
    /// The build ids of the programs that hold each record of a contested function.
    holders: HashMap<RecordId, Vec<&'a [u8]>>,
}

impl<'a> Assigner<'a> {
    /// The builds among the records of one name, in order of their hashes.
    fn builds(&self, namesakes: &'a [SortedRecord]) -> Vec<Build<'a>> {
        let build = |copies: &'a [SortedRecord]| {
            let presence = copies.iter().map(|copy| self.presences.of_records[copy.id]).max()?;
            Some(Build { record: self.records.get(copies[0].id), rank: copies[0].rank, copies, presence })
        };
        namesakes.chunk_by(|left, right| (left.hash, left.body) == (right.hash, right.body)).filter_map(build).collect()
    }

    /// Whether the object had two static functions with this name, and the linker has kept the mapping of only one.
    ///
    /// A static function is named after the file that was compiled, without its folder. One from a header is the same
    /// function wherever it is included, so adding its counts is right, and it is not doubled.
    fn is_doubled(&self, record: &DecodedRecord<'_>) -> bool {
        self.records.doubled_names().contains(&record.name_hash) && {
            let file_name = path::file_name(&self.records.sources()[record.path as usize].shown);
            record.name.split_once_str(":").is_some_and(|(prefix, _)| path::file_name(prefix) == file_name)
        }
    }

    /// Whether the profile's one record for `builds`, which share a hash, may mix the counts of different code. Such a
    /// function is called contested.
    fn is_contested(&self, builds: &[Build<'_>]) -> bool {
        let mut running = builds.iter().filter(|it| it.presence != Presence::Absent && !it.record.is_placeholder());
        let Some(Build { record, .. }) = running.next() else { return false };
        running.next().is_some() || self.is_doubled(record) || (record.is_main() && self.has_unnamed_programs())
    }

    fn has_unnamed_programs(&self) -> bool {
        !self.presences.unnamed_programs.is_empty()
    }

    /// Reads the raw profiles again if any function that ran is contested.
    fn read_contested(&mut self, by_name: &'a [SortedRecord]) -> Result<()> {
        let Some(raw_inputs) = self.counts.raw_inputs() else { return Ok(()) };
        let main = name_hash(b"main");
        let contested_among = |same_hash: &'a [SortedRecord]| {
            // Nearly all names are ruled out before any record is looked at.
            let SortedRecord { name_hash, body, .. } = same_hash[0];
            let has_several_bodies = same_hash[same_hash.len() - 1].body != body;
            let may_be = has_several_bodies || name_hash == main || self.records.doubled_names().contains(&name_hash);
            (may_be && self.is_contested(&self.builds(same_hash))).then_some(same_hash)
        };
        let by_hash = by_name.par_chunk_by(|left, right| has_one_name(left, right) && left.hash == right.hash);
        let contested: Vec<_> = by_hash.filter_map(contested_among).collect();

        let mut wanted = HashSet::new();
        let mut first_only = HashSet::new();
        for same_hash in contested {
            let record = self.records.get(same_hash[0].id);
            let found = self.counts.lookup(record.name, record.name_hash)?;
            if ProfileRecord::with_hash(&found, record.hash).is_some_and(ProfileRecord::has_run) {
                wanted.insert((record.name_hash, record.hash));
                first_only.extend(self.is_doubled(&record).then_some(record.name_hash));
                self.holders.extend(same_hash.iter().map(|copy| (copy.id, Vec::new())));
            }
        }
        if wanted.is_empty() || (self.counts.build_ids().is_empty() && first_only.is_empty()) {
            return Ok(());
        }
        self.per_program = raw_inputs.read(&wanted, &first_only)?;
        for object in self.records.objects.all() {
            let Some(build_id) = &object.build_id else { continue };
            for id in object.items.record_ids() {
                self.holders.entry(id).and_modify(|holders| holders.push(build_id));
            }
        }
        Ok(())
    }

    fn assign_name(&self, namesakes: &'a [SortedRecord], assigned: &mut Assigned) -> Result<()> {
        let mut real = self.builds(namesakes);
        let named = real[0].record;
        let placeholders: Vec<_> = real.extract_if(.., |build| build.record.is_placeholder()).collect();
        let found = self.counts.lookup(named.name, named.name_hash)?;
        assigned.names_found += u64::from(!found.is_empty());

        if !placeholders.is_empty() {
            let defined: HashSet<_> = real.iter().map(|build| build.record.path).collect();
            for Build { record, rank, .. } in placeholders.iter().filter(|build| !defined.contains(&build.record.path))
            {
                assigned.instances.push((*rank, self.records.instance(record.id, Standing::Placeholder, None)));
            }
        }
        let is_explained = |it: &ProfileRecord| real.binary_search_by_key(&it.hash, |build| build.record.hash).is_ok();
        let has_unexplained = !found.iter().all(is_explained);
        for builds in real.chunk_by(|left, right| left.record.hash == right.record.hash) {
            if let Some(merged) = ProfileRecord::with_hash(&found, builds[0].record.hash) {
                self.divide_counts(builds, merged, assigned)?;
                continue;
            }
            for build in builds {
                // If build ids tell whether the program is in the profile, the other hash is another program's, and
                // this one never called the function.
                if has_unexplained && build.presence == Presence::Unknown {
                    self.add_mismatched(build, MismatchCause::OtherBuild, assigned);
                } else {
                    self.add(build, Standing::Counted, None, assigned)?;
                }
            }
        }
        if let Some(build) = real.iter().find(|build| self.is_doubled(&build.record)) {
            let finding = "two sources with one file name have this static function, and the linker has kept the mapping of only one";
            assigned.warnings.push(self.warning(&[build], Warning::new(WarningKind::DataDropped, finding)));
        }
        Ok(())
    }

    /// Divides the `merged` counts, which the profile has under one hash, among `builds`.
    fn divide_counts(&self, builds: &[Build<'a>], merged: &ProfileRecord, assigned: &mut Assigned) -> Result<()> {
        if let [only] = builds
            && only.presence != Presence::Absent
            && self.per_program.is_empty()
        {
            return self.add(only, Standing::Counted, Some(merged), assigned);
        }
        let (own_counts, rest) = self.split_by_program(builds, merged);
        let mut candidates = self.candidates_for_rest(builds, &own_counts);
        candidates.retain(|_| rest.is_some());
        candidates.sort_by_key(|&index| builds[index].rank);

        let mut standings = vec![None; builds.len()];
        let mut places = HashSet::new();
        for &index in &candidates {
            let record = &builds[index].record;
            let is_first_at_place = places.insert((record.path, record.mapping.regions[0].span.start));
            standings[index] = Some(if is_first_at_place { Standing::Counted } else { Standing::Repeated });
        }
        for ((build, own), candidate_standing) in builds.iter().zip(own_counts).zip(standings) {
            let share = rest.iter().filter(|_| candidate_standing.is_some());
            self.add(
                build,
                candidate_standing.unwrap_or(Standing::Counted),
                sum(own.iter().chain(share)).as_ref(),
                assigned,
            )?;
        }
        if candidates.len() > 1 {
            let finding = "nothing tells the counts of these namesakes apart, so each has those of all";
            let warning = Warning::new(WarningKind::Notice, finding).with_remedy(Remedy::UseRawProfiles);
            assigned
                .warnings
                .push(self.warning(&candidates.iter().map(|&index| &builds[index]).collect::<Vec<_>>(), warning));
        }
        Ok(())
    }

    /// The counts that build ids assign to each of `builds`, and the unassigned rest if any of it ran.
    fn split_by_program(
        &self,
        builds: &[Build<'a>],
        merged: &ProfileRecord,
    ) -> (Vec<Option<ProfileRecord>>, Option<ProfileRecord>) {
        let record = &builds[0].record;
        let Some(programs) = self.per_program.get(&(record.name_hash, record.hash)) else {
            return (vec![None; builds.len()], merged.has_run().then(|| merged.clone()));
        };
        let mut claimed = HashSet::new();
        let mut own_counts = Vec::new();
        for build in builds {
            let ids = build.copies.iter().flat_map(|copy| &self.holders[&copy.id]);
            let ids: HashSet<_> = ids.map(|id| Some(id.to_vec())).collect();
            own_counts.push(sum(ids.iter().filter_map(|id| programs.get(id))));
            claimed.extend(ids);
        }
        // The counts of `main` from a program that is not among the objects are dropped. Any other function may be
        // shared with that program, so its counts stay in the rest.
        let all_are_known = builds.iter().all(|build| build.presence != Presence::Unknown);
        let is_foreign = |id: &Option<Vec<u8>>| id.is_some() && record.is_main() && all_are_known;
        let mut rest: Vec<_> = programs.iter().filter(|(id, _)| !claimed.contains(*id) && !is_foreign(id)).collect();
        rest.sort_by_key(|&(id, _)| id);
        (own_counts, sum(rest.into_iter().map(|(_, counts)| counts)).filter(ProfileRecord::has_run))
    }

    /// The indices of the builds that may have made the counts that no build id claims.
    fn candidates_for_rest(&self, builds: &[Build<'a>], own_counts: &[Option<ProfileRecord>]) -> Vec<usize> {
        let may_have_run = |&index: &usize| builds[index].presence != Presence::Absent;
        let running: Vec<_> = (0..builds.len()).filter(may_have_run).collect();
        let unaccounted: Vec<_> = running.iter().copied().filter(|&index| own_counts[index].is_none()).collect();
        if !unaccounted.is_empty() {
            unaccounted
        } else if !running.is_empty() || self.has_unnamed_programs() {
            running
        } else {
            // Every build id in the profile is of another object, so these counts came from an input without one.
            (0..builds.len()).collect()
        }
    }

    fn add(
        &self,
        build: &Build<'a>,
        standing: Standing,
        counts: Option<&ProfileRecord>,
        assigned: &mut Assigned,
    ) -> Result<()> {
        let DecodedRecord { id, mapping, .. } = build.record;
        let mut executions = None;
        if let Some(counts) = counts {
            if !counts.fits(mapping) {
                self.add_mismatched(build, MismatchCause::TooFewCounters, assigned);
                return Ok(());
            }
            executions = counts.executions(mapping, Rules::Exact).map_err(|error| self.records.blame(error, id))?;
        }
        assigned.instances.push((build.rank, self.records.instance(id, standing, executions)));
        Ok(())
    }

    fn add_mismatched(&self, build: &Build<'a>, cause: MismatchCause, assigned: &mut Assigned) {
        let id = build.record.id;
        assigned.instances.push((build.rank, self.records.instance(id, Standing::Mismatched, None)));
        assigned.mismatches.push((build.rank, self.records.mismatch(id, cause)));
    }

    /// Puts the name and the places of `builds` before a finding about them.
    fn warning(&self, builds: &[&Build<'a>], finding: Warning) -> SourceWarning {
        let mut subject = demangle(builds[0].record.name).into_owned();
        for (index, Build { record, .. }) in builds.iter().take(MOST_LISTED).enumerate() {
            let source = self.records.sources()[record.path as usize].shown.as_bstr();
            let line = record.mapping.regions[0].span.start.line;
            _ = write!(subject, "{} {source}:{line}", if index == 0 { " at" } else { "," });
        }
        if builds.len() > MOST_LISTED {
            _ = write!(subject, " and {} more", builds.len() - MOST_LISTED);
        }
        let paths = builds.iter().map(|build| build.record.path).collect();
        SourceWarning { paths, warning: finding.in_function(subject.as_bytes()) }
    }
}

fn sum<'a>(mut parts: impl Iterator<Item = &'a ProfileRecord>) -> Option<ProfileRecord> {
    let mut total = parts.next()?.clone();
    for part in parts {
        total.add(part);
    }
    Some(total)
}
