"""The tree of merges, run level by level. Each level is one Spark stage."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
from pyspark import SparkContext

from . import JobError, report, storage, text
from .flags import Flag, MergeFlags
from .inputs import Input
from .report import Budget, Report
from .task import Outcome, Task


@dataclass(frozen=True)
class Partial:
    """The result of the inputs from `first` to `last`."""

    location: str
    first: str
    last: str

    def as_input(self) -> Input:
        span = self.first if self.first == self.last else f"{self.first} to {self.last}"
        return Input(self.location, label=f"the partial result of {span}")


@dataclass
class Findings:
    """What the merges have told so far. It outlives a failure, for the report."""

    leaves: list[Outcome] = field(default_factory=list)
    above: list[Outcome] = field(default_factory=list)
    output: Report | None = None

    def report(self, error: str | None) -> Report:
        return report.add_up(_reports(self.leaves), _reports(self.above), self.output, error)


@dataclass(frozen=True)
class Tree:
    spark: SparkContext
    profweld: str
    flags: MergeFlags
    fan_in: int
    work_directory: str
    findings: Findings

    def merge(self, leaves: Sequence[Sequence[Input]], budget: Budget, output: str) -> None:
        partials = self._merge_leaves(leaves)
        budget.check(report.count_inputs(_reports(self.findings.leaves)))
        # A supplement is applied to exactly one profile.
        at_root = 1 if self.flags.last("supplement-instr-with-sample") else self.fan_in
        level = 1
        while len(partials) > at_root:
            partials = self._merge_branches(partials, level)
            level += 1
        self._merge_root(partials, level, output)

    def _merge_leaves(self, leaves: Sequence[Sequence[Input]]) -> list[Partial]:
        tasks = [self._task(0, index, self.flags.for_leaves(), leaf) for index, leaf in enumerate(leaves)]
        self._run_stage("leaves", tasks, self.findings.leaves)
        useful = [task for task, leaf in zip(tasks, _reports(self.findings.leaves), strict=True) if _adds(leaf)]
        return [Partial(task.output, task.inputs[0].name, task.inputs[-1].name) for task in useful or tasks[:1]]

    def _merge_branches(self, partials: Sequence[Partial], level: int) -> list[Partial]:
        # Even groups make the tasks of a stage end together.
        size = math.ceil(len(partials) / math.ceil(len(partials) / self.fan_in))
        groups = [partials[start : start + size] for start in range(0, len(partials), size)]
        flags = self.flags.for_branches()
        tasks = [self._task(level, index, flags, _as_inputs(group)) for index, group in enumerate(groups)]
        self._run_stage(f"level {level}", tasks, self.findings.above)
        return [Partial(task.output, group[0].first, group[-1].last) for task, group in zip(tasks, groups, strict=True)]

    def _merge_root(self, partials: Sequence[Partial], level: int, output: str) -> None:
        root = dataclasses.replace(self._task(level, 0, self.flags.for_root(), _as_inputs(partials)), output=output)
        self._run_stage("root", [root], self.findings.above)
        self.findings.output = {**_reports(self.findings.above)[-1]["output"], "path": text.printable(output)}

    def _task(self, level: int, index: int, flags: Sequence[Flag], inputs: Sequence[Input]) -> Task:
        stem = f"{self.work_directory}/{level}-{index}"
        return Task(self.profweld, flags, inputs, output=f"{stem}.profdata", stem=stem)

    def _run_stage(self, name: str, tasks: Sequence[Task], outcomes: list[Outcome]) -> None:
        """Adds the outcomes of the tasks to `outcomes`, those of a stage that fails too."""
        self.spark.setJobDescription(f"profweld: {name}")
        failure = None
        try:
            self.spark.parallelize(tasks, len(tasks)).foreach(Task.run)
        except Py4JJavaError as error:
            failure = str(error.java_exception)
        found = [outcome for outcome in storage.overlapped(Task.outcome, tasks) if outcome]
        outcomes.extend(found)
        if failure is not None:
            raise JobError(next((outcome.failure for outcome in found if outcome.failure), failure))
        if len(_reports(found)) < len(tasks):
            raise JobError(f"{self.work_directory}: the driver and the executors do not share this directory")


def _reports(outcomes: Sequence[Outcome]) -> list[Report]:
    return [outcome.report for outcome in outcomes if outcome.report]


def _as_inputs(partials: Sequence[Partial]) -> list[Input]:
    return [partial.as_input() for partial in partials]


def _adds(leaf: Report) -> bool:
    """A profile without functions can still bring flags, build ids or a symbol list."""
    return bool(leaf["inputs"]["merged"] or leaf["inputs"]["empty"])
