/* What was hot in a build of a module, kept on disk for the next attachment. It only says where
 * to translate ahead, so a list that is wrong costs time and no more. */
#pragma once

#include "base/vec.h"

/* As it is stored. */
struct hot_entry {
    uint64_t address; /* the ELF address */
    uint16_t bytes;   /* a hash of the first instruction there */
    uint16_t uses;    /* how many more attachments will use it, unless it misses again */
    uint8_t arrival;
    uint8_t is_indirect;
    uint8_t foresight;
    uint8_t unused;
};

typedef VEC(struct hot_entry) hot_list;

enum {
    MAX_HOT_ENTRIES = 1 << 18,
    MAX_HOT_LISTS = 512 /* beyond that, the oldest goes */
};

/* The user's folder of lists; -1 if there is none, or if another user could write to it. */
int hot_folder_open(bool create);

/* The list stays empty if the file is missing, damaged, old, or not the user's alone. */
void hot_list_read(int folder, struct bytes build_id, hot_list *out);

/* Replaces the file at once, or not at all. */
void hot_list_write(int folder, struct bytes build_id, const hot_list *list);
