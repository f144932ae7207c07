"""Branch recordings of real programs, simulated, since few build machines can record branches.

Each sample is a random walk through the program's disassembly, so it works for any architecture and runs nothing.
"""

import random
import re
import struct
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

PAGE = 4096
DEPTH = 32
# Where a position-independent program is loaded, and an address in some other library.
LOAD_ADDRESS = 0x55D0C0A00000
ELSEWHERE = 0x7F3A12345678

Branch = tuple[int, int]
"""The source and the target of a branch that was taken."""


class Flow(Enum):
    NEXT = auto()
    CALL = auto()
    RETURN = auto()
    JUMP = auto()
    CONDITIONAL = auto()


# The mnemonics of x86-64, then those of AArch64.
FLOWS = [
    (re.compile(r"callq?|bl|blr\w*"), Flow.CALL),
    (re.compile(r"ret\w*"), Flow.RETURN),
    (re.compile(r"jmpq?|b|br|bra\w*"), Flow.JUMP),
    (re.compile(r"j\w+|b\.\w+|[ct]bn?z"), Flow.CONDITIONAL),
]
SYMBOL = re.compile(r"(\w+) <.*>:")
INSTRUCTION = re.compile(r" +(\w+):\s+(?:(?:rep|notrack|bnd|data16|addr32)\s+)*(\S+)(?:[^#]*?\b0x(\w+) <)?")


@dataclass(frozen=True)
class Instruction:
    address: int
    flow: Flow
    target: int | None
    function: int
    """The index of the first instruction of its function."""


def printed_by(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def disassemble(program: Path) -> list[Instruction]:
    instructions: list[Instruction] = []
    flows: dict[str, Flow] = {}
    function = 0
    for line in printed_by("llvm-objdump-22", "--disassemble", "--no-show-raw-insn", program).splitlines():
        if SYMBOL.fullmatch(line):
            function = len(instructions)
        elif found := INSTRUCTION.match(line):
            address, mnemonic, target = found.groups()
            if mnemonic not in flows:
                flows[mnemonic] = next((flow for pattern, flow in FLOWS if pattern.fullmatch(mnemonic)), Flow.NEXT)
            target_address = int(target, 16) if target else None
            instructions.append(Instruction(int(address, 16), flows[mnemonic], target_address, function))
    return instructions


class Process:
    """A program in memory."""

    def __init__(self, program: Path) -> None:
        headers = printed_by("llvm-readelf-22", "--segments", "--notes", "--wide", program)
        segment = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", headers)
        build_id = re.search(r"Build ID: (\w+)", headers)
        if not segment or not build_id:
            raise SystemExit(f"{program} has no code or no build id")
        offset, address, size = (int(field, 16) for field in segment.groups())
        self.path = f"/srv/bin/{program.name}"
        self.build_id = bytes.fromhex(build_id[1])
        self.bias = LOAD_ADDRESS if "type is DYN" in headers else 0
        self.file_offset = offset // PAGE * PAGE
        self.start = self.bias + address // PAGE * PAGE
        self.length = -(-(address % PAGE + size) // PAGE) * PAGE
        self.instructions = disassemble(program)
        self.indices = {instruction.address: index for index, instruction in enumerate(self.instructions)}
        self.functions = sorted({instruction.function for instruction in self.instructions})

    def sample(self, rng: random.Random) -> list[Branch]:
        """The last branches before an interrupt, the newest first."""
        index = rng.choice(self.functions)
        branches = [(ELSEWHERE, self.address_of(index))]
        callers: list[int] = []
        while len(branches) < DEPTH and index < len(self.instructions) - 1:
            flow = self.instructions[index].flow
            if flow == Flow.NEXT or (flow == Flow.CONDITIONAL and rng.random() < 0.5):
                index += 1
                continue
            source = self.address_of(index)
            if flow == Flow.RETURN and not callers:
                branches.append((source, ELSEWHERE))
                source = ELSEWHERE + 40
            index = self.destination(index, callers, rng)
            branches.append((source, self.address_of(index)))
        return branches[::-1][:DEPTH]

    def destination(self, index: int, callers: list[int], rng: random.Random) -> int:
        instruction = self.instructions[index]
        if instruction.flow == Flow.RETURN and callers:
            return callers.pop()
        if instruction.flow == Flow.CALL:
            callers.append(index + 1)
        if instruction.target in self.indices:
            return self.indices[instruction.target]
        if instruction.flow == Flow.JUMP and rng.random() < 0.5:
            # A jump through a table stays in its function.
            return rng.randint(instruction.function, index)
        return rng.choice(self.functions)

    def address_of(self, index: int) -> int:
        return self.bias + self.instructions[index].address

    def spoil(self, sample: list[Branch], rng: random.Random) -> list[Branch]:
        """Repeats, loses or garbles one record, as some processors do."""
        place = rng.randrange(len(sample))
        garbled = (self.start + rng.randrange(self.length), self.start + rng.randrange(self.length))
        replacement = rng.choice([[sample[place]] * 2, [], [garbled], [sample[place], garbled]])
        return sample[:place] + replacement + sample[place + 1 :] or sample

    def script(self, pid: int, samples: Iterable[list[Branch]]) -> str:
        """What `perf script --show-mmap-events -F ip,brstack` would print."""
        place = f"{self.start:#x}({self.length:#x}) @ {self.file_offset:#x}"
        lines = [f"PERF_RECORD_MMAP2 {pid}/{pid}: [{place} 00:00 0 0]: r-xp {self.path}"]
        for sample in samples:
            branches = "".join(f" {source:#x}/{target:#x}/P/-/-/0/ " for source, target in sample)
            lines.append(f" {sample[0][1]:16x}{branches}")
        return "\n".join(lines) + "\n"

    def perf_data(self, pid: int, samples: Iterable[list[Branch]]) -> bytes:
        """What `perf record -b` would write, with the table of build ids."""
        ip, tid, branch_stack = 1, 1 << 1, 1 << 11
        user_and_any_branch = 1 | 1 << 3
        event = struct.pack("<IIQQQ40xQ48x16x", 0, 128, 0, 100_003, ip | tid | branch_stack, user_and_any_branch)
        path = self.path.encode().ljust(64, b"\0")
        mapping = struct.pack("<IIQQQ24xII", pid, pid, self.start, self.length, self.file_offset, 5, 2)
        records = [record(10, mapping + path)]
        for sample in samples:
            branches = b"".join(struct.pack("<QQ8x", *branch) for branch in sample)
            records.append(record(9, struct.pack("<QIIQ", sample[0][1], pid, pid, len(sample)) + branches))
        data = b"".join(records)
        build_ids = record(0, struct.pack("<i24s", -1, self.build_id) + path)
        start = 104 + len(event)
        sections = [104, len(event), start, len(data)]
        header = struct.pack("<8s6Q16xQ24x", b"PERFILE2", 104, len(event), *sections, 1 << 2)
        return header + event + data + struct.pack("<QQ", start + len(data) + 16, len(build_ids)) + build_ids


def record(kind: int, body: bytes) -> bytes:
    user_mode = 2
    return struct.pack("<IHH", kind, user_mode, 8 + len(body)) + body
