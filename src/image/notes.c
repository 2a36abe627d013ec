#include "image/notes.h"

#include <elf.h>
#include <string.h>

struct bytes image_notes_find(struct bytes notes, uint64_t alignment, const char *wanted_owner,
                              uint32_t type)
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
        if (note.n_type == type && note.n_namesz == strlen(wanted_owner) + 1 &&
            memcmp(notes.data + owner, wanted_owner, note.n_namesz) == 0)
            return (struct bytes){notes.data + value, note.n_descsz};
        offset = align_up(value + note.n_descsz, padding);
    }
    return (struct bytes){0};
}

struct bytes image_notes_build_id(struct bytes notes, uint64_t alignment)
{
    return image_notes_find(notes, alignment, ELF_NOTE_GNU, NT_GNU_BUILD_ID);
}
