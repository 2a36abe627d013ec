/* One cache for processes that run the same modules. */
#include "control/internal.h"
