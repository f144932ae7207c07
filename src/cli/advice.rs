//! The flags that the library's remedies stand for.

use std::fmt::{self, Display};

use crate::diagnostic::{Error, Remedy};

/// A message, followed by what to do about it.
pub(super) struct Advised<T>(pub T, pub Option<Remedy>);

pub(super) fn of_error(error: &Error) -> Advised<&Error> {
    Advised(error, error.remedy())
}

impl<T: Display> Display for Advised<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)?;
        self.1.map_or(Ok(()), |remedy| write!(f, "; {}", advice(remedy)))
    }
}

pub(super) fn advice(remedy: Remedy) -> &'static str {
    match remedy {
        Remedy::TolerateRejected => "--max-rejected=N or --failure-mode=all skips bad inputs",
        Remedy::RaiseRejectedBudget => "--max-rejected raises it",
        Remedy::RaiseInflatedSize => "--max-inflated-size raises it",
        Remedy::RaiseMemoryLimit => "--max-memory raises the limit",
        Remedy::ChooseTempDir => "--temp-dir puts temporary files elsewhere",
        Remedy::FilterFiles => "choose among them with --include or --exclude, as in --include='*.profraw'",
        Remedy::ChooseRelease => "choose the release with --llvm-version",
        Remedy::AllowMixedKinds => "--allow-mixed-kinds merges them all the same",
        Remedy::DropWildFunctions => "--drop-wild-functions keeps the file's other functions",
        Remedy::NameProgram => "name it with --debug-info or --binary-file, or use --correlate",
        Remedy::NameProfiledBinary | Remedy::AddProfiledBinary => {
            "use --profiled-binary, --debug-file-directory or --debuginfod"
        }
        Remedy::UseExtensibleFormat => "use --extbinary",
        Remedy::KeepNames => "--extbinary without --use-md5 keeps it",
        Remedy::ConvertLayout => "convert it with --convert-sample-profile-layout",
        Remedy::KeepVtableCounts => "--extbinary-write-vtable-type-prof keeps them",
        Remedy::ReadAsFlowSensitive => "read this output with --profile-isfs",
        Remedy::UseNewestHeapVersion => "use --memprof-version=4",
        Remedy::KeepAllHeapFields => "--memprof-full-schema keeps them",
        Remedy::NameEarlierProgram => "--profiled-binary=PROGRAM names the build that it was recorded on",
        Remedy::FitToProgram => "merge --for-program=PROGRAM saves it",
        Remedy::NameFunctions => "--program=FILE gives their names",
        Remedy::Route => "--route=directory or --route=build-id keeps a result for each",
        Remedy::RetainLonger => "--retain must be at least as long as --window",
        Remedy::StartOver => {
            "if the earlier files were the strays, run collect once with --start-over (=ROUTE, if there are routes) \
             and --retry-rejected; --route keeps a result for each program"
        }
        Remedy::AssumeClosed => {
            "if no program writes here with %c, pass --assume-closed; otherwise run the collector as the owner of the \
             files or with CAP_LEASE, on a local disk that is no overlay"
        }
        Remedy::KeepInputs => "if the spool is a mirror, --keep-inputs spares it from fetching them again",
        Remedy::RaiseRouteLimit => "--max-routes raises it, and --retry-rejected puts rejected files back",
        Remedy::ChoosePeriod => "set one with --period, as in --period=1d",
        Remedy::NameObjects => "name the build folder, or each further program and library with --object",
        Remedy::RunAgain => "rebuild, delete the old profiles and run the tests again",
        Remedy::UseRawProfiles => "give --instr-profile the raw profiles, of programs linked with --build-id",
        Remedy::UseSourceGlobs => "it looks like a glob, which --exclude-source and --include-source take",
        Remedy::BuildOrExclude => {
            "is it built and linked? --include-unbuilt counts it, and --exclude-source leaves it out"
        }
        Remedy::IncludeUnbuilt => "--include-unbuilt counts them as never run",
        Remedy::ExcludeSources => "--exclude-source=GLOB leaves sources out",
        Remedy::ChooseRoot => "--root=DIR names the top of the project",
        Remedy::IgnoreMarkers => "close it, or pass --markers=false",
        Remedy::UseExactRules => "leave out --exact=false, and unset PROFWELD_EXACT",
        Remedy::GiveDiff => {
            "--since needs git and a repository; elsewhere, give --patch the output of `diff -ruN OLD NEW`"
        }
        Remedy::MapSourcePaths => "--path-equivalence=FROM,TO says where the sources are now",
        Remedy::ChooseArchitecture => "choose one with --arch",
    }
}
