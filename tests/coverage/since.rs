//! `--since`, which runs git.

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::{BUILD, cov, make_equally_old, text_of, true_fixtures};

fn git(scratch: &Scratch, line: &str) {
    scratch.run("git", &format!("-c user.name=Test -c user.email=test@example.org -c commit.gpgSign=false {line}"));
}

/// On the branch `change`, a commit has added line 3 of idle.c, line 6 of modes.c is not committed, and steps.inc is
/// untracked. Since the two parted, `main` has changed lines.cpp.
fn repository() -> Scratch {
    let scratch = true_fixtures();
    let idle = text_of(&scratch, "src/idle.c");
    let modes = text_of(&scratch, "src/modes.c");
    scratch.write("src/idle.c", idle.replace("return 1", "return 2"));
    scratch.write("src/modes.c", modes.replace("mode = 1", "mode = 3"));
    for line in ["init -q -b main", "add src :!src/steps.inc", "commit -q -m base", "branch change"] {
        git(&scratch, line);
    }
    scratch.write("src/lines.cpp", "");
    git(&scratch, "commit -q -a -m later");
    git(&scratch, "checkout -q change");
    scratch.write("src/idle.c", idle);
    git(&scratch, "commit -q -a -m change");
    scratch.write("src/modes.c", modes);
    make_equally_old(&scratch);
    scratch
}

const TABLE: &str = "\
Filename                    Added Lines  Missed Lines     Cover  Not Run
------------------------------------------------------------------------
src/idle.c                            1             1     0.00%  3
src/modes.c                           1             0   100.00%
src/steps.inc                         2             0   100.00%
------------------------------------------------------------------------
TOTAL                                 4             1    75.00%
";

#[test]
#[ignore = "needs git"]
fn the_change_runs_from_the_merge_base_to_the_working_tree() {
    let scratch = repository();
    let report = format!("report {BUILD} --since=main --fail-under-lines=75");
    assert_eq!(cov(&scratch, &report).out, TABLE);

    // Neither a user's settings nor a build folder that git does not ignore changes that.
    for setting in ["diff.noprefix true", "color.ui always", "diff.external false", "diff.relative true"] {
        git(&scratch, &format!("config {setting}"));
    }
    scratch.write(".gitattributes", "*.c -diff\n");
    scratch.write("build/CMakeCache.txt", "");
    scratch.write("build/generated.c", "void f() { }\n");
    assert_eq!(cov(&scratch, &report).out, TABLE);
    let mut below =
        scratch.profweld("cov report ../build -instr-profile=../profiles -compilation-dir=.. --root=.. --since=main");
    below.current_dir(scratch.path("src")).assert().success().stdout(TABLE);

    scratch.write("src/né w.c", "void f() { }\n");
    assert_says(scratch.failure(&format!("cov {report}")), "src/né w.c: it has changed, but none of the programs");
    git(&scratch, "add src");
    assert_says(scratch.failure(&format!("cov {report} --include-unbuilt")), "3 of 5 added lines ran");
}

#[test]
#[ignore = "needs git"]
fn no_change_passes() {
    let scratch = repository();
    git(&scratch, "add src");
    git(&scratch, "commit -q -m all");
    let markdown = cov(&scratch, &format!("report {BUILD} --since=HEAD --fail-under-lines=100 -format=markdown")).out;
    assert_says(markdown, "The change adds no lines of code");
}

#[test]
#[ignore = "needs git"]
fn a_failure_of_git_says_what_to_do() {
    let scratch = repository();
    let failure = |folder: &str, revision: &str| {
        let mut command = scratch.profweld(&format!("cov report . -empty-profile --since={revision}"));
        command.current_dir(scratch.path(folder)).env("GIT_CEILING_DIRECTORIES", scratch.root());
        command.assert().code(1).get_output().stderr.clone()
    };
    assert_says(failure("", "absent"), "git knows no revision 'absent'");
    assert_says(failure("", "--output=written"), "git knows no revision");
    assert_says(failure("build", "main"), "give --patch the output of");
    git(&scratch, &format!("clone -q --depth=1 --no-single-branch file://{} shallow", scratch.root().display()));
    assert_says(failure("shallow", "main"), "no commit in common with 'main'; this clone is shallow");
}
