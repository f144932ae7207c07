//! The settings that would help with an error or a warning.

/// What a caller can change. Messages name no flag or field, so that each front end can give its own advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Remedy {
    /// Tolerate bad inputs.
    TolerateRejected,
    /// Tolerate more bad inputs.
    RaiseRejectedBudget,
    /// Allow larger profiles from packed files and pipes.
    RaiseInflatedSize,
    /// Allow more memory.
    RaiseMemoryLimit,
    /// Put temporary files elsewhere.
    ChooseTempDir,
    /// Take only some of the files in directories and archives.
    FilterFiles,
    /// Name the LLVM release to write for.
    ChooseRelease,
    /// Merge kinds of instrumentation that do not go together.
    AllowMixedKinds,
    /// Leave out the functions that have an impossible counter.
    DropWildFunctions,
    /// Name the program of a lightweight profile.
    NameProgram,
    /// Name the program of a raw heap profile.
    NameProfiledBinary,
    /// Name one more such program, since none of those that were named is the right one.
    AddProfiledBinary,
    /// Write the extensible sample format.
    UseExtensibleFormat,
    /// Write names, and not their MD5s.
    KeepNames,
    /// Nest or flatten the contexts of a sample profile.
    ConvertLayout,
    /// Write the vtable counts of a sample profile.
    KeepVtableCounts,
    /// Read a sample profile as flow-sensitive.
    ReadAsFlowSensitive,
    /// Write the newest version of the heap section.
    UseNewestHeapVersion,
    /// Write every field of heap records.
    KeepAllHeapFields,
    /// Give the functions of a profile the names that a build has for them.
    FitToProgram,
    /// Name the program that a profile of MD5s was recorded on.
    NameEarlierProgram,
    /// Name the program that has the names behind MD5s.
    NameFunctions,
    /// Collect a result for each program.
    Route,
    /// Keep periods for at least as long as the output holds them.
    RetainLonger,
    /// Set aside what a collector holds, because its first files were of the wrong kind.
    StartOver,
    /// Promise a collector that no program counts into its spool in continuous mode.
    AssumeClosed,
    /// Leave the files in a spool that is a mirror.
    KeepInputs,
    /// Allow a collector more routes.
    RaiseRouteLimit,
    /// Keep a result for each period.
    ChoosePeriod,
    /// Name the other programs and libraries as objects.
    NameObjects,
    /// Build the programs and run the tests again.
    RunAgain,
    /// Give raw profiles of programs that have build ids.
    UseRawProfiles,
    /// Choose sources by globs, and not by regular expressions.
    UseSourceGlobs,
    /// Link a source into a program, or leave it out of the report.
    BuildOrExclude,
    /// Count the sources that are in no program.
    IncludeUnbuilt,
    /// Leave sources out of a report.
    ExcludeSources,
    /// Name the folder that holds a project's sources.
    ChooseRoot,
    /// Obey no exclusion markers.
    IgnoreMarkers,
    /// Count what really ran, and not as `llvm-cov` does.
    UseExactRules,
    /// Give a diff, in place of a revision.
    GiveDiff,
    /// Say where the sources are now.
    MapSourcePaths,
    /// Name the architecture of a universal binary.
    ChooseArchitecture,
}
