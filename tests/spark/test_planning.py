"""What the driver works out before it starts Spark: flags, inputs and the budget."""

import os
import re
import subprocess

import pytest
from conftest import PROFWELD, flat_merge
from profweld_spark import JobError, inputs, text
from profweld_spark.flags import KNOWN, Flag, MergeFlags, Takes
from profweld_spark.report import Budget

NOT_PASSED_ON = {"dump-input-file-list", "help", "help-hidden", "output", "version"}
HIDDEN = {"print-options", "print-all-options", "profile-summary-cutoff-hot", "profile-summary-hot-count"}


def test_every_flag_of_merge_has_a_route():
    manual = subprocess.check_output([PROFWELD, "merge", "--help-hidden"], text=True)
    flags = dict(re.findall(r"^ {2,6}(?:-\w, )?--([\w-]+)( <)?", manual, flags=re.MULTILINE))
    assert "sparse" in flags
    expected = {name: bool(value) for name, value in flags.items() if name not in NOT_PASSED_ON}
    routed = {name: takes is not Takes.NOTHING for name, (_, takes) in KNOWN.items() if name not in HIDDEN}
    assert routed == expected


@pytest.mark.parametrize("line", ["-r /m", "--r=/m", "-remapping-file /m", "--remapping-file=/m"])
def test_remapping_happens_at_the_leaves_alone(line):
    flags, remap = MergeFlags.parse(line.split()), Flag("remapping-file", "/m")
    assert remap in flags.for_leaves()
    assert remap not in flags.for_branches() + flags.for_root()


@pytest.mark.parametrize("line", ["-sparse", "--sparse=true", "-function -x", "--llvm-version 16", "-text"])
def test_lossy_flags_wait_for_the_root(line):
    flags, plain = MergeFlags.parse(line.split()), MergeFlags.parse([])
    assert (flags.for_leaves(), flags.for_branches()) == (plain.for_leaves(), plain.for_branches())
    assert len(flags.for_root()) == 1
    assert flags.operands == ()


def test_words_that_are_not_values_are_inputs():
    assert MergeFlags.parse(["-sparse", "true", "-j", "2", "--", "-text"]).operands == ("true", "-text")


@pytest.mark.parametrize(("line", "cause"), [("-o x", "before --"), ("--spars", "not a merge flag"), ("-j", "value")])
def test_a_bad_flag_is_refused_before_any_work(line, cause):
    with pytest.raises(JobError, match=cause):
        MergeFlags.parse(line.split())


def test_inputs_come_in_the_order_of_a_flat_merge(tmp_path):
    for name in ("d/a/1", "d/a.1", "d/a0", "d/B", "d/.hidden", "d/\udcff", "d/é", "other/x", "w", "l,1"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "d/linked").symlink_to("../other")
    (tmp_path / "d/dangling").symlink_to("nowhere")
    (tmp_path / "d/a/loop").symlink_to("..")
    (tmp_path / "list").write_text(f"\ufeff# note\r\n\r\n 7,{tmp_path}/l,1 \r\n{tmp_path}/other\r\n")
    words = ["-f", f"{tmp_path}/list", f"--weighted-input=010,{tmp_path}/w", f"{tmp_path}/d"]
    found = "".join(f"{item.weight},{item.name}\n" for item in inputs.find([], MergeFlags.parse(words), ours=[]))
    assert found == flat_merge("--dump-input-file-list", *words).decode(errors="replace")


@pytest.mark.parametrize("weight", ["0", "-1", "0x2", "", str(2**64)])
def test_a_bad_weight_is_refused(weight):
    with pytest.raises(JobError, match="positive integer"):
        list(inputs.find([], MergeFlags.parse([f"--weighted-input={weight},{os.devnull}"]), ours=[]))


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
