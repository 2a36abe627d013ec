/* The runtime's machine code, to be copied into a target. It starts with runtime_serve. */
#pragma once

#include "base/core.h"

struct bytes runtime_image(void);
