//! From objects and counts to the functions of a report.
//!
//! ```text
//! objects -> scan -> catalog of distinct records -> paths, names, mappings -> match with the profile -> choose
//! ```

mod catalog;
mod choosing;
mod counts;
mod file_lists;
mod matching;
mod names;
mod objects;
mod scan;
mod sections;

use std::path::PathBuf;

use hashbrown::HashSet;
use rayon::prelude::*;

use self::catalog::{CatalogBuilder, Record};
use self::choosing::Contender;
pub use self::counts::Counts;
use self::file_lists::FileLists;
use self::matching::{Subject, Verdict};
pub use self::objects::Object;
use self::objects::ObjectFiles;
use super::Rules;
use super::findings::{Distortions, Mismatch, MismatchCause};
use super::mapping::Mapping;
use super::model::{Coverage, NameRef, NameStore, PathId, StoredFunction, Tables};
use crate::binary::Finder;
use crate::codec::name_hash;
use crate::diagnostic::{Error, Fault, Printable, Remedy, Result};
use crate::instr::Kind;

/// How objects are found and read. The default is that of `llvm-cov`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LoadOptions {
    /// Whether to repeat the faults of `llvm-cov`.
    pub rules: Rules,
    /// The folder that relative paths start from, in place of the one that the compiler recorded.
    pub compilation_dir: Option<PathBuf>,
    /// Where to look for the programs that the profile names by build id, if they are not among the objects. Each is
    /// there as `.build-id/ab/cdef.debug`. Without any, the system's folder is used.
    pub debug_directories: Vec<PathBuf>,
    /// Whether the rest are fetched from the servers in `DEBUGINFOD_URLS`.
    pub debuginfod: bool,
    /// Whether a program that cannot be found that way is an error.
    pub require_all_programs: bool,
}

impl Coverage {
    /// Reads the mappings of `objects` and applies `counts` to them. Of a function that several objects hold, the first
    /// one's record is used.
    pub fn load(objects: &[Object], counts: &Counts<'_>, options: &LoadOptions) -> Result<Self> {
        let builder = CatalogBuilder::default();
        let mut files = ObjectFiles::default();
        files.read(objects, options.rules, &builder)?;
        files.read(&find_by_build_id(objects, &files, counts, options)?, options.rules, &builder)?;
        let voided_archives = files.0.iter().filter(|file| file.is_voided).count();
        if files.0.iter().all(|file| file.members.is_empty()) {
            return Err(no_coverage_data(objects, voided_archives));
        }

        let catalog = builder.finish();
        let compilation_dir = options.compilation_dir.as_ref().map(|folder| folder.as_os_str().as_encoded_bytes());
        let file_lists = FileLists::resolve(&catalog, &files, compilation_dir.filter(|folder| !folder.is_empty()))?;
        let read_mapping = |_, stored: &catalog::Encoded| Mapping::read(stored.cursor(), stored.parameter as u32);
        let mappings = files.decode_all(&catalog.mappings.items, read_mapping)?;
        let (names, record_names) = names::resolve(&catalog, &files)?;
        let records = { catalog }.records;

        let decoded = Decoded { records, record_names, names, file_lists, mappings, objects: files };
        let mut coverage = decoded.apply(counts, options.rules)?;
        coverage.distortions.voided_archives = voided_archives;
        Ok(coverage)
    }
}

/// The programs that wrote to the profile, apart from those that have been read.
fn find_by_build_id(
    named: &[Object],
    read: &ObjectFiles,
    counts: &Counts<'_>,
    options: &LoadOptions,
) -> Result<Vec<Object>> {
    let known: HashSet<_> = read.0.iter().flat_map(|file| &file.build_ids).collect();
    let missing: Vec<_> = counts.build_ids().iter().filter(|id| !known.contains(id)).collect();
    if missing.is_empty() {
        return Ok(Vec::new());
    }
    let finder = Finder::new(&options.debug_directories, options.debuginfod)?;
    let first_architecture = named.first().and_then(|object| object.architecture.clone());
    let architecture =
        first_architecture.filter(|first| named.iter().all(|it| it.architecture.as_ref() == Some(first)));
    let mut found = Vec::new();
    for build_id in missing {
        match finder.find(build_id) {
            Ok(path) => found.push(Object { path, architecture: architecture.clone() }),
            Err(error) if options.require_all_programs || error.fault() == Fault::System => {
                return Err(error.context(format_args!("Missing binary ID: {}", hex::encode(build_id))));
            }
            Err(_) => {}
        }
    }
    Ok(found)
}

fn no_coverage_data(objects: &[Object], voided_archives: usize) -> Error {
    let error = match (objects, voided_archives) {
        ([], _) => return Error::usage("no coverage data found: no object was named, and none was found by build id"),
        (_, 0) => Error::malformed(
            "no coverage data found; build with -fprofile-instr-generate -fcoverage-mapping, or with \
             -Cinstrument-coverage, and do not strip the program",
        ),
        _ => Error::malformed("no coverage data found: like llvm-cov, this ignores an archive if one member has none")
            .with_remedy(Remedy::ExactCoverage),
    };
    error.in_file(objects.iter().map(|object| object.path.to_string_lossy()).collect::<Vec<_>>().join(", "))
}

/// The distinct records in the order of the objects, and all that they refer to.
struct Decoded {
    records: Vec<Record>,
    record_names: Vec<NameRef>,
    names: NameStore,
    file_lists: FileLists,
    mappings: Vec<Mapping>,
    objects: ObjectFiles,
}

impl Decoded {
    fn apply(self, counts: &Counts<'_>, rules: Rules) -> Result<Coverage> {
        let judge = |index| self.subject(index).judge(counts, rules).map_err(|error| self.blame(error, index));
        let verdicts: Vec<_> = (0..self.records.len()).into_par_iter().map(judge).collect();
        counts.check_unchanged()?;
        let mut verdicts = verdicts.into_iter().collect::<Result<Vec<_>>>()?;

        let shown_names: Vec<_> = (0..self.records.len()).into_par_iter().map(|index| self.shown_name(index)).collect();
        let contenders: Vec<_> = verdicts
            .par_iter()
            .enumerate()
            .filter_map(|(index, verdict)| self.contender(index, shown_names[index], verdict))
            .collect();
        let choice = choosing::choose(&contenders, rules);
        drop(contenders);
        let mismatches = self.mismatches(&verdicts, &choice.kept, rules);

        let mut distortions = Distortions { misreported: choice.misreported, ..Distortions::default() };
        let mut functions = Vec::with_capacity(choice.kept.len());
        for index in choice.kept {
            if let Verdict::Counted { executions, has_negative } = &mut verdicts[index] {
                if *has_negative && rules == Rules::Llvm {
                    distortions.negative.extend(self.first_path(index));
                }
                let file_list = self.file_list(index);
                let mapping = self.records[index].mapping;
                let executions = std::mem::take(executions);
                functions.push(StoredFunction { name: shown_names[index], file_list, mapping, executions });
            }
        }
        let Self { names, mappings, file_lists: FileLists { paths, lists: file_lists, .. }, .. } = self;
        let mut coverage = Coverage::new(functions, Tables { names, mappings, paths, file_lists }, rules);
        coverage.has_single_byte_counters = counts.kind().contains(Kind::BYTE_COVERAGE);
        coverage.mismatches = mismatches;
        coverage.distortions = distortions;
        Ok(coverage)
    }

    fn subject(&self, index: usize) -> Subject<'_> {
        let Record { name_hash, hash, mapping, .. } = self.records[index];
        Subject {
            name: self.names.get(self.record_names[index]),
            name_hash,
            hash,
            mapping: &self.mappings[mapping as usize],
        }
    }

    fn blame(&self, error: Error, index: usize) -> Error {
        let object = self.objects.name(self.records[index].rank.object);
        error.context(Printable::name(self.subject(index).name)).in_file(object)
    }

    fn file_list(&self, index: usize) -> u32 {
        self.file_lists.by_catalog_id[self.records[index].file_list as usize]
    }

    fn first_path(&self, index: usize) -> Option<PathId> {
        self.file_lists.lists[self.file_list(index) as usize].first().copied()
    }

    /// The name of a static function starts with its file and a separator, which go if that is the function's path.
    fn shown_name(&self, index: usize) -> NameRef {
        let name = self.record_names[index];
        match self.first_path(index).map(|id| &self.file_lists.paths[id as usize]) {
            Some(path) if !path.is_empty() && self.names.get(name).starts_with(path) => name.skipping(path.len() + 1),
            _ => name,
        }
    }

    fn contender(&self, index: usize, shown_name: NameRef, verdict: &Verdict) -> Option<Contender<'_>> {
        let Verdict::Counted { executions, .. } = verdict else { return None };
        let subject = self.subject(index);
        let shown_name = self.names.get(shown_name);
        Some(Contender {
            index,
            name_hash: if shown_name.len() == subject.name.len() { subject.name_hash } else { name_hash(shown_name) },
            file_list: self.file_list(index),
            // A function without regions has no place in any report.
            first_path: self.first_path(index).filter(|_| !subject.mapping.regions.is_empty())?,
            mapping: subject.mapping,
            is_placeholder: subject.is_placeholder(),
            is_shadowed: self.records[index].is_shadowed,
            has_run: !executions.counts.is_empty(),
        })
    }

    fn mismatches(&self, verdicts: &[Verdict], kept: &[usize], rules: Rules) -> Vec<Mismatch> {
        // By exact rules, a placeholder is no mismatch if its function is reported from another record.
        let kept = if rules == Rules::Exact { kept } else { &[] };
        let reported: HashSet<_> = kept.iter().map(|&index| self.records[index].name_hash).collect();
        let describe = |(index, verdict): (usize, &Verdict)| {
            let (&Verdict::Mismatched(cause), record) = (verdict, &self.records[index]) else { return None };
            let is_harmless = cause == MismatchCause::Unused && reported.contains(&record.name_hash);
            (!is_harmless && !record.is_shadowed).then(|| Mismatch {
                function: self.subject(index).name.to_vec(),
                hash: record.hash,
                object: self.objects.name(record.rank.object).to_owned(),
                copies: record.copies.into(),
                cause,
            })
        };
        verdicts.iter().enumerate().filter_map(describe).collect()
    }
}
