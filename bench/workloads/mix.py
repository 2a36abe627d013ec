"""A mix of what Python programs do. The argument is the number of rounds."""

import ast
import difflib
import heapq
import json
import random
import re
import sys
from collections import Counter
from dataclasses import asdict, dataclass
from fractions import Fraction

dice = random.Random(1)
WORDS = ["".join(dice.choices("etaoinshrdlu", k=dice.randint(2, 9))) for _ in range(2000)]


@dataclass(order=True)
class Order:
    customer: str
    cents: int
    items: list[str]


def serialise() -> int:
    orders = [Order(dice.choice(WORDS), dice.randrange(10**5), dice.sample(WORDS, 3))
              for _ in range(500)]
    text = json.dumps([asdict(order) for order in sorted(orders)], indent=1)
    return sum(Order(**fields).cents for fields in json.loads(text))


def parse_log() -> list[tuple[str, int]]:
    log = "\n".join(f"GET /{dice.choice(WORDS)}/{number} {dice.choice((200, 200, 404, 500))}"
                    for number in range(4000))
    failures = re.finditer(r"^GET /(\w+)/\d+ [45]\d\d$", log, re.MULTILINE)
    return Counter(match[1].title() for match in failures).most_common(1)


def shortest_path(size: int = 60) -> int:
    costs = {(x, y): dice.randint(1, 9) for x in range(size) for y in range(size)}
    best: dict[tuple[int, int], int] = {}
    frontier = [(0, (0, 0))]
    while frontier:
        cost, (x, y) = heapq.heappop(frontier)
        if (x, y) not in best:
            best[x, y] = cost
            for step in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
                if step in costs:
                    heapq.heappush(frontier, (cost + costs[step], step))
    return best[size - 1, size - 1]


def compare_texts() -> int:
    old = dice.choices(WORDS[:100], k=800)
    new = [word if dice.random() < 0.9 else dice.choice(WORDS) for word in old]
    return sum(1 for _ in difflib.unified_diff(old, new))


def expression(depth: int) -> str:
    if depth == 0:
        return dice.choice(WORDS) + "_"
    return f"({expression(depth - 1)} {dice.choice('+-*/')} {expression(depth - 1)})"


def rewrite_code() -> int:
    return len(ast.unparse(ast.parse(expression(9))))


def add_fractions() -> int:
    return int(sum(Fraction(dice.randrange(100), dice.randint(1, 200)) for _ in range(1500)))


for _ in range(int(sys.argv[1])):
    print(serialise(), parse_log(), shortest_path(), compare_texts(), rewrite_code(),
          add_fractions())
