"""report --html, in Chromium."""

import json
from typing import Any

import recorder
from harness import FAST_WINDOWS, FULL, TestCase, output_of, perch, program
from scripts.chromium import chromium
from spinner import spinning

HOSTILE = "</script><script>window.hacked=1</script><img/src/onerror=window.hacked=2><!--"


class Page(TestCase):
    browser: Any

    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = cls.enterClassContext(chromium())

    def tearDown(self) -> None:
        self.assertEqual(self.browser.get_log("browser"), [])
        self.assertEqual(self.browser.execute_script(
            "return [window.hacked, performance.getEntriesByType('resource')]"), [None, []])

    def open_page(self) -> None:
        page = self.folder / "page.html"
        perch("report", self.trace, "--html", "-o", page)
        self.browser.get(page.as_uri())

    def texts(self, selector: str) -> list[str]:
        return list(self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)",
            selector))

    def click(self, selector: str, text: str) -> None:
        self.browser.find_elements("css selector",
                                   selector)[self.texts(selector).index(text)].click()

    def test_flame_graph_zooms_and_searches(self) -> None:
        self.record(program("biased"))
        self.open_page()
        whole = self.browser.find_element("id", "flame").size["width"]
        self.click("#flame div", "shop::sell")
        self.assertNotIn("shop::refund", self.texts("#flame div"))
        self.assertEqual(self.browser.find_elements("css selector", "#flame div")[-1].size["width"],
                         whole)
        self.click("#flame div", "all")
        self.browser.find_element("id", "search").send_keys("REFUND")
        self.assertEqual(len(self.texts("#flame .found")), 1)

    def test_tables_sort_and_lead_to_graphs(self) -> None:
        self.record(program("biased"))
        self.open_page()
        self.assertEqual(self.texts("#table td")[2:4], ["1", "shop::serve(unsigned int)"])
        self.assertLessEqual({"900K", "100K"}, set(self.texts("#graph .edge text")))
        self.click("#table th button", "Calls")
        self.assertEqual(self.texts("#table td")[2:4], ["900,000", "shop::sell(unsigned int)"])
        self.click("#table a", "shop::sell(unsigned int)")
        self.assertEqual(self.texts("#graph .heading")[1::2], ["× 900,000"])
        self.click("#tabs button", "Branches")
        self.assertIn(self.texts("#table td")[:2], [["1,000,000", f"{n}0.00%"] for n in (1, 9)])

    def test_windows_and_trust(self) -> None:
        with (spinning() as target, recorder.attached(target.pid, self.trace,
                                                      (*FAST_WINDOWS, "--timestamps")) as running):
            running.pass_windows(8)
            windows = running.interrupted()["windows"]
        self.open_page()
        self.assertEqual(len(self.texts("#timeline rect")), windows)
        overlap = json.loads(perch("info", self.trace, "--json"))["estimated_overlap"]
        self.assertAlmostEqual(float(self.texts("#facts b")[2].rstrip("%")), 100 * overlap,
                               delta=0.1)
        self.assertIn("Latency", self.texts("#tabs button"))

        self.trace.write_bytes(self.trace.read_bytes()[:-1])
        self.open_page()
        self.assertIn("cut off", self.texts("#caveats li")[0])

    def test_edges_and_sums(self) -> None:
        self.record(program("biased"), options=(*FULL, "--edges"))
        self.open_page()
        self.assertIn("shop::sell", self.texts("#flame div"))
        perch("merge", self.trace, self.trace, "-o", self.folder / "sum")
        self.trace = self.folder / "sum"
        self.open_page()
        self.assertIn("1,800,000", self.texts("#table td"))

    def test_names_stay_text(self) -> None:
        hostile = self.folder / "<b>file"
        (self.folder / "names").write_text(f"brick {HOSTILE}\n")
        output_of("objcopy", "--redefine-syms", self.folder / "names", program("tower"), hostile)
        self.trace = self.folder / "<i>trace"
        self.record(hostile, 1000, HOSTILE)
        self.open_page()
        for selector in ("#flame div", "#table a", "#graph-choice option"):
            self.assertIn(HOSTILE, self.texts(selector))
        self.assertIn(HOSTILE, self.texts("#subtitle")[0])
        self.assertEqual((self.texts("h1"), self.texts("img, i")), (["<i>trace"], []))
