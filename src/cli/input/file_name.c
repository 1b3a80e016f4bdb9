/*
 * file_name.c: the format and the table name that a file's name suggests.
 */
#include "cli/input/file_name.h"

#include "cli/common/plugins.h"
#include "cli/input/input_error.h"
#include "core/format/registry.h"
#include "core/io/compress.h"
#include "core/io/suffix.h"

#include <ctype.h>

/* The suffixes of the delimited formats.  A plug-in declares its own. */
static const struct
{
    const char *suffix;
    const char *format;
} suffixes[] = {
    {".csv", "csv"}, {".tsv", "tsv"}, {".tab", "tsv"}, {".txt", "text"}, {".copy", "text"}};

/* The length of a name without the first of some suffixes, which end with NULL, that it has. */
static size_t
length_without(const char *path, size_t length, const char *const *endings)
{
    for (; *endings != NULL; endings++)
        if (haul_has_suffix(path, length, *endings))
            return length - strlen(*endings);
    return length;
}

size_t
haul_uncompressed_length(const char *path, size_t length)
{
    return length_without(path, length,
                          (const char *[]){haul_compression_suffix(HAUL_COMPRESSION_GZIP),
                                           haul_compression_suffix(HAUL_COMPRESSION_ZSTD),
                                           haul_compression_suffix(HAUL_COMPRESSION_LZ4), ".xz",
                                           ".bz2", NULL});
}

size_t
haul_unarchived_length(const char *path, size_t length)
{
    size_t plain = haul_uncompressed_length(path, length);

    if (haul_has_suffix(path, plain, ".tar"))
        return plain - strlen(".tar");
    return length_without(path, length,
                          (const char *[]){".zip", ".tgz", ".tbz", ".tbz2", ".txz", ".tzst", NULL});
}

bool
haul_has_workbook_suffix(const char *path)
{
    return length_without(path, strlen(path),
                          (const char *[]){".xlsx", ".xlsm", ".xltx", ".xltm", ".xls", ".xlsb",
                                           ".ods", NULL}) < strlen(path);
}

const char *
haul_format_of_name(const char *path)
{
    const haul_format *format;
    size_t stem = haul_uncompressed_length(path, strlen(path));

    for (size_t i = 0; i < haul_lengthof(suffixes); i++)
        if (haul_has_suffix(path, stem, suffixes[i].suffix))
            return suffixes[i].format;
    format = haul_format_of_path(haul_plugin_folder(), path, stem);
    return format != NULL ? format->name : NULL;
}

bool
haul_table_name_for(const char *path, char name[HAUL_NAME_BYTES + 1])
{
    const char *base = strrchr(path, '/') != NULL ? strrchr(path, '/') + 1 : path;
    size_t stem = haul_uncompressed_length(base, haul_unarchived_length(base, strlen(base)));
    size_t length = 0;
    const char *dot = memrchr(base, '.', stem);

    stem =
        haul_clip(base, dot != NULL && dot > base ? (size_t) (dot - base) : stem, HAUL_NAME_BYTES);

    /* Lower case and underscores, so that the name seldom needs quotes. */
    for (size_t i = 0; i < stem; i++)
    {
        unsigned char byte = (unsigned char) base[i];

        if (byte >= 0x80 || isalnum(byte) || byte == '_')
            name[length++] = (char) (byte < 0x80 ? tolower(byte) : byte);
        else if (length > 0 && name[length - 1] != '_')
            name[length++] = '_';
    }
    length -= length > 1 && name[length - 1] == '_' && base[stem - 1] != '_';
    name[length] = '\0';
    return length > 0;
}
