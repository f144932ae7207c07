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


def sampled_program(folder: Path, functions: int) -> Path:
    """Functions with loops, inlined helpers and calls to each other, optimised as a server would be."""
    lines = [f"int handler_{n}(int x);" for n in range(functions)]
    lines += [
        f"static int scale_{n}(int x) {{\nreturn x % {n + 3} ? x * {n + 2} : x / {n + 5};\n}}" for n in range(FAN_OUT)
    ]
    for n in range(functions):
        steps = [
            f"for (int i = 0; i < x % {5 + n % 7}; i++)\nsum += scale_{n % FAN_OUT}(sum + i);",
            f"if (sum & {1 << n % 4})\nsum -= handler_{(7 * n + 1) % functions}(sum / 2);",
            f"return x > {n} ? handler_{(3 * n + 2) % functions}(scale_{(n + 5) % FAN_OUT}(sum)) + 1 : sum;",
        ]
        lines += [f"__attribute__((noinline)) int handler_{n}(int x) {{", "int sum = x;", *steps, "}"]
    lines.append("int main(int argc, char **argv) { return handler_0(argc); }")
    return build(folder, "\n".join(lines), "-O2", "-g", "-fdebug-info-for-profiling")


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
