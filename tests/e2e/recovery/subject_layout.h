/* What the subject's assembly and the test agree on. */
#pragma once

/* Its writable mapping starts with its stack, and all its variables follow. */
#define SUBJECT_STACK_SIZE 512
#define SUBJECT_MEMORY_SIZE 768

/* Code beyond this distance from the entry point goes to the second arena. */
#define SUBJECT_MIDDLE 0x8000

/* The writing end of a pipe. */
#define SUBJECT_PIPE 3
