"""From the raw profiles of a test suite to a coverage report: `profweld cov` beside llvm-profdata and llvm-cov."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import CLANG, LLVM, table
from .datasets import Recipe, Store
from .measure import Measurement, Timer, warm
from .verdicts import DIFFERENT, same_bytes

LLVM_COV = "llvm-cov-22"
FLAGS = ["-fprofile-instr-generate", "-fcoverage-mapping"]

REPORTS = {
    "coverage-lcov": ["export", "-format=lcov"],
    "coverage-json": ["export", "-format=text"],
    "coverage-table": ["report"],
}

MODULES = 60
FUNCTIONS_IN_MODULE = 200
TEMPLATES = 150
PROGRAMS = 40


def body(number: int) -> str:
    """A few regions and branches, in a shape that varies with the number."""
    steps = [
        f"  if (value % {2 + number % 5} == 0)\n    value += {number};",
        f"  for (int round = 0; round < {number % 4}; round++)\n    value = value > 9 ? value / 2 : value + 3;",
        f"  if (value < 0 && value != -{number + 1})\n    return 0;",
    ]
    return "\n".join([*steps[: 1 + number % 3], "  return value;"])


def module_source(module: int, functions: int) -> str:
    names = [f"handle_request_of_kind_{number}" for number in range(functions)]
    definitions = [f"int {name}(int value) {{\n{body(number)}\n}}" for number, name in enumerate(names)]
    entry = f"int run(int which) {{\n  int (*all[])(int) = {{{', '.join(names)}}};\n  return all[which](which);\n}}"
    return "\n".join([f"namespace shop::module_{module} {{", *definitions, entry, "}\n"])


def header_source(templates: int) -> str:
    lines = [f"namespace shop::module_{module} {{ int run(int); }}" for module in range(MODULES)]
    lines += [f"template <class T> int algorithm_{n}(int value) {{\n{body(n)}\n}}" for n in range(templates)]
    return "\n".join(lines) + "\n"


def program_source(recipe: Recipe, program: int, functions: int, templates: int) -> str:
    """It calls a little of the library, and instantiates templates with types of its own, of which some never run."""
    rng = recipe.rng
    lines = ['#include "shop.h"', *(f"struct Fixture{program}_{kind};" for kind in range(4))]
    lines.append("int main(int argc, char **) {")
    lines += [f"  shop::module_{rng.randrange(MODULES)}::run({rng.randrange(functions)});" for _ in range(300)]
    for kind in range(4):
        for template in rng.sample(range(templates), templates // 2):
            lines.append(f"  if (argc > {rng.randrange(3)}) algorithm_{template}<Fixture{program}_{kind}>({kind});")
    return "\n".join([*lines, "}\n"])


def tested_library(recipe: Recipe) -> None:
    """Test programs that all link one library, and the profile of one run of each."""
    folder, functions, templates = recipe.folder, recipe.scaled(FUNCTIONS_IN_MODULE), recipe.scaled(TEMPLATES)
    (folder / "programs").mkdir()
    (folder / "shop.h").write_text(header_source(templates))
    for module in range(MODULES):
        (folder / f"module_{module}.cpp").write_text(module_source(module, functions))
    for program in range(PROGRAMS):
        (folder / f"test_{program}.cpp").write_text(program_source(recipe, program, functions, templates))

    def compile_module(module: int) -> str:
        subprocess.run([CLANG, *FLAGS, "-c", f"module_{module}.cpp"], cwd=folder, check=True)
        return f"module_{module}.o"

    def link_and_run(program: int) -> None:
        path = folder / "programs" / f"test_{program:02}"
        subprocess.run([CLANG, *FLAGS, f"test_{program}.cpp", *library, "-o", path], cwd=folder, check=True)
        subprocess.run([path], env={"LLVM_PROFILE_FILE": str(recipe.path(program, "profraw"))}, check=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        library = list(pool.map(compile_module, range(MODULES)))
        list(pool.map(link_and_run, range(PROGRAMS)))


def race_one(tool: Path, name: str, store: Store, timer: Timer) -> bool:
    """Prints a row of the race's table, and returns whether the reports agree. LLVM's side is its two tools in turn."""
    folder, profiles = store.folder(tested_library), store.profiles(tested_library)
    programs = sorted((folder / "programs").iterdir())
    arguments = [*REPORTS[name], *(f"-object={program}" for program in programs)]
    merged, our_output, their_output = (timer.scratch / f"{name}.{part}" for part in ("profdata", "profweld", "llvm"))
    warm([*profiles, *programs])

    merging = timer.measure([LLVM, "merge", "-sparse", str(folder / "profiles")], merged)
    # llvm-cov has no -o, so a shell takes the two words that the timer adds.
    to_file = ["bash", "-c", 'exec "${@:1:$#-2}" >"${@: -1}"', "bash"]
    reporting = timer.measure([*to_file, LLVM_COV, *arguments, f"-instr-profile={merged}"], their_output)
    theirs = Measurement(merging.seconds + reporting.seconds, max(merging.peak_bytes, reporting.peak_bytes))
    our_command = [str(tool), "cov", *arguments, f"-instr-profile={folder / 'profiles'}"]
    ours = timer.measure(our_command, our_output)

    # The race is run with the true counts. Only LLVM's own rules give its bytes.
    subprocess.run([*our_command, "--exact=false", "-o", our_output], check=True, capture_output=True)
    outcome = same_bytes(our_output, their_output)
    for output in (merged, our_output, their_output):
        output.unlink()
    times = table.duration(theirs.seconds), table.duration(ours.seconds), table.ratio(theirs.seconds, ours.seconds)
    table.row(name, table.files(profiles), *times, table.size(theirs.peak_bytes), table.size(ours.peak_bytes), outcome)
    return outcome != DIFFERENT
