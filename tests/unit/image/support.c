#include "support.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

struct output output_of(char *command)
{
    struct output output = {0};
    FILE *stream = popen(command, "re"); // NOLINT(cert-env33-c): the tests write the commands
    assert_non_null(stream);
    AUTO(mem_drop) char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stream) >= 0) {
        line[strcspn(line, "\n")] = '\0';
        vec_push(&output.lines, text_copy(line));
    }
    if (pclose(stream) != 0)
        fail_msg("failed: %s", command);
    free(command);
    return output;
}

void output_free(struct output *output)
{
    vec_each (line, &output->lines)
        free(*line);
    vec_free(&output->lines);
}

void run(char *command)
{
    struct output output = output_of(command);
    output_free(&output);
}

uint64_t parse_hex(const char *text)
{
    return strtoull(text, NULL, 16);
}

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

struct range oracle_symbol(const char *path, const char *name)
{
    AUTO(output_free)
    struct output nm =
        output_of(text_format("nm -P %s | grep '^%s ' | cut -d' ' -f3-", path, name));
    assert_int_equal(nm.lines.count, 1);
    vec_each (line, &nm.lines) {
        char *size;
        addr_t start = strtoull(*line, &size, 16);
        return (struct range){start, start + parse_hex(size)};
    }
    return (struct range){0};
}

struct bytes oracle_build_id(const char *path)
{
    AUTO(output_free)
    struct output notes =
        output_of(text_format("readelf -n %s | sed -n 's/.*Build ID: //p'", path));
    if (notes.lines.count == 0)
        return (struct bytes){0};
    const char *hex = notes.lines.items[0];
    size_t size = strlen(hex) / 2;
    uint8_t *id = mem_zeroed(size, 1);
    for (size_t i = 0; i < size; i++)
        id[i] = (uint8_t)parse_hex((char[]){hex[2 * i], hex[2 * i + 1], '\0'});
    return (struct bytes){id, size};
}

void bytes_free(struct bytes *bytes)
{
    mem_drop(&bytes->data);
}

int open_sample(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_true(fd >= 0);
    return fd;
}

struct image_names *load_sample(const char *path)
{
    AUTO(bytes_free) struct bytes id = oracle_build_id(path);
    AUTO(fd_drop) int file = open_sample(path);
    return image_names_load(file, -1, id);
}

void names_drop(struct image_names **names)
{
    image_names_free(*names);
}

void assert_named(const struct image_names *names, addr_t address, const char *name)
{
    const struct image_symbol *symbol =
        image_symbols_find(&names->symbols, (struct range){address, address + 1});
    AUTO(mem_drop) char *found = symbol ? image_symbol_name(symbol) : NULL;
    assert_string_equal(found ? found : "(none)", name ? name : "(none)");
}
