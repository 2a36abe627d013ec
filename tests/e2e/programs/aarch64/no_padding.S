/* Its code fills its last page, so the only room for perch's stub is out of reach, in the vDSO. */
#include "assembly.inc"

#include <sys/syscall.h>

    .globl _start
_start:
    mov x0, 3
1:  subs x0, x0, 1
    b.ne 1b
    mov x8, SYS_exit_group
    svc 0
    .balign 0x10000
