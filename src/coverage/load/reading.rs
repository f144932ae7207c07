//! Reading the objects that were named, and the other programs that the profile names by build id.

use hashbrown::HashSet;

use super::catalog::CatalogBuilder;
use super::counts::Counts;
use super::discovery::objects_below;
use super::objects::{Object, ObjectFiles, WantedFile};
use super::options::LoadOptions;
use super::outdated;
use super::records::Records;
use crate::binary::Finder;
use crate::coverage::findings::Findings;
use crate::coverage::sources::{Locator, SourceLocation};
use crate::diagnostic::{Error, Fault, Result, Warning, WarningKind};

const HOW_TO_BUILD: &str = "build with -fprofile-instr-generate -fcoverage-mapping, or with -Cinstrument-coverage, and do not strip the program";

pub(in crate::coverage) fn read_records(
    objects: &[Object],
    counts: &Counts<'_>,
    options: &LoadOptions,
    locator: &Locator,
    root: Option<&SourceLocation>,
    findings: &mut Findings,
) -> Result<Records> {
    let mut wanted = Vec::new();
    let mut ranges = Vec::new();
    for object in objects {
        let start = wanted.len();
        if object.path.is_dir() {
            let found = |path| WantedFile { object: Object { path, ..object.clone() }, was_found: true };
            wanted.extend(objects_below(&object.path, &mut findings.warnings)?.into_iter().map(found));
        } else {
            wanted.push(WantedFile { object: object.clone(), was_found: false });
        }
        ranges.push(start..wanted.len());
    }
    let builder = CatalogBuilder::default();
    let mut files = ObjectFiles::default();
    files.read(&wanted, options.rules, &builder)?;
    for (object, _) in
        objects.iter().zip(ranges).filter(|(_, range)| files.members[range.clone()].iter().all(Vec::is_empty))
    {
        if object.path.is_dir() {
            let cause = format!("no coverage data found in any program below this folder; {HOW_TO_BUILD}");
            return Err(Error::usage(cause).in_file(object.path.display()));
        }
        let finding = format!("it has no coverage mapping, so it is left out; {HOW_TO_BUILD}");
        findings
            .warnings
            .push(Warning::new(WarningKind::DataDropped, finding).in_input(&object.path.to_string_lossy(), 0));
    }
    files.read(&find_by_build_id(objects, &files, counts, options)?, options.rules, &builder)?;
    for by_build_id in files.members[wanted.len()..].iter_mut().flatten() {
        by_build_id.modified = None;
    }
    let is_of_tracefiles_alone = objects.is_empty() && !options.tracefiles.is_empty() && counts.names() == 0;
    if files.all().next().is_none() && !is_of_tracefiles_alone {
        return Err(no_coverage_data(objects));
    }

    let compilation_dir = options.compilation_dir.as_ref().map(|folder| folder.as_os_str().as_encoded_bytes());
    let mut records =
        Records::decode(builder.finish(), files, compilation_dir.filter(|folder| !folder.is_empty()), locator)?;
    outdated::skip_outdated(&mut records, counts, root, findings);
    findings.warnings.extend(records.warning_of_names());
    Ok(records)
}

/// The programs that wrote to the profile, apart from those that have been read.
fn find_by_build_id(
    named: &[Object],
    read: &ObjectFiles,
    counts: &Counts<'_>,
    options: &LoadOptions,
) -> Result<Vec<WantedFile>> {
    let known: HashSet<_> = read.all().filter_map(|object| object.build_id.as_ref()).collect();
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
            Ok(path) => {
                found.push(WantedFile { object: Object { path, architecture: architecture.clone() }, was_found: false })
            }
            Err(error) if options.require_all_programs || error.fault() == Fault::System => {
                return Err(error.context(format_args!("Missing binary ID: {}", hex::encode(build_id))));
            }
            Err(_) => {}
        }
    }
    Ok(found)
}

fn no_coverage_data(objects: &[Object]) -> Error {
    if objects.is_empty() {
        return Error::usage("no coverage data found: no object was named, and none was found by build id");
    }
    let names: Vec<_> = objects.iter().map(|object| object.path.to_string_lossy()).collect();
    Error::malformed(format_args!("no coverage data found; {HOW_TO_BUILD}")).in_file(names.join(", "))
}
