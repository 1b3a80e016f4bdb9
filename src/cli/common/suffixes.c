/*
 * suffixes.c: the table of the endings that stand for formats which pg_haul does not write.
 */
#include "cli/common/suffixes.h"

#include <strings.h>

#define COMPRESS_HINT "End the name in .gz, .zst or .lz4."
#define FORMAT_HINT "End the name in .csv, or in the suffix of another format."

static const haul_foreign_suffix foreign[] = {
    {".xlsx .xlsm .xlsb .xls .ods .numbers ", "a workbook",
     "End the name in .csv, which spreadsheet programs open."},
    {".zip .7z .rar .tar .tgz .tbz .tbz2 .txz .tzst ", "an archive", COMPRESS_HINT},
    {".xz .bz2 .lzma .lz .lzo .br .sz .snappy .z ", "another kind of compression", COMPRESS_HINT},
    {".gzip .zstd ", "compression", COMPRESS_HINT},
    {".gz .zst .lz4 ", "compression twice over", COMPRESS_HINT},
    {".avro .orc .dbf .sqlite .sqlite3 .mdb .accdb .duckdb .pdf .doc .docx .odt .pq .parq ",
     "another program's format", FORMAT_HINT},
    {".json ", "one JSON document", "End the name in .jsonl, for one object on each line.", true},
    {".xml .html .htm .yaml .yml .toml .geojson .md .sql ", "another kind of text", FORMAT_HINT,
     true},
};

const haul_foreign_suffix *
haul_find_foreign_suffix(const char *path, size_t length)
{
    const char *dot = memrchr(path, '.', length);
    size_t size = dot != NULL ? length - (size_t) (dot - path) : 0;

    for (size_t i = 0; dot != NULL && i < haul_lengthof(foreign); i++)
        for (const char *at = foreign[i].suffixes; *at != '\0'; at = strchr(at, ' ') + 1)
            if (strcspn(at, " ") == size && strncasecmp(at, dot, size) == 0)
                return &foreign[i];
    return NULL;
}
