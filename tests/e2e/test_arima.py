"""The fit and the forecasts of ARIMA(1,1,1), against statsmodels."""

import json
import math
import warnings
from collections.abc import Iterator
from importlib import import_module
from random import Random
from typing import Any

from harness import TestCase, output_of, program

# These have no annotations.
numpy: Any = import_module("numpy")
datasets: Any = import_module("statsmodels.datasets")
arima: Any = import_module("statsmodels.tsa.arima.model")

# From the public data that statsmodels comes with, and credits.
REAL = [("nile", "volume"), ("sunspots", "SUNACTIVITY"), ("macrodata", "unemp"),
        ("macrodata", "infl"), ("macrodata", "realinv"), ("macrodata", "tbilrate"),
        ("elnino", "JAN"), ("co2", "co2")]
MODELS = [(0.5, 0.3), (-0.6, -0.2), (0.8, -0.4), (0.2, -0.9), (-0.3, 0.7), (0, -1)]


def simulated(phi: float, theta: float) -> Iterator[float]:
    random = Random(1)
    value = change = noise = 0.0
    for _ in range(128):
        earlier, noise = noise, random.gauss(0, 1)
        change = phi * change + noise + theta * earlier
        value += change
        yield value


class Arima(TestCase):
    def compare(self, values: Any) -> None:
        """statsmodels starts from a large variance and not an infinite one, so the series is
        brought to a scale at which that makes no difference."""
        values = numpy.array(values, dtype=float)
        values = ((values - values[0]) / numpy.diff(values).std()).astype("float32").astype(float)
        ours = json.loads(output_of(program("forecast"), input="\n".join(map(repr, values))))
        model = arima.ARIMA(values, order=(1, 1, 1))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            fitted, same = model.fit(), model.filter(ours["parameters"])

        self.assertAlmostEqual(ours["log_likelihood"], same.llf, delta=1e-3)
        self.assertAlmostEqual(ours["variance"], same.get_forecast(1).var_pred_mean[0], delta=1e-4)
        numpy.testing.assert_allclose(ours["forecasts"], same.forecast(8), atol=1e-4)

        self.assertAlmostEqual(ours["log_likelihood"], fitted.llf, delta=0.01)
        numpy.testing.assert_allclose(ours["parameters"], fitted.params, atol=0.01)
        numpy.testing.assert_allclose(ours["forecasts"], fitted.forecast(8),
                                      atol=0.01 * math.sqrt(ours["variance"]))

    def test_real_series(self) -> None:
        for name, column in REAL:
            with self.subTest(name=name, column=column):
                self.compare(getattr(datasets, name).load_pandas().data[column].dropna())

    def test_simulated_series(self) -> None:
        for phi, theta in MODELS:
            with self.subTest(phi=phi, theta=theta):
                self.compare(list(simulated(phi, theta)))
