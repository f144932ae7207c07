"""The tree of merges, run level by level. Each level is one Spark stage."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
from pyspark import SparkContext

from . import JobError, report, storage, text, weights
from .cluster import Allowance
from .flags import Flag, Level, MergeFlags
from .inputs import ONE, Input, Operand
from .report import Budget, Report
from .shares import Shares
from .task import Outcome, Task, shape_files

Leaves = Sequence[Sequence[Input]]


@dataclass(frozen=True)
class Partial:
    """The result of the inputs from `first` to `last`. Its counts times `weight` are the true ones."""

    # One profile for each shape, so that only the root chooses between shapes, as a flat merge does.
    locations: Sequence[str]
    first: str
    last: str
    weight: Fraction

    @classmethod
    def of(cls, task: Task, outcome: Outcome, span: Sequence[str], weight: Fraction) -> "Partial":
        return cls(shape_files(task.output, outcome.facts), span[0], span[-1], weight)

    def as_inputs(self) -> list[Input]:
        span = self.first if self.first == self.last else f"{self.first} to {self.last}"
        return [Input(location, self.weight, label=f"the partial result of {span}") for location in self.locations]


@dataclass
class Findings:
    """What the merges have told so far. It outlives a failure, for the report."""

    leaves: list[Outcome] = field(default_factory=list)
    above: list[Outcome] = field(default_factory=list)
    shares: Shares = field(default_factory=Shares)
    root: Report | None = None
    # The driver's own warnings.
    messages: list[str] = field(default_factory=list)

    def report(self, error: str | None) -> Report:
        return report.add_up(_reports(self.leaves), _reports(self.above), self.shares.fields(), self.root, error)


@dataclass(frozen=True)
class Tree:
    spark: SparkContext
    profweld: str
    allowance: Allowance
    flags: MergeFlags
    fan_in: int
    # The start of the names of its files in the work directory.
    prefix: str
    findings: Findings

    def merge(self, leaves: Leaves, subtracted: Leaves, budget: Budget, output: str) -> None:
        partials = self._merge_leaves(leaves)
        self._check_formats(leaves)
        counts = report.count_inputs(_reports(self.findings.leaves))
        budget.check(counts)
        self._check_recordings()
        partials = self._merge_down_to(self.fan_in, partials)
        flags = (
            *self.flags.at(Level.LAST),
            *self._subtraction(subtracted),
            *self._release_of_inputs(),
            *self._fitting(counts["merged"]),
        )
        root = dataclasses.replace(
            self._task("root", flags, _as_inputs(partials)),
            output=output,
            is_root=True,
            guards_output=not counts["merged"],
        )
        (written,) = _reports(self._run_stage("root", [root], self.findings.above))
        self.findings.root = {**written, "output": {**written["output"], "path": text.printable(output)}}

    def _check_formats(self, leaves: Leaves) -> None:
        """A directory often holds the last merge of the very raw files beside it, which would double their counts."""
        firsts: dict[Operand, dict[str, Input]] = {}
        for leaf, outcome in zip(leaves, self.findings.leaves, strict=True):
            for form in ("raw", "indexed"):
                for item in (leaf[position] for position in (outcome.facts or {})[form]):
                    if item.directory:
                        firsts.setdefault(item.directory, {}).setdefault(form, item)
        for directory, first in firsts.items():
            if len(first) == 2:
                finding = (
                    f"{text.printable(directory.location)}: the directory holds both raw and indexed profiles, such as "
                    f"{first['raw'].name} and {first['indexed'].name}, so counts are doubled if the indexed ones were "
                    "merged from the raw ones; choose among them with --include or --exclude"
                )
                if self.flags.is_exact:
                    raise JobError(finding)
                self.findings.messages.append(f"warning: {finding}")

    def _merge_leaves(self, leaves: Leaves) -> list[Partial]:
        # A leaf only counts its bad inputs, since the budget is for the whole job.
        flags = (*self.flags.at(Level.FIRST), Flag("failure-mode", "warn"))
        planned = [self._plan_leaf(index, leaf, flags, len(leaves)) for index, leaf in enumerate(leaves)]
        outcomes = self._run_stage("leaves", [task for task, _ in planned], self.findings.leaves)
        reports = _reports(outcomes)
        factors = self._normalizing_factors(leaves, reports)
        partials = []
        useful = []
        for leaf, (task, weight), outcome, leaf_report in zip(leaves, planned, outcomes, reports, strict=True):
            factor = factors.get(leaf[0].directory)
            partial = Partial.of(task, outcome, [leaf[0].name, leaf[-1].name], weights.scaled(weight, factor or ONE))
            self.findings.shares.add(leaf_report, leaf, partial.weight)
            partials.append(partial)
            if _adds(leaf_report):
                useful.append(partial)
        return useful or partials[:1]

    def _check_recordings(self) -> None:
        """A leaf may well have no samples of the programs, so only the whole job can tell that none has."""
        reports = _reports(self.findings.leaves)
        names_programs = self.flags.value("profiled-binary") or self.flags.value("debug-file-directory")
        has_recordings = names_programs and any(leaf["kind"] == "sample" for leaf in reports)
        if has_recordings and not any(leaf["counts"]["total"] for leaf in reports):
            raise JobError("no recording has samples that give a profile of the programs")

    def _plan_leaf(self, index: int, leaf: Sequence[Input], flags: Sequence[Flag], count: int) -> tuple[Task, Fraction]:
        """The task, and the weight of its result."""
        normalize = self.flags.value("normalize")
        if normalize == "operand" and leaf[0].directory:
            # The directory's total is known only after all its leaves, so its weight waits for the next level.
            return self._task(f"0-{index}", flags, _scaled(leaf, 1 / leaf[0].weight)), leaf[0].weight
        if normalize:
            flags = (*flags, Flag("normalize", normalize), Flag("normalize-total", str(self.flags.normalize_total)))
        factor = weights.magnification(count) if normalize or _has_fractions(leaf) else 1
        return self._task(f"0-{index}", flags, _scaled(leaf, Fraction(factor))), Fraction(1, factor)

    def _normalizing_factors(self, leaves: Leaves, reports: Sequence[Report]) -> dict[Operand | None, Fraction]:
        """For each directory that is normalised as a whole."""
        if self.flags.value("normalize") != "operand":
            return {}
        totals: Counter[Operand] = Counter()
        for leaf, leaf_report in zip(leaves, reports, strict=True):
            if directory := leaf[0].directory:
                totals[directory] += leaf_report["counts"]["total"]
        return {operand: Fraction(self.flags.normalize_total, total) for operand, total in totals.items() if total}

    def _merge_down_to(self, most: int, partials: list[Partial]) -> list[Partial]:
        level = 1
        while len(partials) > most:
            partials = self._merge_branches(partials, level)
            level += 1
        return partials

    def _merge_branches(self, partials: Sequence[Partial], level: int) -> list[Partial]:
        # Even groups make the tasks of a stage end together.
        size = math.ceil(len(partials) / math.ceil(len(partials) / self.fan_in))
        groups = [partials[start : start + size] for start in range(0, len(partials), size)]
        factor = Fraction(weights.magnification(len(groups)) if _has_fractions(_as_inputs(partials)) else 1)
        flags = self.flags.at(Level.EVERY)
        tasks = [
            self._task(f"{level}-{index}", flags, _scaled(_as_inputs(group), factor))
            for index, group in enumerate(groups)
        ]
        outcomes = self._run_stage(f"level {level}", tasks, self.findings.above)
        return [
            Partial.of(task, outcome, [group[0].first, group[-1].last], 1 / factor)
            for task, outcome, group in zip(tasks, outcomes, groups, strict=True)
        ]

    def _subtraction(self, leaves: Leaves) -> list[Flag]:
        """The inputs to subtract may need what only leaves get, such as their program, so they have a tree too."""
        if not leaves:
            return []
        tree = dataclasses.replace(self, prefix=f"{self.prefix}subtract-")
        tasks = [tree._task(f"0-{index}", self.flags.at(Level.FIRST), leaf) for index, leaf in enumerate(leaves)]
        outcomes = tree._run_stage("inputs to subtract", tasks, self.findings.above)
        partials = [
            Partial.of(task, outcome, [leaf[0].name, leaf[-1].name], ONE)
            for task, outcome, leaf in zip(tasks, outcomes, leaves, strict=True)
        ]
        inputs = _as_inputs(tree._merge_down_to(self.fan_in, partials))
        return [Flag("subtract", item.location, names_a_path=True) for item in inputs]

    def _fitting(self, merged: int) -> list[Flag]:
        """Fitting must know how many builds the inputs may be of, and the earlier programs give the names of MD5s."""
        if not self.flags.values("for-program"):
            return []
        earlier = [flag for flag in self.flags.at(Level.FIRST) if flag.name == "profiled-binary"]
        return [Flag("inputs-merged", str(merged)), *earlier]

    def _release_of_inputs(self) -> list[Flag]:
        """A partial result does not say which release made its inputs, but the leaves have."""
        leaves = [(leaf.facts, leaf.report) for leaf in self.findings.leaves if leaf.facts and leaf.report]
        # As in a flat merge, inputs without data have a say only if all are such.
        facts = [facts for facts, leaf in leaves if leaf["inputs"]["merged"]]
        facts = facts or [facts for facts, leaf in leaves if _adds(leaf)]
        flags = [Flag("inputs-release", str(max(leaf["release"] for leaf in facts)))] if facts else []
        if any(leaf["decides_release"] for leaf in facts):
            flags.append(Flag("inputs-decide-release"))
        return flags

    def _task(self, name: str, flags: Sequence[Flag], inputs: Sequence[Input]) -> Task:
        stem = f"{self.prefix}{name}"
        return Task(self.profweld, self.allowance, flags, inputs, output=f"{stem}.profdata", stem=stem)

    def _run_stage(self, name: str, tasks: Sequence[Task], outcomes: list[Outcome]) -> list[Outcome]:
        """Returns the outcome of each task. It also adds them to `outcomes`, and does that when the stage fails too."""
        self.spark.setJobDescription(f"profweld: {name}")
        failure = None
        try:
            self.spark.parallelize(tasks, len(tasks)).foreach(Task.run)
        except Py4JJavaError as error:
            failure = str(error.java_exception)
        written = storage.files_in(storage.parent_of(self.prefix))
        found = [outcome for outcome in storage.overlapped(lambda task: task.outcome(written), tasks) if outcome]
        outcomes.extend(found)
        if failure is not None:
            raise JobError(next((outcome.failure for outcome in found if outcome.failure), failure))
        if len(_reports(found)) < len(tasks):
            raise JobError(
                f"{storage.parent_of(self.prefix)}: the driver and the executors do not share this directory"
            )
        return found


def _reports(outcomes: Sequence[Outcome]) -> list[Report]:
    return [outcome.report for outcome in outcomes if outcome.report]


def _as_inputs(partials: Sequence[Partial]) -> list[Input]:
    return [item for partial in partials for item in partial.as_inputs()]


def _scaled(inputs: Sequence[Input], factor: Fraction) -> Sequence[Input]:
    if factor == 1:
        return inputs
    return [dataclasses.replace(item, weight=weights.scaled(item.weight, factor)) for item in inputs]


def _has_fractions(inputs: Iterable[Input]) -> bool:
    return any(item.weight.denominator != 1 for item in inputs)


def _adds(leaf: Report) -> bool:
    """A profile without functions can still bring flags, build ids or a symbol list."""
    return bool(leaf["inputs"]["merged"] or leaf["inputs"]["empty"])
