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
#include "cli/input/rewindable.h"

/* To open one, allocate it zeroed and set up `bytes`. */
typedef struct haul_input_file
{
    haul_stream stream; /* `top` as a format reads it itself; first, so that it leads back here */
    bool stream_ended;  /* in this pass */

    /* The chain, from the bottom.  The middle three are NULL if the file does not need them. */
    haul_rewindable bytes;
    haul_source *decompressed, *decoded, *lines;
    haul_source *top; /* NULL between passes */

    /* What the chain finds out as it reads. */
    _Atomic bool is_western; /* an open charset has proved to be Windows-1252 */
    uint64_t footer_lines;   /* left out by --skip-footer; set once the text has ended */
} haul_input_file;

/* Closes a file, which may be NULL, with its threads. */
void haul_input_file_close(haul_input_file *file);

/*
 * Starts a pass from the file's first byte, or throws.  For a delimited file, `top` then gives
 * UTF-8 with LF line ends, and without mark, title, header and footer.
 */
void haul_input_file_begin_pass(haul_input_file *file, const haul_file_profile *profile,
                                bool last_pass);

/* Frees the chain above `bytes`. */
void haul_input_file_end_pass(haul_input_file *file);

/* The profile's charset, as amended by what has been read.  Any thread. */
haul_charset haul_input_file_charset(const haul_input_file *file, const haul_file_profile *profile);

/* Words the error for a place where the file's text is not valid UTF-8.  Any thread. */
void haul_explain_byte(const haul_input_file *file, const haul_file_profile *profile,
                       const char *at, size_t length, haul_error *error);

#endif
