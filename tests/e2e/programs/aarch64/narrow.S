/* A 32-bit program, which perch must refuse. Like `spin`, it says when it is ready and ends with its
 * standard input. The compiler has no such target, so this is the whole file. */
#define BASE 0x10000
#define EXIT 1
#define READ 3
#define WRITE 4

.macro move reg, value
    .long 0xe3a00000 | \reg << 12 | \value
.endm

.macro system_call number
    move 7, \number
    .long 0xef000000
.endm

header:
    .ascii "\177ELF"
    .byte 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0
    .short 2, 40                /* an executable for Arm */
    .long 1, BASE + start - header, segment - header, 0, 0x5000200
    .short segment - header, start - segment, 1, 0, 0, 0
segment:
    .long 1, 0, BASE, BASE, end - header, end - header, 7, 0x10000
start:
    .long 0xe28f1000 | (ready - . - 8) /* adr r1, ready */
    move 0, 1
    move 2, 6
    system_call WRITE
    move 0, 0
    move 2, 1
    system_call READ
    system_call EXIT
ready:
    .ascii "ready\n"
end:
