"""The parts of `scripts/race.py`."""

LLVM = "llvm-profdata-22"
CLANG = "clang-22"
