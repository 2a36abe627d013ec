"""A private ClickHouse on the loopback interface."""

import socket
import subprocess
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path

from harness import background, require, wait_until

CONFIGURATION = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{port}</http_port>
  <path>{folder}/</path>
  <mark_cache_size>10000000</mark_cache_size>
  <users_config>config.xml</users_config>
  <profiles><default><background_pool_size>2</background_pool_size></default></profiles>
  <quotas><default/></quotas>
  <users>
    <default><password/>{rights}</default>
    <ops><password>s3 cr@t</password>{rights}</ops>
  </users>
</yandex>"""
RIGHTS = "<networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>"


class ClickHouse(ExitStack):
    """Closing it kills the server, which can then be started again."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        # Bound and not listening, this keeps the port from others while the server is down.
        self.claim = socket.socket()
        self.claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.claim.bind(("127.0.0.1", 0))
        self._port, self._folder = self.claim.getsockname()[1], folder
        self.url = f"http://127.0.0.1:{self._port}"
        folder.mkdir()
        (folder / "config.xml").write_text(
            CONFIGURATION.format(port=self._port, folder=folder, rights=RIGHTS))

    def start(self) -> None:
        log = self._folder / "log"
        server = self.enter_context(background(
            "/usr/sbin/clickhouse-server", "--config-file=config.xml", cwd=self._folder,
            stdout=self.enter_context(log.open("w")), stderr=subprocess.STDOUT))

        def answers() -> bool:
            require(server.poll() is None, f"ClickHouse has ended:\n{log.read_text()}")
            try:
                return self.ask("SELECT 1") == "1\n"
            except ConnectionError:
                return False

        wait_until(answers, "ClickHouse answered")

    def ask(self, statement: str) -> str:
        connection = HTTPConnection("127.0.0.1", self._port)
        try:
            connection.request("POST", "/", statement.encode())
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        require(response.status == 200, text)
        return text
