"""The view that an AArch64 instruction should have, from no more than LLVM's text for it."""

import re
from functools import cache

from tests.decoder.views import PC, registers

SP, LINK = 31, 30
GENERAL = re.compile(r"\b(?:[xw](\d+|zr)|w?(sp))\b")
VECTOR = re.compile(r"\b(?:[bhsdqvzp]|pn)\d+\b|\b(?:FP[CSM]R|SVCR|S3_3_C4_C4_\d)\b")
SCALABLE = re.compile(r"(?:[su]q)?(?:cnt|inc|dec)[bhwd]|(?:add|rd)s?[vp]l|setffr|cterm..")
ADDRESS = re.compile(r"(?:, |^)\[(\w[^]]*)\](!|, .*)?$")
ATOMIC = re.compile(r"(?:swp|(?:ld|st)(?:add|clr|eor|set|[su]max|[su]min))a?l?[bh]?")
WRITES_NOTHING = re.compile(r"cm[pn]p?|tst|ccm[pn]|[ct]bn?z|br\w*|blr\w*|ret\w*|msr|sys|dc|ic|at|"
                            r"tlbi|cfp|dvp|cosp|cpp|wf[ei]t|rmif|setf\d+|cterm..|r?prf\w+|trcit|"
                            r"gcspushm|gcsss1")
KEEPS_SOME = re.compile(r"movk|bf(?:i|c|xil|m)|(?:pac|aut)[id]z?[ab]|xpac[id]|ldg|"
                        r"(?:[su]q)?(?:inc|dec)[bhwdp]")
WIDTHS = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}
IMPLIED: list[tuple[str, set[int], set[int]]] = [
    (r"bl|blr\w*", set(), {LINK}), (r"reta[ab]", {LINK, SP}, set()),
    (r"(pac|aut)i[ab]sp", {LINK, SP}, {LINK}), (r"(pac|aut)i[ab]z|xpaclri", {LINK}, {LINK}),
    (r"\w+1716", {16, 17}, {17}), ("svc", {0, 1, 2, 3, 4, 5, 8}, {0}), ("chkfeat", {16}, {16})]


def numbers_in(text: str) -> list[int]:
    """The zero register is -1."""
    return [SP if sp else -1 if n == "zr" else int(n) for n, sp in GENERAL.findall(text)]


def size_of(mnemonic: str, data: str) -> int:
    if data.startswith("{"):
        elements = re.findall(r"\.(\d*)([bhsd])", data)
        return sum(int(1 if mnemonic.endswith("r") else count or 1) * WIDTHS[kind]
                   for count, kind in elements)
    if mnemonic in ("stzg", "stz2g", "stgp"):
        return 32 if "2" in mnemonic else 16
    last = [name for name in data.split(", ") if name[0] != "#"][-1]
    each = WIDTHS[mnemonic[-1] if mnemonic[-1] in "bhw" else last[0]]
    return each * (2 if re.fullmatch(r"casp\w*|(ld|st)[anlx]*p(sw)?", mnemonic) else 1)


def sum_of(address: str) -> str:
    if re.search(r"\bz\d|mul vl", address):
        return "unknown"
    base, *rest = address.split(", ")
    start = f"r{numbers_in(base)[0]}"
    if not rest or rest[0][0] == "#":
        return f"{start}{int(rest[0][1:], 0) if rest else 0:+}"
    extension, _, shift = "".join(rest[1:]).partition(" #")
    form = {"uxtw": "u", "sxtw": "s"}.get(extension, "r")
    index = numbers_in(rest[0])[0]
    return start + (f"+{form}{index}*{1 << int(shift or 0)}" if index >= 0 else "") + "+0"


def access_of(mnemonic: str, data: str, address: str) -> str:
    if "prf" in mnemonic or mnemonic in ("stg", "st2g", "ldg", "ldgm", "stgm"):
        return ""
    is_atomic = ATOMIC.fullmatch(mnemonic) or mnemonic.startswith("cas")
    kind = "modify" if is_atomic else "load" if mnemonic.startswith("ld") else "store"
    if re.search(r"\b(?:z|pn?)\d", data) or mnemonic in ("ldraa", "ldrab", "stzgm"):
        return f"{kind} somewhere"
    return f"{kind} {size_of(mnemonic, data)} at {address}"


def data_flow(mnemonic: str, data: list[int]) -> tuple[list[int], list[int]]:
    """What an access reads and writes of the registers in front of its address."""
    if mnemonic.startswith("cas"):
        return data, data[:len(data) // 2]
    if ATOMIC.fullmatch(mnemonic):
        return data[:1], data[1:]
    if re.fullmatch(r"stl?x[rp][bh]?", mnemonic):
        return data[1:], data[:1]
    if mnemonic.startswith("ld"):
        return data if mnemonic == "ldg" else [], data
    return data, []


def plain_flow(mnemonic: str, operands: str) -> tuple[list[int], list[int]]:
    named = numbers_in(operands)
    if mnemonic == "ret" and not named:
        return [LINK], []
    if WRITES_NOTHING.fullmatch(mnemonic) or not GENERAL.match(operands):
        return named, []
    return named if KEEPS_SOME.fullmatch(mnemonic) else named[1:], named[:1]


def flow_and_access(mnemonic: str, operands: str) -> tuple[list[int], list[int], str]:
    if mnemonic != "adr" and (found := ADDRESS.search(operands)):
        data, used = operands[:found.start()], numbers_in(found[0])
        reads, writes = data_flow(mnemonic, numbers_in(data))
        return (reads + used, writes + used[:1] if found[2] else writes,
                access_of(mnemonic, data, sum_of(found[1])))
    access = ""
    if mnemonic in ("ldr", "ldrsw"):
        data, _, distance = operands.partition(", #")
        access = access_of(mnemonic, data, f"{PC + int(distance):+}")
    elif mnemonic == "dc" and re.match("g?zva", operands):
        base = numbers_in(operands)[0]
        access = f"store 64 at {f'r{base}' if base >= 0 else ''}+0"
    return *plain_flow(mnemonic, operands), access


@cache
def implied_by(mnemonic: str) -> tuple[set[int], set[int]]:
    return next(((reads, writes) for pattern, reads, writes in IMPLIED
                 if re.fullmatch(pattern, mnemonic)), (set(), set()))


def view_of(mnemonic: str, operands: str) -> str:
    operands = operands.partition("//")[0].strip()
    listed_reads, listed_writes, access = flow_and_access(mnemonic, operands)
    more_reads, more_writes = implied_by(mnemonic)
    reads, writes = {*listed_reads, *more_reads} - {-1}, {*listed_writes, *more_writes} - {-1}
    target = ""
    if re.fullmatch(r"(br|blr|ret)(a[ab]z?)?", mnemonic):
        target = f"to {(numbers_in(operands) or [LINK])[0] % 32}"
    uses_vectors = VECTOR.search(operands) or SCALABLE.fullmatch(mnemonic)
    return "; ".join(filter(None, (
        registers("reads", reads), registers("writes", writes), access, target,
        "vectors" if uses_vectors else "",
        "thread" if re.search(r"TPIDR(RO|2)?_EL0", operands) else "")))
