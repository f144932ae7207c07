"""What the driver works out before it starts Spark: flags, inputs and the budget."""

import os
from fractions import Fraction

import pytest
from conftest import PROFWELD, flat_merge
from profweld_spark import JobError, inputs, text, weights
from profweld_spark.cluster import Allowance
from profweld_spark.flags import Flag, Level, MergeFlags
from profweld_spark.program import Program
from profweld_spark.report import Budget


def ask(*words):
    return MergeFlags.ask(Program(str(PROFWELD)), words)


def find(*words):
    flags = ask(*words)
    return list(inputs.taken(inputs.named([], flags), [], flags, Program(str(PROFWELD)), messages=[]))


def assert_finds_what_a_flat_merge_does(*words):
    found = "".join(f"{weights.spell(item.weight)},{item.name}\n" for item in find(*words))
    assert found == flat_merge("--dump-input-file-list", *words).decode(errors="replace")


@pytest.mark.parametrize("line", ["-r /m", "--r=/m", "-remapping-file /m", "--remapping-file=/m"])
def test_remapping_happens_at_the_leaves_alone(line):
    flags = ask(*line.split())
    assert [flags.at(level) for level in Level] == [(Flag("remapping-file", "/m", Level.FIRST, True),), (), ()]


@pytest.mark.parametrize("line", ["-sparse", "--sparse=true", "-function -x", "--keep-hottest 5%", "-text"])
def test_lossy_flags_wait_for_the_root(line):
    flags = ask(*line.split())
    assert [len(flags.at(level)) for level in Level] == [0, 0, 1]
    assert flags.operands == ()


def test_limits_hold_at_every_level():
    flags = ask("--max-memory=1G", "-temp-dir", "/scratch", "-deny=overflow,hash-mismatch", "-sparse", "-sparse=0")
    expected = [("deny", "hash-mismatch"), ("deny", "overflow"), ("max-memory", "1G"), ("temp-dir", "/scratch")]
    for level in Level:
        assert sorted((flag.name, flag.value) for flag in flags.at(level)) == expected


def test_words_that_are_not_values_are_inputs():
    odd = ("-text", "a b", "'\"\\", "line\r\nbreak", "\udcff", "é", "@missing")
    assert ask("-sparse", "true", "-j", "2", "-function", "", "--", *odd).operands == ("true", *odd)


@pytest.mark.parametrize(
    ("line", "cause"), [("-o x", "before --"), ("--spars", "--sparse"), ("-j", "value"), ("--keep-hottest=x", "share")]
)
def test_a_bad_flag_is_refused_before_any_work(line, cause):
    with pytest.raises(JobError, match=cause):
        ask(*line.split())


def test_inputs_come_in_the_order_of_a_flat_merge(tmp_path):
    for name in ("d/a/1", "d/a.1", "d/a0", "d/B", "d/.hidden", "d/\udcff", "d/é", "other/x", "w", "l,1"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "d/linked").symlink_to("../other")
    (tmp_path / "d/linked-again").symlink_to("../other/x")
    (tmp_path / "d/0-latest").symlink_to("a0")
    (tmp_path / "d/dangling").symlink_to("nowhere")
    (tmp_path / "d/a/loop").symlink_to("..")
    (tmp_path / "list").write_text(f"\ufeff# note\r\n\r\n 7,{tmp_path}/l,1 \r\n{tmp_path}/other\r\n")
    words = ["-f", f"{tmp_path}/list", f"--weighted-input=010,{tmp_path}/w", f"--weighted-input=.25,{tmp_path}/w"]
    for globs in (
        [],
        ["--exact=false"],
        ["--exclude=a0"],
        ["--include=1", "--include=linked"],
        ["--exclude=a/*", "--exclude=[A-Z]"],
    ):
        assert_finds_what_a_flat_merge_does(*words, *globs, f"{tmp_path}/d")


@pytest.mark.parametrize("weight", ["0", "0.0", "-1", "0x2", "", "nan", "1/2", "1e999", str(2**64)])
def test_a_bad_weight_is_refused(weight):
    with pytest.raises(JobError, match="positive number"):
        find(f"--weighted-input={weight},{os.devnull}")


def test_a_weight_is_spelt_exactly_or_just_above():
    assert [weights.spell(Fraction(*ratio)) for ratio in [(2**64 - 1, 1), (3, 1024)]] == [
        str(2**64 - 1),
        "0.0029296875",
    ]
    assert 0 < Fraction(weights.spell(Fraction(1, 3))) - Fraction(1, 3) < Fraction(1, 2**128)


def test_leaves_are_bounded_by_count_and_by_size():
    files = [inputs.Input("/x", size=size) for size in (1, 1, 1, 1, 50, 6, 4, 1)]
    sizes = [[item.size for item in leaf] for leaf in inputs.leaves(files, most_inputs=3, most_bytes=10)]
    assert sizes == [[1, 1, 1], [1], [50], [6, 4], [1]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_response_files_follow_llvm_quoting(tmp_path, encoding):
    (tmp_path / "words").write_text("a\\ b 'c d'\"e'\"\r\n'f\\'g' \"\" # \"h i", encoding=encoding, newline="")
    words = text.expand_response_files([f"@{tmp_path}/words", "@missing"])
    assert list(words) == ["a b", "c de'", "f'g", "#", "h i", "@missing"]


def test_a_response_file_that_names_itself_is_refused(tmp_path):
    (tmp_path / "words").write_text(f"@{tmp_path}/words")
    with pytest.raises(JobError, match="response files"):
        list(text.expand_response_files([f"@{tmp_path}/words"]))


@pytest.mark.parametrize(
    ("mode", "most", "tolerated"),
    [(None, None, 0), ("all", None, 199), (None, "3", 3), (None, "1.5%", 3), (None, "1.4%", 2), ("any", "3", 0)],
)
def test_the_budget_is_exact(mode, most, tolerated):
    budget = Budget.parse(mode, most)
    budget.check({"total": 200, "rejected": tolerated})
    with pytest.raises(JobError, match=f"{tolerated + 1} of 200"):
        budget.check({"total": 200, "rejected": tolerated + 1})


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("master=local[4] task.cpus=2", Allowance(2, None)),
        ("master=yarn", Allowance(1, 192)),
        (
            "master=yarn executor.cores=4 task.cpus=2 executor.memoryOverhead=1G executor.pyspark.memory=1024",
            Allowance(2, 512),
        ),
        ("master=k8s://cluster executor.cores=2 executor.memory=10gb", Allowance(1, 1024)),
    ],
)
def test_a_task_gets_its_part_of_the_executor(settings, expected):
    assert Allowance.of(dict(f"spark.{setting}".split("=") for setting in settings.split())) == expected
