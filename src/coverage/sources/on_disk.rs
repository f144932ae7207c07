//! Finding the sources of a project in its folders, whether any program contains them or not.

use std::path::{Path, PathBuf};

use super::syntax::Language;
use crate::coverage::path;

/// Cargo, CMake and Meson each put one of these at the top of a build folder.
const BUILD_FOLDER_SIGNS: [&str; 3] = ["CACHEDIR.TAG", "CMakeCache.txt", "meson-private"];

/// Whether the sources in `folder` were generated or fetched by a build tool.
pub(in crate::coverage) fn is_build_folder(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).exists();
    // CMake can also build among the sources.
    folder.ends_with("CMakeFiles") || (BUILD_FOLDER_SIGNS.into_iter().any(has) && !has("CMakeLists.txt"))
}

/// The sources in C, C++ and Rust at or below `start`, in order. Hidden files, build folders and what git ignores are
/// passed over.
pub(in crate::coverage) fn sources_below(start: &Path) -> Vec<PathBuf> {
    let mut builder = ignore::WalkBuilder::new(start);
    // The report must not depend on one user's settings.
    builder.ignore(false).git_global(false).git_exclude(false).require_git(false);
    builder
        .filter_entry(|entry| !(entry.file_type().is_some_and(|kind| kind.is_dir()) && is_build_folder(entry.path())));
    let paths = builder.build().flatten().map(ignore::DirEntry::into_path);
    let mut sources: Vec<_> = paths.filter(|file| Language::of(path::bytes_of(file)).is_some()).collect();
    sources.sort();
    sources
}
