/* A flat, position-independent image that starts at its entry point. */
ENTRY(runtime_serve)
SECTIONS
{
    .text 0 : { *(.text.entry) *(.text .text.*) *(.rodata .rodata.*) *(.exports) }
    .data : { *(.data .data.* .bss .bss.* .got) }
    /DISCARD/ : { *(.note.* .comment .eh_frame) }
}
ASSERT(SIZEOF(.data) == 0, "the runtime is mapped read-only and is never relocated")
