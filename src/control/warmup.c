/* Translating hot code before the first window. */
#include "control/internal.h"
