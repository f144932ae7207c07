"""The command line of the job: its options, its Spark context and its messages."""

import argparse
import json
import os
import sys
from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path

from pyspark import SparkContext

from . import JobError, cluster, inputs, storage, text
from .flags import MergeFlags
from .program import Program
from .report import Budget, Report
from .shares import Shares
from .tree import Findings, Tree

SHOWN_LINES = 20


def main(line: Sequence[str]) -> int:
    try:
        options, merge_words = _parse(list(text.expand_response_files(line)))
        with cluster.context() as spark:
            flags = MergeFlags.ask(Program(options.profweld, spark), merge_words)
            _run_and_report(spark, options, flags)
    except (JobError, OSError) as error:
        print(f"error: {_describe(error)}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        usage="spark-submit merge.py --profweld PATH -o OUT [OPTIONS] INPUT... [-- MERGE FLAGS]",
        description="Merge LLVM profiles on Apache Spark. Each file is a shared path or an fsspec URL.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help="a profile, an archive or a directory")
    add("--profweld", required=True, metavar="PATH", help="the profweld program on the executors")
    add("-o", "--output", required=True, metavar="OUT", help="the merged profile")
    add("--report", metavar="FILE", help="write the report of the whole job, on failure too")
    add("--max-rejected", metavar="N|P%", help="tolerate this many bad inputs in the whole job")
    add("--work-dir", metavar="DIR", help="where partial results go (default: beside OUT)")
    add("--leaf-inputs", type=int, default=1000, metavar="N", help="most files in a leaf (default: %(default)s)")
    add("--leaf-mib", type=int, default=2048, metavar="N", help="most MiB in a leaf (default: %(default)s)")
    add("--fan-in", type=int, default=32, metavar="N", help="most partial results in a merge (default: %(default)s)")
    return parser


def _parse(line: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """The options of the job, and the words that are for `merge`."""
    split = line.index("--") if "--" in line else len(line)
    options = _parser().parse_intermixed_args(line[:split])
    if min(options.leaf_inputs, options.leaf_mib) < 1 or options.fan_in < 2:
        raise JobError("--leaf-inputs and --leaf-mib must be at least 1, and --fan-in at least 2")
    # These come first, so that the same flag after `--` wins.
    earlier = {
        "llvm-version": os.environ.get("PROFWELD_LLVM_VERSION"),
        "exact": os.environ.get("PROFWELD_EXACT"),
        "max-rejected": options.max_rejected,
        "report": options.report,
    }
    words = [f"--{name}={value}" for name, value in earlier.items() if value]
    if os.sep in options.profweld:
        options.profweld = str(Path(options.profweld).absolute())
    return options, [*words, *line[split + 1 :]]


def _run_and_report(spark: SparkContext, options: argparse.Namespace, flags: MergeFlags) -> None:
    report_name = flags.value("report")
    report_location = storage.locate(report_name) if report_name else None
    if report_location == storage.locate(options.output):
        raise JobError("--report and --output name the same file")
    findings = Findings()
    failure = None
    try:
        _run(spark, options, flags, report_location, findings)
    except BaseException as error:
        failure = _describe(error)
        raise
    finally:
        report = findings.report(failure)
        _print_warnings(findings, report)
        if report["succeeded"]:
            _print_weighing(findings.shares, flags)
        if report_location:
            storage.write(report_location, json.dumps(report, indent=2).encode() + b"\n")


def _run(
    spark: SparkContext, options: argparse.Namespace, flags: MergeFlags, report_location: str | None, findings: Findings
) -> None:
    budget = Budget.parse(flags.value("failure-mode"), flags.value("max-rejected"))
    output = storage.locate(options.output)
    ours = [output, report_location or output]
    limits = (options.leaf_inputs, options.leaf_mib << 20)

    def files(names: Iterable[tuple[Fraction, str]]) -> Iterable[inputs.Input]:
        return inputs.taken(names, ours, flags, Program(options.profweld, spark), findings.messages)

    divide = inputs.leaves_by_directory if flags.value("normalize") == "operand" else inputs.leaves
    leaves = list(divide(files(inputs.named(options.inputs, flags)), *limits))
    if not leaves:
        raise JobError("no input files specified")
    to_subtract = [(inputs.ONE, name) for name in flags.values("subtract")]
    subtracted = list(inputs.leaves(files(to_subtract), *limits)) if to_subtract else []
    if to_subtract and not subtracted:
        raise JobError("--subtract: no input files found in the given paths")
    work_parent = storage.locate(options.work_dir) if options.work_dir else storage.parent_of(output)
    with storage.temporary_directory(work_parent) as work_directory:
        allowance = cluster.Allowance.of(dict(spark.getConf().getAll()))
        tree = Tree(spark, options.profweld, allowance, flags, options.fan_in, f"{work_directory}/", findings)
        tree.merge(leaves, subtracted, budget, output)


def _print_warnings(findings: Findings, report: Report) -> None:
    _print_some(f"warning: {entry['path']}: {entry['reason']}" for entry in report["rejected"])
    _print_some(findings.messages)
    _print_some(line for outcome in (*findings.leaves, *findings.above) for line in outcome.messages)
    if report["rejected"] and report["succeeded"]:
        print("warning: {rejected} of {total} inputs were rejected".format(**report["inputs"]), file=sys.stderr)


def _print_weighing(shares: Shares, flags: MergeFlags) -> None:
    if flags.value("normalize") or any(operand.weight.denominator != 1 for operand in shares.operands):
        cause = "--normalize" if flags.value("normalize") else "the weights"
        print(f"note: {cause} scaled the total from {shares.all.total} to {shares.all.weighted:.0f}", file=sys.stderr)
    _print_some(f"warning: {entry['path']} gives under 1% of the total" for entry in shares.small_operands())


def _print_some(lines: Iterable[str]) -> None:
    distinct = list(dict.fromkeys(lines))
    for line in distinct[:SHOWN_LINES]:
        print(line, file=sys.stderr)
    if len(distinct) > SHOWN_LINES:
        print(f"warning: and {len(distinct) - SHOWN_LINES} more", file=sys.stderr)


def _describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return text.printable(f"{error.filename}: {error.strerror}")
    return text.printable(str(error)) or type(error).__name__
