/* Keeping a cache within its size. */
#include "control/internal.h"
