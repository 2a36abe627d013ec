"""A MariaDB client that knows the right answers, since sysbench does not look at them.

It keeps a table of accounts in the server and a copy here, changes both alike, and compares
what sorting, grouping, joining and hashing make of them.
"""

import hashlib
import random
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from scripts import sysbench
from scripts.mariadb import Server, Session
from scripts.processes import SLOWDOWN, Failure, require, wait_until

ACCOUNTS = 500
BRANCHES = 7
REST_SECONDS = 0.02 * SLOWDOWN


class Auditor:
    def __init__(self, session: Session) -> None:
        self.answers = 0
        self._session = session
        self._random = random.Random(1)
        self._balances = [self._random.randrange(10**6) for _ in range(ACCOUNTS)]
        self._busy = threading.Lock()
        self._ending = threading.Event()
        self._failure: Failure | None = None

        # No statement here says COMMIT, which is what counts as sysbench's throughput.
        rows = ", ".join(map(str, enumerate(self._balances)))
        session.query("CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT, KEY (balance));"
                      f"INSERT INTO accounts VALUES {rows}")

    def _expect(self, sql: str, rows: Iterable[tuple[object, ...]]) -> None:
        expected = [tuple(map(str, row)) for row in rows]
        answer = self._session.query(sql)
        require(answer == expected, f"wrong answer to {sql}:\n{answer}\ninstead of\n{expected}")
        self.answers += 1

    def _transfer(self) -> None:
        payer, payee = self._random.sample(range(ACCOUNTS), 2)
        amount = self._random.randrange(1, 10**5)
        self._balances[payer] -= amount
        self._balances[payee] += amount
        self._expect(f"UPDATE accounts SET balance = balance + IF(id = {payee}, 1, -1) * {amount} "
                     f"WHERE id IN ({payer}, {payee}); SELECT ROW_COUNT()", [(2,)])

    def _check_accounts(self) -> None:
        balances = self._balances
        ranked = sorted(range(ACCOUNTS), key=lambda account: (balances[account], account))
        listing = ",".join(map(str, ranked)).encode()
        self._expect("SELECT SHA2(GROUP_CONCAT(id ORDER BY balance, id), 256) FROM accounts",
                     [(hashlib.sha256(listing).hexdigest(),)])

        branches = [balances[branch::BRANCHES] for branch in range(BRANCHES)]
        self._expect(f"SELECT SUM(balance), SUM(CRC32(balance)) FROM accounts "
                     f"GROUP BY id % {BRANCHES} ORDER BY id % {BRANCHES}",
                     [(sum(branch), sum(zlib.crc32(b"%d" % balance) for balance in branch))
                      for branch in branches])

        floor = self._random.choice(balances)
        self._expect("SELECT COUNT(*) FROM accounts a JOIN accounts b ON b.id = a.id + 1 "
                     f"WHERE a.balance >= {floor} AND b.balance < a.balance",
                     [(sum(a >= floor and b < a for a, b in zip(balances, balances[1:])),)])

    def _check_load_table(self) -> None:
        """sysbench puts back each row that it deletes, in the same transaction."""
        first = self._random.randrange(1, sysbench.TABLE_ROWS - 100)
        ids = range(first, first + 100)
        self._expect(f"SELECT COUNT(*), SUM(id) FROM {self._random.choice(sysbench.TABLES)} "
                     f"WHERE id BETWEEN {ids[0]} AND {ids[-1]}", [(len(ids), sum(ids))])

    def _run(self) -> None:
        try:
            while not self._ending.wait(REST_SECONDS):
                with self._busy:
                    self._transfer()
                    self._check_accounts()
                    self._check_load_table()
        except Failure as failure:
            self._failure = failure

    def check(self) -> None:
        """Fails unless all answers so far were right, and more of them keep coming."""
        goal = self.answers + 5
        wait_until(lambda: self._failure or self.answers >= goal, "MariaDB answers")
        require(not self._failure, str(self._failure))

    @contextmanager
    def paused(self) -> Iterator[None]:
        wait_until(lambda: self._busy.acquire(blocking=False), "MariaDB answers")
        try:
            yield
        finally:
            self._busy.release()

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, daemon=True)
        thread.start()
        try:
            self.check()
            yield
            self.check()
        finally:
            self._ending.set()
        thread.join()
        self._check_indexes()

    def _check_indexes(self) -> None:
        for table in ["accounts", *sysbench.TABLES]:
            verdicts = [row[2:] for row in self._session.query(f"CHECK TABLE {table}")]
            require(verdicts == [("status", "OK")], f"{table} is damaged: {verdicts}")


@contextmanager
def running_audit(server: Server) -> Iterator[Auditor]:
    """Checks answers throughout the block, and the tables after it. Needs sysbench's tables."""
    with server.session() as session:
        auditor = Auditor(session)
        with auditor.running():
            yield auditor
