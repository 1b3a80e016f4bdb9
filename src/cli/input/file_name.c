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

const char *
haul_format_of_name(const char *path)
{
    const haul_format *format;
    size_t stem = strlen(path);

    (void) haul_compression_of_path(path, &stem);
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
    size_t stem = strlen(base);
    size_t length = 0;
    const char *dot;

    (void) haul_compression_of_path(base, &stem);
    dot = memrchr(base, '.', stem);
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
