"""Generated inputs: the same on every run, and varied enough to keep the branches honest."""

import random
import struct
from itertools import accumulate

LETTERS = "eeeetttaaaooiinnsshhrrdlcumwfgypbvk"


def corpus(size: int) -> bytes:
    """Stretches of prose, log lines and binary records, as in an archive."""
    dice = random.Random(1)
    words = ["".join(dice.choices(LETTERS, k=dice.randint(2, 10))) for _ in range(30_000)]
    zipf = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def phrase(length: int, separator: str) -> str:
        return separator.join(dice.choices(words, cum_weights=zipf, k=length))

    def prose(_: int) -> bytes:
        return f"{phrase(dice.randint(5, 30), ' ').capitalize()}.\n".encode()

    def log(time: int) -> bytes:
        status = dice.choice((200, 200, 200, 304, 404))
        return f"{time} GET /{phrase(3, '/')} {status} {dice.randrange(1 << 14)}\n".encode()

    def record(key: int) -> bytes:
        return struct.pack("<QHf16s", key, dice.randrange(40), dice.gauss(20, 3),
                           phrase(1, "").encode())

    data = bytearray()
    while len(data) < size:
        kind = dice.choice((prose, prose, log, record))
        for _ in range(500):
            data += kind(len(data))
    return bytes(data[:size])


class CProgram:
    """Functions with loops, switches, memory accesses and calls, for a compiler to optimise."""

    PRELUDE = """
        struct node { struct node *next; unsigned key; double weight; unsigned char tag[16]; };
        extern unsigned table[256];
        extern unsigned report(const char *format, ...);
    """

    def __init__(self) -> None:
        self._dice = random.Random(1)
        self._callees = ["report(\"%u %u\", {}, {})"]

    def _variable(self) -> str:
        return self._dice.choice(("a", "b", "c", "d", "a", "b", "n->key"))

    def _expression(self, depth: int = 2) -> str:
        dice = self._dice
        if depth == 0:
            return self._variable() if dice.random() < 0.75 else f"{dice.randrange(1, 300)}u"
        form = dice.choice((
            "({} + {})", "({} - {})", "({} * {})", "({} ^ {})", "({} & {})", "({} >> ({} & 15))",
            "({} / 7 + {} % 10)", "(table[{} & 255] + {})", "(n->tag[{} & 15] | {})",
            "({0} < {1} ? {0} : {1})", "(unsigned)(n->weight * {} + {})"))
        return form.format(self._expression(depth - 1), self._expression(dice.randrange(depth)))

    def _block(self, depth: int) -> str:
        statements = (self._statement(depth) for _ in range(self._dice.randint(1, 3)))
        return "{\n" + "\n".join(statements) + "\n}"

    def _statement(self, depth: int) -> str:
        value, target = self._expression(), self._variable()
        match self._dice.randrange(10 if depth > 0 else 4):
            case 0 | 1:
                return f"{target} += {value};"
            case 2:
                return f"table[{target} & 255] = {value};"
            case 3:
                return f"{target} ^= {self._dice.choice(self._callees).format(value, target)};"
            case 4 | 5:
                return f"if ({value} > {target}) {self._block(depth - 1)} else {self._block(0)}"
            case 6:
                return f"for (unsigned i = 0; i < b; i++) {{ c += i; {self._block(depth - 1)} }}"
            case 7:
                return f"for (; n->next; n = n->next) {self._block(depth - 1)}"
            case 8:
                return f"if ({value} == {target}) return {self._expression()};"
            case _:
                cases = (f"case {label}: {self._statement(depth - 1)} break;" for label in range(5))
                return f"switch ({value} % 6) {{ {' '.join(cases)} }}"

    def _function(self, name: str) -> str:
        is_helper = self._dice.random() < 0.3
        body = self._block(0) if is_helper else self._block(2) + self._block(1)
        self._callees.append(f"{name}(n, {{}}, {{}})")
        return (f"{'static inline ' * is_helper}unsigned {name}(struct node *n, unsigned a, "
                f"unsigned b) {{ unsigned c = a + 1, d = b * 3; {body} return a + b + c + d; }}\n")

    def source(self, functions: int) -> str:
        return self.PRELUDE + "".join(self._function(f"f{number}") for number in range(functions))
