//! Loading coverage, step by step.
//!
//! ```text
//! read the objects -> give each instance its counts -> gather and select sources -> read them
//!                  -> unite the instances -> add tracefiles -> leave out -> summarize
//! ```

mod doubts;
mod gather;
mod models;

use std::path::Path;

use rayon::prelude::*;

use super::files::{Coverage, SourceEntry};
use super::findings::{Findings, Rules};
use super::llvm_cov;
use super::load::{Counts, LoadOptions, Object, read_records};
use super::sources::{ExclusionRules, Locator, Selector};
use super::summary::CoverageSummary;
use crate::diagnostic::{Error, Remedy, Result};

impl Coverage {
    /// Reads the mappings of `objects`, applies `counts` to them, and unites all the builds of each function.
    pub fn load(objects: &[Object], counts: &Counts<'_>, options: &LoadOptions) -> Result<Self> {
        let rules = options.rules;
        let exclusion_rules = exclusion_rules(options)?;
        let folders: Vec<_> = objects.iter().filter(|object| object.path.is_dir()).collect();
        let implied_root = (options.sources.root.is_none() && !folders.is_empty()).then_some(Path::new("."));
        let locator = Locator::new(rules, &options.moved_sources);
        let selector = Selector::new(&options.sources, implied_root, rules, &locator)?;
        let mut findings = Findings::default();
        let records = read_records(objects, counts, options, &locator, selector.root(), &mut findings)?;
        let (instances, oldest_builds) = rayon::join(
            || match rules {
                Rules::Exact => records.instances(counts, &mut findings),
                Rules::Llvm => llvm_cov::instances(&records, counts, &mut findings),
            },
            || records.oldest_builds(),
        );
        // A profile that was truncated while it was read would look damaged, so this error comes first.
        counts.check_unchanged()?;
        let (tables, locations) = records.into_tables();
        let mut coverage = Self {
            rules,
            exclusion_rules,
            tables,
            instances: instances?,
            kept_instances: None,
            sources: locations.into_iter().map(SourceEntry::new).collect(),
            files: Vec::new(),
            ignores_named_sources: false,
            locator,
            selector,
            has_single_byte_counters: counts.has_single_byte_counters(),
            mismatches: Vec::new(),
            notes: Vec::new(),
            warnings: Vec::new(),
            doubts: Vec::new(),
        };
        coverage.gather_sources(options, &mut findings);
        coverage.note_effects_of_build_folders(&folders, implied_root.is_some(), &mut findings);
        let facts = coverage.read_sources()?;
        coverage.build_models();
        coverage.doubt_outdated_sources(&oldest_builds, &facts, &mut findings);
        coverage.apply_markers(&facts, &mut findings);
        coverage.drop_emptied_files();
        coverage.keep_findings(findings);
        Ok(coverage)
    }

    /// Leaves only the functions that `keep` accepts, by the mangled name of an instance and by their summary.
    ///
    /// Every report then counts only those, and annotated source shows them in place of whole files. Tracefiles and
    /// unbuilt sources have no instances, so they no longer count.
    pub fn retain_functions(&mut self, keep: impl Fn(&[u8], &CoverageSummary) -> bool + Sync) {
        let is_kept = |index: u32| {
            let instance = self.instance(index);
            let Some((path, start)) = instance.definition().filter(|_| self.keeps(index)) else { return false };
            match (self.rules, self.sources[path as usize].model.function_at(start)) {
                (Rules::Exact, Some(function)) => keep(instance.name(), &function.summary),
                (Rules::Llvm, Some(_)) => keep(instance.name(), &llvm_cov::summary_of(instance)),
                (_, None) => false,
            }
        };
        self.kept_instances = Some((0..self.instances.len() as u32).into_par_iter().map(is_kept).collect());
        for source in &mut self.sources {
            source.traced.clear();
            source.unbuilt.clear();
        }
        self.build_models();
    }

    fn gather_sources(&mut self, options: &LoadOptions, findings: &mut Findings) {
        self.index_instances();
        for tracefile in &options.tracefiles {
            self.add_tracefile(tracefile, findings);
        }
        let warns_of_unbuilt = self.rules == Rules::Exact && !options.sources.named.is_empty();
        if !options.include_unbuilt && !warns_of_unbuilt {
            return self.select_files(Self::sources_without_coverage, findings);
        }
        let others = self.sources_without_coverage();
        if options.include_unbuilt {
            self.add_unbuilt(&others);
        } else {
            findings.warnings.extend(self.warning_of_unbuilt(&others));
        }
        self.select_files(|_| others, findings);
    }
}

fn exclusion_rules(options: &LoadOptions) -> Result<ExclusionRules> {
    let markers = options.markers.unwrap_or(options.rules == Rules::Exact);
    let steps = [
        (markers, "markers"),
        (options.skip_test_code, "leaving out test code"),
        (options.include_unbuilt, "unbuilt sources"),
        (!options.tracefiles.is_empty(), "tracefiles"),
    ];
    if let Some((_, step)) = steps.iter().find(|&&(is_asked, _)| is_asked && options.rules == Rules::Llvm) {
        let cause = format!("the rules of llvm-cov have no place for {step}");
        return Err(Error::usage(cause).with_remedy(Remedy::UseExactRules));
    }
    Ok(ExclusionRules { markers, test_code: options.skip_test_code })
}
