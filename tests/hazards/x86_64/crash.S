/* Crashes in a call through a bad pointer, with known registers, when the run ends. */
#include "hazard.inc"

    .globl main, crash_site
main:
    push rax
    lea rdi, [rip + hazard_busy]
    call hazard_repeat
    fill_registers
crash_site:
    call [r11]
