/* Crashes in a call through a bad pointer, with known registers, when the run ends. Other threads
 * are running and sleeping meanwhile. */
#include "hazard.inc"

    .globl main, crash_site
main:
    push rax
    .irp round, hazard_busy, hazard_busy, hazard_idle
    lea rdi, [rip + \round]
    call hazard_forever
    .endr
    lea rdi, [rip + hazard_busy]
    call hazard_repeat
    fill_registers
crash_site:
    call [r11]
