/* Following the flow of control. */
#include "control/internal.h"
