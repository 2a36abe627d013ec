#include "export/portions.h"

#include "profile/instructions.h"

static bool is_alike(const struct portion *a, const struct portion *b)
{
    return a->inlined == b->inlined && a->line.file == b->line.file && a->line.line == b->line.line;
}

const struct portioned *portions_of(struct portioner *portioner, const struct tree_work *work)
{
    struct portioned_key key = {work->key.start, work->key.end};
    struct portioned *code = tally_get(&portioner->known, &key);
    if (code->portions.count)
        return code;
    each_instruction (at, key.start, key.end) {
        struct portion portion = {at, 1, source_line_at(at),
                                  debuginfo_inlined_at(portioner->debuginfo, at)};
        if (code->portions.count && is_alike(vec_last(&code->portions), &portion))
            vec_last(&code->portions)->instructions++;
        else
            vec_push(&code->portions, portion);
    }
    return code;
}

void portioner_drop(struct portioner *portioner)
{
    vec_each (code, &portioner->known)
        vec_free(&code->portions);
    tally_free(&portioner->known);
}
