"""Text sample profiles of one imaginary service on many hosts."""

import random
from collections.abc import Iterator

from .ingredients import count, function_names

DEEPEST_INLINING = 6


class Service:
    """Each function is a few templates, one for each subset of its lines that a host may have sampled."""

    def __init__(self, rng: random.Random, functions: int) -> None:
        self.names = function_names(rng, functions)
        self.counts = tuple(count(rng) for _ in range(1 << 16))
        self.templates = []
        for name in self.names:
            lines = [(b"%s:%%d:%%d\n" % name, True), *self.body(rng, 1)]
            subsets = (b"".join(line for line, needed in lines if needed or rng.random() < 0.75) for _ in range(3))
            self.templates.append(list(subsets))

    def body(self, rng: random.Random, depth: int) -> Iterator[tuple[bytes, bool]]:
        """Lines with `%d` for each count, and whether every host has the line."""
        indent, offset = b" " * depth, 0
        for _ in range(1 + int(rng.expovariate(0.2))):
            offset += rng.randint(1, 3)
            place = b"%d.%d" % (offset, rng.randint(1, 9)) if rng.random() < 0.15 else b"%d" % offset
            targets = rng.sample(self.names, rng.randint(1, 2)) if rng.random() < 0.25 else []
            yield b"%s%s: %%d%s\n" % (indent, place, b"".join(b" %s:%%d" % name for name in targets)), False
        while depth < DEEPEST_INLINING and rng.random() < 0.5:
            offset += 1
            yield b"%s%d: %s:%%d\n" % (indent, offset, rng.choice(self.names)), True
            yield from self.body(rng, depth + 1)

    def profile(self, rng: random.Random, share: float) -> bytes:
        """What one host saw: about `share` of the functions."""
        text = []
        for template in (rng.choice(choices) for choices in self.templates if rng.random() < share):
            needed = template.count(b"%d")
            start = rng.randrange(len(self.counts) - needed)
            text.append(template % self.counts[start : start + needed])
        return b"".join(text)
