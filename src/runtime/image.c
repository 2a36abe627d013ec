#include "runtime/image.h"

__asm__(".pushsection .rodata\n"
        "runtime_image_start: .incbin \"runtime.bin\"\n"
        "runtime_image_end:\n"
        ".popsection");

__attribute__((visibility("hidden"))) extern const uint8_t runtime_image_start[];
__attribute__((visibility("hidden"))) extern const uint8_t runtime_image_end[];

struct bytes runtime_image(void)
{
    size_t size = (uintptr_t)runtime_image_end - (uintptr_t)runtime_image_start;
    return (struct bytes){runtime_image_start, size};
}
