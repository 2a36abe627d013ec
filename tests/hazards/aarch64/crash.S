/* Crashes in a load through a bad pointer, with known registers, when the run ends. Other threads
 * are running and sleeping meanwhile. */
#include "hazard.inc"

    .globl main, crash_site
main:
    .irp round, hazard_busy, hazard_busy, hazard_idle
    address_of x0, \round
    bl hazard_forever
    .endr
    address_of x0, hazard_busy
    bl hazard_repeat
    cmp xzr, xzr
    fill_registers
crash_site:
    ldp x15, x16, [x18]
