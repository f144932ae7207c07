"""Real programs, for the profiles that are read together with their binary."""

import subprocess
from pathlib import Path

from . import CLANG

FAN_OUT = 13


def build(folder: Path, source: str, *flags: str) -> Path:
    (folder / "program.c").write_text(source)
    subprocess.run([CLANG, "program.c", "-Wl,--build-id", *flags, "-o", "program"], cwd=folder, check=True)
    return folder / "program"


def allocating_program(folder: Path) -> Path:
    """Three layers of functions, each calling all of the next, so that every path is an allocation context."""
    lines = ["#include <stdlib.h>"]
    calls = "free(malloc(size));"
    for layer in ("leaf", "middle", "outer"):
        lines += [f"void {layer}{n}(int size) {{\n{calls}\n}}" for n in range(FAN_OUT)]
        calls = "\n".join(f"{layer}{n}(size + {n});" for n in range(FAN_OUT))
    lines.append(f"int main(int argc, char **argv) {{\nint size = atoi(argv[1]);\n{calls}\n}}")
    return build(folder, "\n".join(lines), "-g", "-fmemory-profile", "-fno-omit-frame-pointer")


def correlated_program(folder: Path, functions: int) -> Path:
    """Many small branching functions, whose names and records stay in the binary."""
    lines = ["#include <stdlib.h>"]
    lines += [
        f"int request_handler_{n}(int x) {{ while (x > {n % 7}) x = x % 3 ? x / 2 : x / {3 + n % 5}; return x; }}"
        for n in range(functions)
    ]
    table = ", ".join(f"request_handler_{n}" for n in range(functions))
    lines.append(f"int (*const handlers[])(int) = {{{table}}};")
    lines.append(
        "int main(int argc, char **argv) { srand(atoi(argv[1]));"
        f" for (int n = 0; n < 2000; n++) handlers[rand() % {functions}](rand()); }}"
    )
    flags = ["-fprofile-instr-generate", "-fcoverage-mapping", "-mllvm", "-profile-correlate=binary"]
    return build(folder, "\n".join(lines), *flags)
