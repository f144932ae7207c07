//! Matching the records of the objects with the profile.

use std::time::SystemTime;

use super::assign::assign_counts;
use super::counts::Counts;
use super::presence::Presences;
use super::records::Records;
use crate::coverage::findings::Findings;
use crate::coverage::instance::StoredInstance;
use crate::diagnostic::Result;

/// The first program to be built among those that hold a source.
#[derive(Clone)]
pub(in crate::coverage) struct OldestBuild {
    pub name: String,
    pub modified: SystemTime,
}

impl Records {
    /// The instances with their true counts, in the order of the objects.
    pub fn instances(&self, counts: &Counts<'_>, findings: &mut Findings) -> Result<Vec<StoredInstance>> {
        let by_name = self.by_name();
        let presences = Presences::find(self, &by_name, counts, findings)?;
        let (instances, names_found) = assign_counts(self, &by_name, &presences, counts, findings)?;
        findings.warnings.extend(presences.warning_of_unnamed(self, counts, Some(names_found)));
        Ok(instances)
    }

    /// Only checks that the profile is of these objects, for a caller that has its own rules for counts.
    pub fn check_programs(&self, counts: &Counts<'_>, findings: &mut Findings) -> Result<()> {
        let presences = Presences::find(self, &self.by_name(), counts, findings)?;
        findings.warnings.extend(presences.warning_of_unnamed(self, counts, None));
        Ok(())
    }

    /// The oldest object that holds each source.
    pub fn oldest_builds(&self) -> Vec<Option<OldestBuild>> {
        let mut objects: Vec<_> = self.objects.all().filter_map(|object| Some((object.modified?, object))).collect();
        objects.sort_by_key(|&(modified, _)| modified);
        let mut builds = vec![None; self.sources().len()];
        let mut is_seen = vec![false; self.len()];
        for (modified, object) in objects {
            for id in object.items.record_ids() {
                if std::mem::replace(&mut is_seen[id], true) {
                    continue;
                }
                for &path in self.paths(id) {
                    builds[path as usize].get_or_insert_with(|| OldestBuild { name: object.name.clone(), modified });
                }
            }
        }
        builds
    }
}
