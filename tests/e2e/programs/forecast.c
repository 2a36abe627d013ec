/* Reads a series, and prints its fitted ARIMA(1,1,1) model and its forecasts as JSON. */
#include "judge/arima.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_VALUES = 4096,
    STEPS = 8,
};

int main(void)
{
    static float values[MOST_VALUES];
    size_t count = 0;
    for (char line[64]; count < MOST_VALUES && fgets(line, sizeof line, stdin);)
        values[count++] = strtof(line, NULL);
    if (count < 2)
        return EXIT_FAILURE;

    struct arima model = arima_fit(values, count);
    struct arima_run run = arima_run(model, values, count);
    printf("{\"parameters\": [%.17g, %.17g, %.17g], \"log_likelihood\": %.17g, ", model.phi,
           model.theta, run.variance, run.log_likelihood);
    printf("\"variance\": %.17g, \"forecasts\": [", arima_variance_of_mean(model, &run, 1));
    for (size_t step = 1; step <= STEPS; step++)
        printf("%.17g%s", arima_forecast(model, &run, step), step < STEPS ? ", " : "]}\n");
}
