/* The page through which the runner steers a hazard program. It is the program's standard
 * input, so it survives exec and needs no system call. target.py is the other side. */
#pragma once

#define PAGE_END_TIME 0 /* u64: CLOCK_MONOTONIC microseconds; the runner zeroes it to end a run */
#define PAGE_ROUNDS 8   /* u64: the program counts its progress here */
#define PAGE_BYTES 16
