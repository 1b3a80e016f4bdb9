/*
 * archive_data.c: the streams of data in an archive.
 *
 * A directory archive has a file for each stream.  A custom archive has a block for each entry, in
 * which a stream is a series of chunks; its "gzip" has zlib's wrapper, which the core does not
 * read. Compare _PrintTocData() in pg_dump's two formats.
 */
#include "cli/restore/archive_data.h"

#include <stdlib.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

#define PIECE_BYTES ((size_t) 128 << 10)

/* From this version of the format, each "BLOBS" entry names its own list of large objects. */
#define VERSION_WITH_LISTS 16

/* One stream's bytes as they are stored. */
typedef struct stored_stream
{
    haul_source source; /* first, so that a pointer to it leads here */
    const haul_archive *archive;
    const char *path;
    FILE *file;
    size_t chunk_left;
    bool has_ended;
    size_t unreported; /* bytes read since the sink was last called */
} stored_stream;

/* Whether a custom archive's stream has more bytes.  Reads the next chunk's length if need be. */
static bool
has_more_chunks(stored_stream *stream)
{
    if (stream->chunk_left == 0 && !stream->has_ended)
    {
        int64_t length = haul_archive_read_integer(stream->archive, stream->file);

        if (length < 0)
            haul_archive_throw_damaged(stream->archive, "a block has an impossible length");
        stream->chunk_left = (size_t) length;
        stream->has_ended = length == 0;
    }
    return !stream->has_ended;
}

/* The stream as a haul_source.  It throws rather than fail, so no other thread may read it. */
static haul_read_result
read_stored(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    stored_stream *stream = (stored_stream *) source;

    (void) wait;
    (void) error;
    *got = stream->archive->is_directory ? fread(data, 1, size, stream->file) : 0;
    if (ferror(stream->file))
        haul_throw_errno("could not read %s", stream->path);
    while (!stream->archive->is_directory && *got < size && has_more_chunks(stream))
    {
        size_t length = haul_min(size - *got, stream->chunk_left);

        haul_archive_read(stream->archive, stream->file, data + *got, length);
        stream->chunk_left -= length;
        *got += length;
    }
    stream->unreported += *got;
    return *got > 0 ? HAUL_READ_DATA : HAUL_READ_END;
}

static void
deliver(stored_stream *stream, const haul_archive_sink *sink, const char *data, size_t length)
{
    haul_check_failure();
    sink->put(sink->context, data, length, stream->unreported);
    stream->unreported = 0;
}

static void
end_inflation(void *zlib)
{
    inflateEnd(zlib);
}

/* Passes on a stream in zlib's wrapper.  `room` is twice PIECE_BYTES. */
static void
inflate_stream(stored_stream *stream, const haul_archive_sink *sink, char *room)
{
    char *input = room + PIECE_BYTES;
    z_stream zlib = {0};
    int status = Z_OK;

    haul_need(inflateInit(&zlib) == Z_OK ? &zlib : NULL);
    haul_resource_remember(&zlib, end_inflation);
    while (status == Z_OK)
    {
        if (zlib.avail_in == 0)
        {
            size_t got;

            read_stored(&stream->source, input, PIECE_BYTES, /* wait = */ true, &got, NULL);
            zlib.next_in = (const Bytef *) input;
            zlib.avail_in = (uInt) got;
        }
        zlib.next_out = (Bytef *) room;
        zlib.avail_out = PIECE_BYTES;
        status = inflate(&zlib, Z_NO_FLUSH);
        if ((status == Z_OK || status == Z_STREAM_END) && zlib.avail_out < PIECE_BYTES)
            deliver(stream, sink, room, PIECE_BYTES - zlib.avail_out);
    }
    if (status != Z_STREAM_END || zlib.avail_in > 0 || has_more_chunks(stream))
        haul_archive_throw_damaged(stream->archive,
                                   zlib.msg != NULL ? zlib.msg : "a block has the wrong length");
    haul_resource_release(&zlib);
}

static void
close_source(void *source)
{
    ((haul_source *) source)->close(source);
}

/* Passes on a stream that the core can read. */
static void
decompress_stream(stored_stream *stream, haul_compression compression,
                  const haul_archive_sink *sink, char *room)
{
    haul_source *source = &stream->source;
    haul_error error = {0};
    haul_read_result result;
    size_t got;

    if (compression != HAUL_COMPRESSION_NONE)
    {
        source = haul_need(haul_decompress(source, compression, /* own_thread = */ false));
        haul_resource_remember(source, close_source);
    }
    while ((result = source->read(source, room, PIECE_BYTES, /* wait = */ true, &got, &error)) ==
           HAUL_READ_DATA)
        deliver(stream, sink, room, got);
    if (result != HAUL_READ_END)
        haul_throw_error(&error, stream->path);
    if (compression != HAUL_COMPRESSION_NONE)
        haul_resource_release(source);
}

/* Passes on the stream at a custom archive's current position. */
static void
read_chunks(const haul_archive *archive, FILE *file, const haul_archive_sink *sink, char *room)
{
    stored_stream stream = {
        .source.read = read_stored, .archive = archive, .path = archive->path, .file = file};

    if (!has_more_chunks(&stream))
        return;
    if (archive->compression == HAUL_COMPRESSION_GZIP)
        inflate_stream(&stream, sink, room);
    else
        decompress_stream(&stream, archive->compression, sink, room);
}

static void
read_block(const haul_archive *archive, const haul_toc_entry *entry, const haul_archive_sink *sink,
           char *room)
{
    FILE *file = haul_archive_open_file(archive->path);

    /* The block begins with a byte for its type, and the entry's id. */
    if (fseeko(file, (off_t) entry->offset + 1, SEEK_SET) != 0 ||
        haul_archive_read_integer(archive, file) != entry->id)
        haul_archive_throw_damaged(archive, "a block is not where it should be");
    if (!haul_toc_is(entry, "BLOBS"))
        read_chunks(archive, file, sink, room);
    else
        for (int64_t oid; (oid = haul_archive_read_integer(archive, file)) != 0;)
        {
            sink->begin_object(sink->context, (uint32_t) oid);
            read_chunks(archive, file, sink, room);
        }
    haul_resource_release(file);
}

/* Passes on one file of a directory archive. */
static void
read_file(const haul_archive *archive, const char *name, const haul_archive_sink *sink, char *room)
{
    char *path = haul_resource_keep(haul_archive_file_path(archive, name));
    stored_stream stream = {.source.read = read_stored, .archive = archive, .path = path};
    size_t stem;
    haul_compression compression = haul_compression_of_path(path, &stem);

    stream.file = haul_archive_open_file(path);

    /* For an empty large object, pg_dump writes no frame of zstd's or lz4's at all. */
    if (compression == HAUL_COMPRESSION_GZIP || ungetc(getc(stream.file), stream.file) != EOF ||
        ferror(stream.file))
        decompress_stream(&stream, compression, sink, room);
    haul_resource_release(stream.file);
    haul_resource_release(path);
}

static void
collect(void *buffer, const char *data, size_t length, size_t stored)
{
    (void) stored;
    haul_put(buffer, data, length);
}

static const char *
file_of(const haul_archive *archive, const haul_toc_entry *entry)
{
    return haul_toc_is(entry, "BLOBS") && archive->minor_version < VERSION_WITH_LISTS ? "blobs.toc"
                                                                                      : entry->file;
}

/* How many large objects a "BLOBS" entry must have, by the entries that create them. */
static size_t
count_objects(const haul_archive *archive, const haul_toc_entry *entry)
{
    size_t count = 0;

    for (size_t i = 0; archive->minor_version < VERSION_WITH_LISTS && i < archive->entry_count; i++)
        count += haul_toc_is(&archive->entries[i], "BLOB");
    for (size_t i = 0; i < entry->need_count; i++)
    {
        const haul_toc_entry *needed = haul_archive_find(archive, entry->needs[i]);

        if (needed != NULL && haul_toc_is(needed, "BLOB METADATA"))
            for (const char *at = needed->definition; *at != '\0'; at++)
                count += *at == '\n';
    }
    return count;
}

/* Passes on a directory archive's large objects, whose list has lines like "7 blob_7.dat". */
static void
read_listed_objects(const haul_archive *archive, const haul_toc_entry *entry,
                    const haul_archive_sink *sink, char *room)
{
    haul_buffer list = {0};
    size_t count = 0;
    char *rest;

    haul_put(&list, "", 0);
    read_file(archive, file_of(archive, entry),
              &(haul_archive_sink){.context = &list, .put = collect}, room);
    haul_resource_keep(list.data);
    for (char *line = strtok_r(list.data, "\n", &rest); line != NULL;
         line = strtok_r(NULL, "\n", &rest))
    {
        char *name;
        unsigned long oid = strtoul(line, &name, 10);

        if (oid == 0 || oid > UINT32_MAX || *name != ' ')
            haul_archive_throw_damaged(archive, "its list of large objects has a bad line");
        sink->begin_object(sink->context, (uint32_t) oid);
        read_file(archive, name + 1, sink, room);
        count++;
    }
    if (count < count_objects(archive, entry))
        haul_archive_throw_damaged(archive, "its list of large objects ends too early");
    haul_resource_release(list.data);
}

void
haul_archive_read_data(const haul_archive *archive, const haul_toc_entry *entry,
                       const haul_archive_sink *sink)
{
    char *room = haul_resource_keep(haul_resize(NULL, 2 * PIECE_BYTES + HAUL_PADDING, 1));

    if (!archive->is_directory)
        read_block(archive, entry, sink, room);
    else if (haul_toc_is(entry, "BLOBS"))
        read_listed_objects(archive, entry, sink, room);
    else
        read_file(archive, entry->file, sink, room);
    haul_resource_release(room);
}

void
haul_archive_check_data(const haul_archive *archive, const haul_toc_entry *entry)
{
    bool is_there = entry->offset > 0;

    if (archive->is_directory)
    {
        char *path = haul_archive_file_path(archive, file_of(archive, entry));

        is_there = access(path, F_OK) == 0;
        free(path);
    }
    if (!is_there)
        haul_archive_throw_damaged(archive, haul_string("the data of %s is missing", entry->name));
}
