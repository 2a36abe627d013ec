"""Agents send to ClickHouse, and nothing is lost or counted twice."""

import json
import os
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from agents import Agent, running_agent
from clickhouse import ClickHouse
from harness import (TestCase, Word, edges_in, output_of, perch, perch_path, program, run,
                     sound_info, wait_until)
from spinner import spinning

HOSTS = ("one", "two", "o'); DROP TABLE perch_edges; --\t\\")
HOSTILE = "sum';\\--\t<b>"

os.environ["no_proxy"] = "127.0.0.1"


def sum_of(traces: list[Path], scaled: bool = False) -> Counter[tuple[str, ...]]:
    return sum((edges_in(trace, scaled=scaled) for trace in traces
                if sound_info(trace)["branches"]), Counter())


class Fleet(TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.server = self.enterContext(ClickHouse(self.folder / "clickhouse"))
        self.addCleanup(self.server.claim.close)
        self.fleet = ("--clickhouse", self.server.url)
        self.server.start()

    def start_host(self, stack: ExitStack, number: int, *options: Word) -> Agent:
        """Each has the same build at another path."""
        executable = self.folder / f"spin{number}"
        output_of("objcopy", f"--redefine-sym=digit_sum={HOSTILE}", program("spin"), executable)
        stack.enter_context(spinning(executable))
        return stack.enter_context(running_agent(
            self.folder / f"host{number}", "--exe", f"shop={executable}", "--host", HOSTS[number],
            *self.fleet, *options))

    def deliver(self, agent: Agent, host: str) -> None:
        """Has an agent with nothing to record send what is in a spool."""
        with running_agent(agent.folder, "--exe", self.folder / "nothing", "--host", host,
                           *self.fleet) as sender:
            wait_until(lambda: not sender.spooled(), "the spool was sent")
            sender.stop()

    def test_three_agents_through_an_outage(self) -> None:
        with ExitStack() as stack:
            agents = [self.start_host(stack, 0), self.start_host(stack, 1),
                      self.start_host(stack, 2, "--edges")]
            wait_until(lambda: all("sent" in agent.log() for agent in agents), "all had sent")
            self.server.close()
            wait_until(lambda: all(len(agent.spooled()) > 1 for agent in agents), "all had spooled")
            self.server.start()
            wait_until(lambda: not any(agent.spooled() for agent in agents), "the spools were sent")
            for agent in agents:
                agent.stop()
        traces = [trace for agent in agents for trace in agent.traces()]
        self.assertEqual([path for agent in agents for path in agent.spooled()], [])
        self.assertEqual(edges_in(*self.fleet), sum_of(traces))
        self.assertEqual(edges_in(*self.fleet, scaled=True), sum_of(traces, scaled=True))
        self.assertEqual(edges_in(*self.fleet, "--host", HOSTS[2], "--service", "shop"),
                         sum_of(agents[2].traces()))
        ranking = json.loads(perch("report", *self.fleet, "--from", "-1h", "--json"))
        self.assertEqual(ranking["total_branches"],
                         sum(sound_info(each)["branches"] for each in traces))
        self.assertEqual(ranking["functions"][0]["name"], HOSTILE.replace("\t", "\\x09"))

    def test_batches_sent_again_or_in_part(self) -> None:
        with ExitStack() as stack:
            agent = self.start_host(stack, 0)
            agent.wait_for_more_traces(2)
            agent.stop()
        first, *rest = (trace for trace in agent.traces() if sound_info(trace)["branches"])

        # As if the server had died before the last row of the first batch.
        self.server.ask("RENAME TABLE perch_batches TO whole")
        self.server.ask("CREATE TABLE perch_batches AS whole")
        self.server.ask("INSERT INTO perch_batches SELECT * FROM whole ORDER BY time LIMIT 1, 100")
        self.assertEqual(edges_in(*self.fleet), sum_of(rest))

        # As if no answer had reached the agent.
        for trace in agent.traces():
            os.link(trace, agent.folder / "spool" / trace.name)
        self.deliver(agent, HOSTS[0])
        self.assertEqual(edges_in(*self.fleet), sum_of([first, *rest]))

    def test_errors(self) -> None:
        def report_as(user: str, password: str, about: str) -> None:
            result = run(perch_path(), "report", *self.fleet, env=os.environ | {
                "CLICKHOUSE_USER": user, "CLICKHOUSE_PASSWORD": password})
            self.assert_error(result, about)
            self.assertNotIn(password, result.stderr)

        report_as("ops", "s3 cr@t", "no agent has sent")
        report_as("ops", "guess", "CLICKHOUSE_PASSWORD")
        self.server.close()
        report_as("ops", "s3 cr@t", "no answer")
