//! Judging an instrumentation profile as a compiler does: by its format, then by the name and hash of each record.

use super::judgement::{BuildEvidence, Judgement, LossCause, LostCounts, sum};
use crate::binary::{CountedFunctions, Fit, FunctionTable, NameMatcher, NameMatches, NameSources};
use crate::codec::name_hash;
use crate::diagnostic::{Warning, WarningKind};
use crate::inspect::explain::Breakdown;
use crate::inspect::explain::breakdown::ProfiledFunction;
use crate::instr::{Kind, SHORT_HASH_BITS, is_digest, short_hash};
use crate::profile::StaticName;
use crate::profile::since::{SHORT_HASHES, indexed_version};

/// Which front-end hashes a build has, and which its compiler would look for in the profile.
///
/// Clang's `CodeGenPGO` chooses its hash by the version of the profile that it reads. So a Clang that has put short
/// hashes into an instrumented build computes long ones for a profile in an older format.
#[derive(Clone, Copy)]
struct FrontEndHashes {
    are_short_in_build: bool,
    are_long_in_profile: bool,
    compiler_expects_long: bool,
}

struct CounterJudge<'a, 'b> {
    profile: &'a Breakdown,
    build: &'b FunctionTable,
    /// `None` for IR instrumentation, whose hashes do not depend on the profile.
    front_end: Option<FrontEndHashes>,
}

pub(super) fn judge<'a>(profile: &'a Breakdown, build: &CountedFunctions) -> Judgement<'a> {
    let mut judgement =
        Judgement { checked: vec![BuildEvidence::Names, BuildEvidence::Hashes], ..Judgement::default() };
    judgement.warnings.extend(other_instrumentation(profile, build));
    if let (Some(version), Some(release)) = (profile.indexed_version, build.llvm_release())
        && version > indexed_version(release)
    {
        let counted = profile.functions.iter().filter(|function| function.total != 0);
        let ignored = |function| LostCounts { function, cause: LossCause::Ignored, count: function.total };
        judgement.losses = counted.map(ignored).collect();
        judgement.lost_after_renaming = sum(&judgement.losses);
        judgement.why_ignored = format!(
            "LLVM {release} made the build, and it cannot read indexed version {version}; \
             write the profile for LLVM {release}"
        );
        return judgement;
    }
    let judge = CounterJudge { profile, build: &build.table, front_end: FrontEndHashes::of(profile, build) };
    judgement.losses = judge.losses(&NameMatches::without_renaming(&build.table));
    if judgement.losses.iter().any(|loss| loss.cause == LossCause::Gone) {
        judgement.lost_after_renaming = sum(&judge.losses(&judge.match_names()));
    } else {
        judgement.lost_after_renaming = sum(&judgement.losses);
    }
    judgement.why_ignored = format!(
        "Clang {SHORT_HASHES} changed its hashes, and chooses between them by the profile's version; \
         write the profile for the release that recorded it, and build with that release or a later one"
    );
    judgement
}

impl FrontEndHashes {
    fn of(profile: &Breakdown, build: &CountedFunctions) -> Option<Self> {
        if profile.instrumentation.contains(Kind::IR) {
            return None;
        }
        let is_long = |hash: u64| hash >> SHORT_HASH_BITS != 0;
        let may_be_new = build.llvm_release().is_none_or(|release| release >= SHORT_HASHES);
        let are_short_in_build = may_be_new && !build.table.shapes().any(is_long);
        let mut shapes = profile.functions.iter().flat_map(|function| profile.shapes(function));
        let are_long_in_profile = shapes.any(|(shape, _)| is_long(shape.hash));
        let compiler_expects_long = match profile.indexed_version {
            Some(version) => version < indexed_version(SHORT_HASHES),
            // A merge gives a raw or text profile the version that suits its hashes.
            None => are_long_in_profile,
        };
        Some(Self { are_short_in_build, are_long_in_profile, compiler_expects_long })
    }
}

impl<'a, 'b> CounterJudge<'a, 'b> {
    fn match_names(&self) -> NameMatches<'b> {
        let mut matcher = NameMatcher::new(self.build);
        for function in &self.profile.functions {
            for (shape, _) in self.profile.shapes(function) {
                matcher.add(function.md5, Some(self.profile.name(function)), Some(self.as_in_build(shape.hash)));
            }
        }
        matcher.finish(NameSources { inputs: 1, always_has_main: true })
    }

    fn losses(&self, names: &NameMatches<'_>) -> Vec<LostCounts<'a>> {
        let mut losses = Vec::new();
        for function in self.profile.functions.iter().filter(|function| function.total != 0) {
            let md5 = self.name_looked_up(function);
            let mut lost = [0u64; LossCause::ALL.len()];
            for (shape, total) in self.profile.shapes(function) {
                if let Some(cause) = self.cause_of_loss(md5, shape.hash, names) {
                    lost[cause as usize] = lost[cause as usize].saturating_add(total);
                }
            }
            for (cause, count) in LossCause::ALL.into_iter().zip(lost).filter(|&(_, count)| count != 0) {
                losses.push(LostCounts { function, cause, count });
            }
        }
        losses
    }

    /// The MD5 under which the build has a function. LLVM calls a static function `file;name` in an IR profile, and
    /// still finds one that an older profile calls `file:name`.
    fn name_looked_up(&self, function: &ProfiledFunction) -> u64 {
        if self.front_end.is_none()
            && !self.build.has(function.md5)
            && let Some(StaticName { file, symbol, .. }) = StaticName::parse(self.profile.name(function))
            && let newer = name_hash(&[file, b";", symbol].concat())
            && self.build.has(newer)
        {
            return newer;
        }
        function.md5
    }

    /// The hash that the build has for a function that has `hash` in the profile and has not changed.
    fn as_in_build(&self, hash: u64) -> u64 {
        let are_short = self.front_end.is_some_and(|hashes| hashes.are_short_in_build);
        if are_short { short_hash(hash) } else { hash }
    }

    fn cause_of_loss(&self, md5: u64, hash: u64, names: &NameMatches<'_>) -> Option<LossCause> {
        let fit = names.fit(md5, Some(self.as_in_build(hash)));
        match (fit, self.front_end) {
            (Fit::Gone, _) => Some(LossCause::Gone),
            (Fit::Reshaped, Some(_)) if self.has_longer_hash(names.current_md5(md5), hash) => Some(LossCause::Ignored),
            (Fit::Reshaped, _) => Some(LossCause::Reshaped),
            (_, Some(hashes)) if hashes.are_short_in_build => {
                // The hash of a small function is its structure itself, not a digest of it, and is the same in every
                // release.
                let is_found = if hashes.compiler_expects_long {
                    hashes.are_long_in_profile || !is_digest(hash)
                } else {
                    hash == short_hash(hash)
                };
                (!is_found).then_some(LossCause::Ignored)
            }
            _ => None,
        }
    }

    /// Whether the build has the long form of a short hash.
    fn has_longer_hash(&self, md5: u64, hash: u64) -> bool {
        let mut long_forms = (1..16).map(|top_bits| hash | top_bits << SHORT_HASH_BITS);
        hash == short_hash(hash) && long_forms.any(|long| self.build.has_shape(md5, long) == Some(true))
    }
}

/// How the build is instrumented, if it has the symbol that tells.
pub(super) fn instrumentation_of(build: &CountedFunctions) -> Option<Kind> {
    let (_, kind) = Kind::split_version_word(build.version_word?).ok()?;
    Some(kind)
}

fn other_instrumentation(profile: &Breakdown, build: &CountedFunctions) -> Option<Warning> {
    let describe = |kind: Kind| match (kind.contains(Kind::IR), kind.contains(Kind::CONTEXT_SENSITIVE)) {
        (false, _) => "front-end or coverage",
        (true, false) => "IR",
        (true, true) => "context-sensitive IR",
    };
    let ours = describe(profile.instrumentation);
    let theirs = describe(instrumentation_of(build)?);
    let finding = format!("the counts are from {ours} instrumentation and the build has {theirs}, whose hashes differ");
    (ours != theirs).then(|| Warning::new(WarningKind::Notice, finding))
}
