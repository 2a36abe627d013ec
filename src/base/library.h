/* Libraries that few commands need are loaded when they do. Linked, they would cost every recording
 * some milliseconds and megabytes. */
#pragma once

#include <dlfcn.h>

/* A function that the library's header declares, or NULL. */
#define LIBRARY_FUNCTION(library, name) ((__typeof__(&name))dlsym(library, #name))
