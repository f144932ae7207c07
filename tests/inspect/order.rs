//! `order`. Its quality beside LLVM's is measured by `scripts/order_quality.py`.

use crate::common::Scratch;
use crate::{assert_has, printed, scratch, warnings};

fn write_traces(scratch: &Scratch, traces: &[Vec<String>]) {
    write_weighted(scratch, traces, std::iter::repeat(1));
}

fn write_weighted(scratch: &Scratch, traces: &[Vec<String>], weights: impl IntoIterator<Item = u64>) {
    let mut text = format!(":ir\n:temporal_prof_traces\n{0}\n{0}\n", traces.len());
    text.extend(traces.iter().zip(weights).map(|(trace, weight)| format!("{weight}\n{}\n", trace.join(","))));
    let names = std::collections::BTreeSet::from_iter(traces.iter().flatten());
    text.extend(names.into_iter().map(|name| format!("{name}\n1\n1\n1\n")));
    scratch.write("traces", text + "untraced\n1\n1\n1\n");
}

fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|index| format!("{prefix}{index}")).collect()
}

fn symbols(order: &str) -> Vec<&str> {
    order.lines().filter(|line| !line.starts_with('#')).collect()
}

#[test]
fn one_trace_keeps_its_order() {
    let scratch = scratch();
    let trace = names("f", 300);
    write_traces(&scratch, std::slice::from_ref(&trace));
    let order = printed(&scratch, "order traces");
    assert!(order.starts_with("# Ordered 300 functions\n# Warning: Mach-O"), "{order}");
    assert_eq!(symbols(&order), trace);
}

#[test]
fn functions_that_run_together_share_pages() {
    let scratch = scratch();
    // Each function has a twin that another run calls at the same time, so time alone would mix them.
    write_traces(&scratch, &["a", "b", "c", "d"].map(|run| names(run, 64)));
    let order = printed(&scratch, "order traces");
    assert_eq!(symbols(&order).len(), 256);
    for run in ["a", "b", "c", "d"] {
        let pages = symbols(&order).chunks(32).filter(|page| page.iter().any(|name| name.starts_with(run))).count();
        assert!(pages <= 5, "run {run} touches {pages} of 8 pages");
    }
}

#[test]
fn held_out_traces_score_the_order_and_do_not_shape_it() {
    let scratch = scratch();
    let held_out = ["f0", "f40", "unseen", "f1"].map(String::from).to_vec();
    write_traces(&scratch, &[names("f", 64), held_out]);
    let order = printed(&scratch, "order --num-test-traces=1 traces");
    // One page after the first call, and two after each of the others.
    assert_has(&order, "# Ordered 64 functions\n# Total area under the page fault curve: 5.000000e+00\n");
    assert_has(&scratch.failure("order --num-test-traces=2 traces"), "expected: < 2, actual: 2");
}

#[test]
fn the_file_of_a_static_function_becomes_a_comment() {
    let scratch = scratch();
    write_traces(&scratch, &[vec!["main".into(), "util.c;helper".into()]]);
    assert_eq!(printed(&scratch, "order traces --output=app.order"), "");
    assert!(scratch.read("app.order").ends_with(b"\nmain\n# util.c\nhelper\n"));
}

#[test]
fn threads_do_not_change_the_order() {
    let scratch = scratch();
    let mut random = fastrand::Rng::with_seed(1);
    let traces = [(); 4].map(|()| random.choose_multiple(names("f", 1500), 700));
    write_traces(&scratch, &traces);
    assert_eq!(printed(&scratch, "order -j 1 traces"), printed(&scratch, "order -j 4 traces"));
}

#[test]
fn a_profile_without_traces_gets_advice() {
    assert_has(&warnings(&scratch(), "order old.profdata"), "old.profdata: the profile has no temporal traces");
}

#[test]
fn a_trace_counts_as_often_as_its_weight_says() {
    let scratch = scratch();
    let usual = names("usual", 64);
    let traces = [names("rare", 64), names("rare", 64), usual.clone(), usual.clone()];
    for weight in [50, u64::MAX] {
        write_weighted(&scratch, &traces, [1, 1, weight, 10]);
        let order = printed(&scratch, "order --num-test-traces=1 traces");
        assert_eq!(symbols(&order)[..64], usual);
        // 32 calls with one page and 32 with two, ten times over.
        assert_has(&order, "curve: 9.600000e+02");
    }
}
