//! SonarQube's generic format for coverage, which `sonar.coverageReportPaths` names.

use std::io::Write;

use super::figures::XmlText;
use super::options::ExportOptions;
use super::scope::{Report, path_in_checkout};
use crate::coverage::lines::LineCount;
use crate::coverage::summary::Ratio;
use crate::diagnostic::Result;
use crate::system::write_in_order;
use crate::text::put;

impl Report<'_> {
    /// Writes SonarQube's XML, which has only lines and their branches.
    pub fn write_sonarqube(&self, options: &ExportOptions, out: &mut dyn Write) -> Result<()> {
        let checkout = self.checkout(options);
        let files = self.sorted_files();
        out.write_all(b"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<coverage version=\"1\">\n")?;
        write_in_order(out, files.len(), |index, out| {
            let model = files[index].model();
            put!(out, "<file path=\"", XmlText(&path_in_checkout(files[index], &checkout)), "\">\n");
            for LineCount { line, count } in model.lines.each() {
                put!(out, "<lineToCover lineNumber=\"", line, "\" covered=\"", count > 0, "\"");
                let Ratio { covered, total } = model.branches_on(line);
                if total > 0 && !options.skip_branches {
                    put!(out, " branchesToCover=\"", total, "\" coveredBranches=\"", covered, "\"");
                }
                put!(out, "/>\n");
            }
            put!(out, "</file>\n");
        })?;
        Ok(out.write_all(b"</coverage>\n")?)
    }
}
