"""MariaDB, under sysbench's oltp_read_write and the auditor."""

from collections.abc import Iterator
from contextlib import contextmanager

from scripts.auditor import running_audit
from scripts.mariadb import private_server
from scripts.processes import SLOWDOWN
from scripts.sysbench import running_load
from soak.servers.base import Log, Server, Species

TRANSACTIONS_A_SECOND = 50 // SLOWDOWN
ALARMS = r"\[(ERROR|Warning)\]|got signal|[Aa]ssertion"


@contextmanager
def start() -> Iterator[Server]:
    with (private_server() as mariadb,
          running_load(mariadb, "oltp_read_write", rate=TRANSACTIONS_A_SECOND) as load,
          running_audit(mariadb) as auditor):
        server = Server(mariadb.process, mariadb.folder, Log(mariadb.log, ALARMS),
                        other_checks=[auditor.check, load.check])
        server.log.skip()
        yield server
        load.wait_for_commits(TRANSACTIONS_A_SECOND)
        server.check_health()


SPECIES = Species("mariadb", start)
