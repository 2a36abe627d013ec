/* A module's unwind table, .eh_frame, which says how to get from a frame to its caller's.
 * Registers go by their numbers in DWARF. The table and the stack are both untrusted. */
#pragma once

#include "image/layout.h"

enum {
    FRAME_REGISTERS = 32
};

struct frame_state {
    uint64_t regs[FRAME_REGISTERS];
    uint32_t known;      /* a bit for each of those */
    addr_t pc;           /* a run-time address */
    bool is_interrupted; /* the PC is that of an instruction to come, and no return address */
};

struct image_frames;

/* NULL if the file has no table, or another build id. The descriptor is not used again. */
struct image_frames *image_frames_read(int fd, struct bytes build_id);

/* Accepts NULL. */
void image_frames_free(struct image_frames *frames);

enum frame_step {
    FRAME_STEPPED,
    FRAME_OUTERMOST,
    FRAME_UNDESCRIBED,
    FRAME_UNREADABLE,
};

struct frame_request {
    const struct image_memory *stack;
    uint64_t bias;
    unsigned sp; /* the number of that register */
};

/* Only FRAME_STEPPED changes the state. */
enum frame_step image_frames_step(struct image_frames *frames, struct frame_request request,
                                  struct frame_state *state);
