#pragma once

#include "image/frames.h"
#include "runtime/way_out.h"

/* At an ELF address; for a return address, give the byte before it. The table may be NULL. */
struct way_out way_out_at(struct image_frames *frames, addr_t address);
