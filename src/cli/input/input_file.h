/*
 * input_file.h: an open file, and the chain of sources that turns its bytes into the text of its
 * rows.
 *
 * Detection makes several passes over the start of a file, and knows more each time.  So the chain
 * is built anew for each pass, from the profile as it then stands.
 */
#ifndef HAUL_INPUT_INPUT_FILE_H
#define HAUL_INPUT_INPUT_FILE_H

#include "cli/input/file_profile.h"
#include "cli/input/location.h"
#include "cli/input/row_lines.h"

typedef struct haul_input_file
{
    haul_stream stream; /* `top` as a format reads it itself; first, so that it leads back here */
    bool stream_ended;  /* in this pass */

    haul_file_profile profile;

    const char *path;
    haul_location *location; /* NULL while it is released */
    bool is_file;            /* the location is a file, and not a stream */
    _Atomic uint64_t position;

    /* What a stream has given while recording: first in memory, then in a temporary file. */
    bool recording;
    bool drained; /* the stream itself has ended */
    haul_buffer kept;
    int spill; /* the temporary file, or -1 */
    uint64_t spilled;

    int whole_copy; /* a temporary file that an unpacker has copied all the bytes to; or -1 */

    /* The chain, from the bottom.  It has only the filters that the file needs. */
    haul_source bytes;
    haul_source *filters[5]; /* to decompress, to unpack, to decode, to rewrite, and for lines */
    size_t filter_count;
    haul_source *top; /* NULL between passes */

    /* What the chain finds out as it reads. */
    _Atomic bool is_western;   /* an open charset has proved to be Windows-1252 */
    uint64_t footer_lines;     /* left out by --skip-footer; set once the text has ended */
    haul_row_lines *row_lines; /* of a JSON array's elements, in this pass; or NULL */
} haul_input_file;

/*
 * Opens `path`, or standard input for "-", with a profile that knows nothing yet.  The caller
 * allocates *file with malloc, and haul_input_file_close() frees it, which is needed even if this
 * throws.
 */
void haul_input_file_open(haul_input_file *file, const char *path,
                          const haul_file_options *options);

/* Closes a file, which may be NULL, with its threads and its profile. */
void haul_input_file_close(haul_input_file *file);

/*
 * Starts a pass from the file's first byte, or throws.  For a delimited file, `top` then gives
 * UTF-8 with LF line ends, and without BOM, title, header and footer.  A stream cannot start over
 * once its last pass has begun.
 */
void haul_input_file_begin_pass(haul_input_file *file, bool last_pass);

/* Frees the chain above `bytes`. */
void haul_input_file_end_pass(haul_input_file *file);

/*
 * Ends the pass, and closes a named file's location until the next pass opens it again.  Many files
 * can then wait to be loaded without holding a descriptor each.
 */
void haul_input_file_release(haul_input_file *file);

/* The profile's charset, as amended by what has been read.  Any thread. */
haul_charset haul_input_file_charset(const haul_input_file *file);

/* Words the error for a place where the file's text is not valid UTF-8.  Any thread. */
void haul_explain_byte(const haul_input_file *file, const char *at, size_t length,
                       haul_error *error);

#endif
