/* A tiny program whose every count is known, in ELF addresses:
 *
 *   /opt/shop                                          /lib/libc.so.6, stripped
 *   1000  (head of the PLT)  1006 jmp *                500  (the dynamic linker)  50e jmp *
 *   1010  puts@plt           1010 jmp *                600  (puts)                60f ret
 *   1016                     101b jmp 1000
 *   1100  main               110b call 1200
 *   1110                     111e jcc 1130
 *   1120                     112b call 1010
 *   1130                     113e jcc 1100
 *   1140                     114f ret
 *   1200  shop::sell(int)    120f ret
 */
#pragma once

#include "support.h"

#define SHOP_BIAS 0x550000000000
#define SHOP(address) (SHOP_BIAS + (address))
#define LIBC(address) (0x7f0000000000 + (address))

/* Starts a trace that describes the code, or describes it in one that has been started. */
struct trace_writer *shop_start(const struct scratch *scratch, struct bytes build_id);

struct trace_writer *shop_describe(struct trace_writer *writer, struct bytes build_id);

/* A segment of thread 1. In `steps`, t and n are outcomes, and s1110 and l600 are targets. */
void shop_segment(struct trace_writer *writer, enum trace_edge start_edge, addr_t start,
                  const char *steps, addr_t end, enum trace_edge end_edge);

/* A whole trace with every kind of record. main loops three times and calls puts twice. */
void shop_record(const struct scratch *scratch, struct bytes build_id);

/* The same run as a trace of edges, under a budget, by a process that shares the first's code. */
void shop_record_edges(const struct scratch *scratch);

/* Another run, with callers and times. It starts in sell, calls that again for 300 ns, and then
 * puts for 400. The dynamic linker has called main. */
void shop_record_stamped(const struct scratch *scratch);

/* What `perch merge` makes of two of those. */
void shop_record_sum(const struct scratch *scratch);

#define SHOP_BUILD_ID ((struct bytes){(const uint8_t *)"\xab\xcd\xef\x01", 4})
