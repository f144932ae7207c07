"""The job against the flat merge. These tests share one JVM, with Spark in local mode."""

import gzip
import json
import subprocess
import tarfile
import zlib
from pathlib import Path

import pytest
from conftest import FIXTURES, PROFWELD, flat_merge
from profweld_spark import cluster, program, storage
from profweld_spark.command import main

HEAP_PROFILE = """---
HeapProfileRecords:
  - GUID: allocate
    AllocSites:
      - Callstack:
          - { Function: allocate, LineOffset: %d, Column: 2, IsInlineFrame: false }
        MemInfoBlock: { AllocCount: 1, TotalSize: 64, MaxAccessCount: 9 }
    CallSites:
      - Frames:
          - { Function: allocate, LineOffset: 3, Column: 4, IsInlineFrame: false }
        CalleeGuids: [0x10]
"""


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()


def job(*words):
    return main(["--profweld", str(PROFWELD), "-o", "out", *map(str, words)])


def counts(name, *values):
    return "\n".join(map(str, [":ir", name, 1, len(values), *values, ""]))


def write_inputs(*contents):
    for index, content in enumerate(contents):
        Path(f"in/{index}").write_bytes(content if isinstance(content, bytes) else content.encode())


def assert_same_as_flat(*flags):
    """With a leaf for each input, and as many levels as can be."""
    assert job("--leaf-inputs=1", "--fan-in=2", "in", "--", *flags) == 0
    assert Path("out").read_bytes() == flat_merge("in", *flags)


def report():
    return json.loads(Path("report").read_text())


def test_weights_and_remapping_apply_once_and_lossy_flags_last():
    write_inputs(counts("a", 1, 2), counts("idle", 0), counts("b", 5, 5), b"")
    Path("heavy").write_text(counts("a", 1, 1))
    Path("names").write_text("a b\nb c\n")
    assert_same_as_flat("-weighted-input", "4,heavy", "-r", "names", "-sparse=true", "-text")
    assert Path("out").read_text().split("# Counter Values:\n")[1].startswith("5\n6\n")


def counters(profile):
    lines = flat_merge("--text", profile).decode().split("# Counter Values:\n")[1].split()
    return [int(line) for line in lines]


def assert_within_a_count_for_each_level(levels, *words):
    flat_merge(*words, "-o", "flat")
    differences = [abs(ours - flat) for ours, flat in zip(counters("out"), counters("flat"), strict=True)]
    assert max(differences) <= levels
    assert [count == 0 for count in counters("out")] == [count == 0 for count in counters("flat")]


def test_the_rounding_of_many_leaves_does_not_add_up(capsys):
    # Each leaf alone would round 0.01 up to 1, and 1.49 down to 1.
    write_inputs(*[counts("f", 1, 149, 0)] * 12)
    assert job("--leaf-inputs=1", "--fan-in=4", "--", "--weighted-input=0.01,in") == 0
    assert capsys.readouterr().err == "note: the weights scaled the total from 1800 to 18\n"
    assert_within_a_count_for_each_level(3, "--weighted-input=0.01,in")


@pytest.mark.parametrize("scope", ["file", "operand"])
def test_normalising_reaches_across_leaves(scope, capsys):
    write_inputs(counts("f", 1, 2, 0), counts("f", 0, 0, 0), counts("f", 700, 1, 0))
    Path("alone").write_text(counts("f", 5, 10**12, 0))
    words = [f"--normalize={scope}", "--normalize-total=1000", "--weighted-input=0.001,alone", "--weighted-input=3,in"]
    assert job("--leaf-inputs=2", "--", *words, "--report=report") == 0
    assert capsys.readouterr().err.splitlines()[1:] == [f"warning: {Path.cwd()}/alone gives under 1% of the total"]
    assert_within_a_count_for_each_level(2, *words)
    assert report()["counts"]["weighted"] == pytest.approx({"file": 6001, "operand": 3001}[scope])


def test_edits_apply_once_and_what_is_subtracted_is_renamed_too(capsys):
    write_inputs(counts("old/a.c;f", 9, 9), counts("g", 5), counts("h", 4), counts("cold", 1))
    Path("in/notes.txt").write_text("not a profile")
    Path("start").write_text(counts("old/a.c;f", 2, 3))
    Path("drop").write_text("g\n")
    edits = ["--map-path=old/=old/old/", "--subtract=start", "--drop-functions=drop", "--keep-hottest=2"]
    assert_same_as_flat(*edits, "--exclude=*.txt", "--max-memory=64M", "--text")
    assert [line.split()[1] for line in capsys.readouterr().err.splitlines()] == [
        edit.split("=")[0] for edit in edits[1:]
    ]
    assert "old/old/a.c;f" in Path("out").read_text()


def test_the_result_is_fitted_once_and_the_earlier_program_reaches_the_root(capsys):
    releases = FIXTURES / "releases"
    parse = "_ZN3app5parse17h00000000000000{}0E:5:0\n 1: 5\n"
    for release in (1, 3):
        Path(f"release-{release}").write_text(parse.format(release))
    write_inputs(*(flat_merge(f"release-{release}", "--extbinary", "--use-md5") for release in (1, 1, 3)))
    assert_same_as_flat(f"--for-program={releases}/3-plain.so", f"--profiled-binary={releases}/1-plain.so")
    assert "66.67% was renamed, and 0% is lost" in capsys.readouterr().err


def test_the_oldest_release_is_that_of_the_inputs_and_not_of_the_partial_results():
    write_inputs(*(flat_merge(FIXTURES / "instr/ir/1.profraw", f"--llvm-version={major}") for major in (17, 18)))
    for flags in (["--llvm-version=auto"], ["--exact=false"], []):
        assert_same_as_flat(*flags)
    assert Path("out").read_bytes() != flat_merge("in", "--llvm-version=22")


@pytest.mark.parametrize(
    ("profile", "flags"), [(counts("f", 1), []), (counts("f", 1), ["--llvm-version=auto"]), ("main:1:1\n 1: 1\n", [])]
)
def test_text_inputs_do_not_get_the_release_of_their_partial_results(profile, flags):
    write_inputs(profile, profile)
    assert_same_as_flat(*flags)


def probed(checksum, count):
    inlinee = f" 2: inlined:{count}\n  1: {count}\n  !CFGChecksum: {checksum}\n"
    return f"main:{count}:0\n{inlinee} !CFGChecksum: 9\nhot:{count}:0\n 1: {count}\n !CFGChecksum: {checksum}\n"


@pytest.mark.parametrize("make", [lambda shape, count: counts("f", count, *[0] * shape), probed])
def test_the_shape_with_the_most_counts_wins_although_it_leads_in_no_leaf(make, capsys):
    write_inputs(*(make(*entry) for rival in (2, 3, 4, 5) for entry in [(rival, 70), (1, 20)]))
    assert job("--leaf-inputs=2", "--fan-in=2", "in", "--", "--text") == 0
    assert Path("out").read_bytes() == flat_merge("in", "--text")
    assert "kept 80" in capsys.readouterr().err


def test_a_directory_of_raw_and_indexed_profiles_is_refused_across_leaves(capsys):
    raw = FIXTURES / "instr/ir/1.profraw"
    write_inputs(raw.read_bytes(), counts("f", 1), gzip.compress(flat_merge(raw)))
    assert job("--leaf-inputs=1", "in") == 1
    assert f"such as {Path.cwd()}/in/0 and {Path.cwd()}/in/2" in capsys.readouterr().err
    assert job("in/0", "in/2") == 0


def test_partial_results_keep_vtable_names_traces_and_heap_data():
    raw = [
        FIXTURES / "instr" / mode / f"{run}.profraw" for mode, run in [("vtables", 1), ("temporal", 1), ("temporal", 2)]
    ]
    write_inputs(*(path.read_bytes() for path in raw), HEAP_PROFILE % 1, HEAP_PROFILE % 2)
    assert_same_as_flat("--keep-vtable-symbols", "--memprof-version=4", "--memprof-full-schema")


def test_a_leaf_without_functions_keeps_its_build_ids():
    write_inputs(flat_merge(FIXTURES / "instr/ir/1.profraw", "--no-function=."), counts("f", 1))
    assert flat_merge("in") != flat_merge("in/1")
    assert_same_as_flat()


def test_recordings_become_profiles_at_the_leaves(capsys):
    perf = FIXTURES / "perf"
    recordings = [perf / "hosts/east.perf.data", perf / "builds/probes.perf.data", perf / "hosts/west.perf.data"]
    write_inputs(*(path.read_bytes() for path in recordings))
    assert job("--leaf-inputs=1", "--", f"--profiled-binary={perf}/kiln", "--text", "in") == 0
    for host in (0, 2):
        Path(f"host{host}").write_bytes(flat_merge(f"--profiled-binary={perf}/kiln", recordings[host]))
    assert Path("out").read_bytes() == flat_merge("--text", "host0", "host2")
    assert job("--leaf-inputs=1", "--", f"--profiled-binary={perf}/builds/split", "in") == 1
    assert "no recording has samples that give a profile" in capsys.readouterr().err


def test_programs_are_needed_at_the_leaves_alone():
    lightweight, heap = FIXTURES / "correlate/debug-info", FIXTURES / "memprof"
    raw = [lightweight / "1.profraw", heap / "run1.memprofraw", lightweight / "2.profraw", heap / "run2.memprofraw"]
    write_inputs(*(path.read_bytes() for path in raw))
    assert_same_as_flat(f"--debug-info={lightweight}/program", f"--profiled-binary={heap}/orchard.debug")


def test_sample_profiles_keep_vtables_and_are_converted_once(capsys):
    profile = "main:30:1\n 1: 10 leaf:10\n 1: vtables _ZTV1A:7\n 2: inlined:20\n  1: 20\n"
    write_inputs(b"", profile, profile, "other:5:5\n 1: 5\n")
    Path("symbols").write_text("unused\n")
    flags = ["--extbinary-write-vtable-type-prof", "--convert-sample-profile-layout=flat", "--prof-sym-list=symbols"]
    assert_same_as_flat(*flags)
    assert "no effect" not in capsys.readouterr().err


def test_the_release_in_the_environment_is_for_the_output_alone(monkeypatch):
    write_inputs(*((FIXTURES / f"instr/mcdc/{run}.profraw").read_bytes() for run in (1, 2)))
    monkeypatch.setenv("PROFWELD_LLVM_VERSION", "19")
    assert_same_as_flat()


def test_odd_names_stay_text():
    for name in ["a,b", " $(touch x) ", "line\nbreak", "-sparse", "@list", "#1", "'\"\\", "\udcff"]:
        Path("in", name).write_text(counts("f", 1))
    Path("in/bad \udcfe\n,").write_bytes(b"\xff\x00 not a profile")
    assert job("in", "--max-rejected=1", "--report=report") == 0
    assert Path("out").read_bytes() == flat_merge("in", "--max-rejected=1")
    assert [entry["path"] for entry in report()["rejected"]] == [f"{Path.cwd()}/in/bad \ufffd\n,"]


def test_the_reports_add_up_to_that_of_the_flat_merge():
    raw = (FIXTURES / "instr/ir/1.profraw").read_bytes()
    write_inputs(raw, raw[:99], b"", counts("f", 1), counts("f", 1, 2), raw)
    with tarfile.open("in/6.tar.gz", "w:gz") as archive:
        archive.add("in/0", "good")
        archive.add("in/1", "cut")
    assert job("--leaf-inputs=2", "in", "--", "--max-rejected=25%", "--report=report") == 0
    total = report()
    flat_merge(Path("in").absolute(), "--max-rejected=25%", "--report=report", "-o", Path("flat").absolute())
    flat = report()

    assert total["inputs"] == {"total": 8, "merged": 5, "empty": 1, "rejected": 2}
    assert list(total) == list(flat)
    for field in ("version", "succeeded", "kind", "inputs", "rejected", "build_ids", "overflows", "counts"):
        assert total[field] == flat[field]
    for field in ("operands", "largest_inputs"):
        assert total[field] == [{**entry, "share": pytest.approx(entry["share"])} for entry in flat[field]]
    assert [(entry["function"], entry["kind"]) for entry in total["conflicts"]] == [("f", "count-mismatch")]
    output = Path("out").read_bytes()
    assert total["output"] == {"path": f"{Path.cwd()}/out", "size": len(output), "crc32": zlib.crc32(output)}


def test_the_budget_is_for_the_whole_job(capsys):
    write_inputs(counts("f", 1), b"\xff\x00", counts("f", 1), b"\xff\x00")
    Path("out").write_text("the old output")
    assert job("--leaf-inputs=2", "in", "--", "--max-rejected", "1", "--report", "report") == 1
    messages = capsys.readouterr().err
    assert "error: 2 of 4 inputs were rejected" in messages
    assert (messages.count("/in/1"), messages.count("/in/3")) == (1, 1)
    assert (report()["succeeded"], report()["inputs"]["rejected"], report()["output"]) == (False, 2, None)
    assert Path("out").read_text() == "the old output"
    assert sorted(path.name for path in Path().iterdir()) == ["in", "out", "report"]


def test_a_conflict_between_leaves_names_their_inputs(capsys):
    write_inputs(counts("f", 1), (FIXTURES / "instr/coverage/1.profraw").read_bytes())
    assert job("--leaf-inputs=1", "in") == 1
    assert f"error: the partial result of {Path.cwd()}/in/1" in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_missing_input_fails_under_any_budget(capsys):
    assert job("nowhere", "--", "--failure-mode=warn", "--report=report") == 1
    assert "nowhere: No such file or directory" in capsys.readouterr().err
    assert not report()["succeeded"]


def test_an_output_among_the_inputs_is_left_out():
    write_inputs(counts("f", 1))
    expected = flat_merge("in")
    subprocess.run([PROFWELD, "merge", "in", "-o", "in/merged"], check=True)
    assert job("in", "-o", "in/merged") == 0
    assert Path("in/merged").read_bytes() == expected


def test_there_is_one_context_and_it_comes_before_the_listing(monkeypatch):
    """YARN's cluster mode demands both. The driver has no copy of the program here, so its questions need Spark too."""
    write_inputs(counts("f", 1))
    steps = []

    def noting(step, work):
        return lambda *arguments: steps.append(step) or work(*arguments)

    monkeypatch.setattr(cluster, "context", noting("context", cluster.context))
    monkeypatch.setattr(storage, "find", noting("listing", storage.find))
    monkeypatch.setattr(program, "_search", lambda _: None)
    assert job("in", "--", "--exclude=*.txt") == 0
    assert steps == ["context", "listing"]
