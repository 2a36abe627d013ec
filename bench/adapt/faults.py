"""What goes wrong. Each fault lasts for its block, or is over by itself if it is brief."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from bench.adapt.services import QUIETLY, Service, configure_nginx
from scripts.processes import Word, background

DISK = "kernel: block and file system"
SCHEDULER = "kernel: scheduler and futex"

Injection = Callable[[Service], AbstractContextManager[None]]


@dataclass(frozen=True)
class Fault:
    service: str
    name: str
    inject: Injection
    culprits: str  # a pattern for the names that only this fault would give
    is_held_out: bool = False


def changing(do: list[Word], undo: list[Word]) -> Injection:
    @contextmanager
    def inject(service: Service) -> Iterator[None]:
        service.ask(*do)
        yield
        service.ask(*undo)
    return inject


def running(*request: Word) -> Injection:
    return lambda service: service.asking(*request)


def reloading(settings: str) -> Injection:
    @contextmanager
    def inject(service: Service) -> Iterator[None]:
        configure_nginx(service.folder, settings)
        service.ask("-s", "reload")
        yield
        configure_nginx(service.folder)
        service.ask("-s", "reload")
    return inject


@contextmanager
def hogging(_: Service) -> Iterator[None]:
    with background("stress-ng", "--cpu", 16, **QUIETLY):
        yield


@contextmanager
def syncing_each_row(service: Service) -> Iterator[None]:
    service.ask("SET GLOBAL innodb_flush_log_at_trx_commit = 1")
    with background(*service.client[:-1], "--delimiter=/", "-e", "SET @end = SYSDATE(6) + INTERVAL "
                    "5 SECOND / WHILE SYSDATE(6) < @end DO UPDATE sbtest3 SET k = k + 1 "
                    "WHERE id = 1; END WHILE", **QUIETLY):
        yield
    service.ask("SET GLOBAL innodb_flush_log_at_trx_commit = 2")


FAULTS = [
    Fault("mariadb", "dropped index",
          changing(["DROP INDEX k_1 ON sbtest1"], ["CREATE INDEX k_1 ON sbtest1 (k)"]),
          "rnd_next|rr_sequential|sub_select|general_fetch|row_search_mvcc|evaluate_join_record"),
    Fault("mariadb", "fsync storm", syncing_each_row, DISK),
    Fault("mariadb", "table lock, 1.5 s", running("LOCK TABLES sbtest2 WRITE; DO SLEEP(1.5)"),
          "MDL_wait|MDL_context::acquire_lock"),
    Fault("postgresql", "dropped index",
          changing(["ALTER TABLE pgbench_accounts DROP CONSTRAINT pgbench_accounts_pkey"],
                   ["ALTER TABLE pgbench_accounts ADD PRIMARY KEY (aid)"]),
          "SeqNext|ExecScan|heap_getnextslot|heapgettup"),
    Fault("postgresql", "lock contention",
          running("BEGIN; LOCK TABLE pgbench_accounts; SELECT pg_sleep(4)"),
          "ProcSleep|LockAcquire|WaitOnLock|LockRelationOid"),
    Fault("redis", "CPU starvation", hogging, SCHEDULER),
    Fault("redis", "huge key, sorted once", running("SORT", "huge", "ALPHA", "LIMIT", 0, 100_000),
          "sortCommand|sortCompare|compareStringObjects"),
    Fault("nginx", "compression on", reloading("gzip on; gzip_comp_level 6;"), "deflate|gzip"),
    Fault("redis", "fsync at every write",
          changing(["CONFIG", "SET", "appendfsync", "always"],
                   ["CONFIG", "SET", "appendfsync", "no"]), DISK),
    Fault("redis", "slow script, run once", running("EVAL", "for i = 1, 1e8 do end", 0),
          "lua|evalGenericCommand|evalCommand"),
    Fault("postgresql", "sort that spills, run once",
          running("SET work_mem = '64kB'; SELECT count(DISTINCT md5(aid::text) || n) "
                  "FROM pgbench_accounts, generate_series(1, 10) n"),
          "(?i)sort|merge|md5|ExecAgg|agg_|ExecInterpExpr"),
    Fault("mariadb", "password hashing in a loop, run once",
          running("SELECT BENCHMARK(2000000, SHA2('password', 512))"),
          "(?i)sha2|sha512|benchmark|EVP_"),

    # These were written after the detector's settings were fixed.
    Fault("mariadb", "join with no index, 2 s",
          running("SET max_statement_time = 2; "
                  "SELECT COUNT(*) FROM sbtest1 a JOIN sbtest2 b ON a.c LIKE CONCAT('%', b.pad)"),
          "JOIN_CACHE|sub_select_cache|Item_func_like|Item_func_concat|wildcmp", is_held_out=True),
    Fault("postgresql", "regular expression that backtracks, run once",
          running("SET statement_timeout = '1s'; SELECT count(*) FROM pgbench_accounts "
                  r"WHERE aid || filler ~ '(.+)(.+)\2\1\d'"),
          "regexec|RE_|textregex", is_held_out=True),
    Fault("redis", "blocking saves", running("-r", 20, "SAVE"), "rdbSave|saveCommand|lzf_compress",
          is_held_out=True),
    Fault("nginx", "password checked at each request",
          reloading("auth_basic site; auth_basic_user_file passwords;"), "crypt|auth_basic",
          is_held_out=True),
]
