/* A queue of chunks, and the thread that compresses them and writes them in order.
 * Between spool_open and spool_close, any thread may make any call. */
#pragma once

#include "base/error.h"
#include "trace/format.h"

struct spool;

/* Takes over the descriptor, and writes the file's header and a first chunk before it returns. */
MUST_USE struct error *spool_open(int fd, const char *path, struct bytes first_records,
                                  struct spool **out);

/* Writes all that is queued, frees the spool, and returns its first error. */
MUST_USE struct error *spool_close(struct spool *spool);

/* Takes over the body, and leaves it empty. Never waits for the file. */
void spool_add(struct spool *spool, enum chunk_type type, struct chunk_body *body);

/* Hands back the memory of a tail that has been written, if `spare` has none. */
void spool_recycle(struct spool *spool, struct wire_out *spare);

/* Turns false well before spool_wait starts to wait. */
bool spool_has_room(struct spool *spool);

/* Waits while the queue is longer than memory should allow. */
void spool_wait(struct spool *spool);

bool spool_failed(struct spool *spool);
uint64_t spool_file_size(struct spool *spool);
