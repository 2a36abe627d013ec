#include "image/notes.h"

#include <elf.h>
#include <string.h>

static bool is_build_id(const Elf64_Nhdr *note, const uint8_t *owner)
{
    return note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof ELF_NOTE_GNU &&
           memcmp(owner, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0;
}

struct bytes image_notes_build_id(struct bytes notes, uint64_t alignment)
{
    uint64_t padding = alignment == 8 ? 8 : 4;
    uint64_t offset = 0;
    while (offset + sizeof(Elf64_Nhdr) <= notes.size) {
        Elf64_Nhdr note;
        memcpy(&note, notes.data + offset, sizeof note);
        uint64_t owner = offset + sizeof note;
        uint64_t value = align_up(owner + note.n_namesz, padding);
        if (value + note.n_descsz > notes.size)
            break;
        if (is_build_id(&note, notes.data + owner))
            return (struct bytes){notes.data + value, note.n_descsz};
        offset = align_up(value + note.n_descsz, padding);
    }
    return (struct bytes){0};
}
