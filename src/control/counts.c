/* Collecting the counts of --edges. */
#include "control/internal.h"
