/* Finds the files of a recorded binary on the machine that reads the trace. No file of another
 * build is ever given out. Each function returns a descriptor, or -1. */
#pragma once

#include "image/file.h"
#include "profile/focus.h"

/* One with its code: among the given files, or where it ran from. */
int search_module(const struct binary *binary, const name_list *files);

/* One with DWARF: among the given files, the module's own, where the system or the module's debug
 * link puts it, or from the servers in DEBUGINFOD_URLS. */
int search_debug_file(const struct binary *binary, int module, const name_list *files);

/* The file with DWARF that dwz has moved out of several. */
int search_supplement(const char *path, struct bytes build_id);

/* For a descriptor from here. */
Elf *search_open(int fd, const struct binary *binary);

/* Of any file: in hex, and empty if it has none. NULL if it is not ELF. The caller frees it. */
char *search_build_id(const char *path);
