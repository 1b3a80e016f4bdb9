/*
 * text.h: whether text can pass between a format and the database as it is.
 *
 * The checks here accept only what the server's pg_verify_mbstr() would, with no conversion.
 */
#ifndef HAUL_VALUE_TEXT_H
#define HAUL_VALUE_TEXT_H

#include "core/value/convert.h"
#include "support/vector.h"

/*
 * Whether the cell has neither a NUL nor a byte outside ASCII.  Taken as signed, those are the
 * bytes below 1.  Up to 32 bytes are tested here, which saves a call.
 */
haul_inline bool
haul_text_is_ascii(const haul_value_settings *settings, const haul_cell *cell)
{
    uint64_t others;

    if (cell->length > 32)
        return settings->kernel->ascii(cell->data, cell->length) == cell->length;
    others = haul_top_bits((haul_signed_bytes) haul_read_vector(cell->data) < 1) |
             (uint64_t) haul_top_bits((haul_signed_bytes) haul_read_vector(cell->data + 16) < 1)
                 << 16;
    return (others & ((UINT64_C(1) << cell->length) - 1)) == 0;
}

/* Whether incoming cells of the codec's form are known to be valid, and so need no check. */
haul_inline bool
haul_text_trusted(const haul_codec *codec)
{
    return codec->form == HAUL_FORM_TEXT && codec->settings->text_is_valid &&
           !codec->settings->ascii_only;
}

/* Whether an incoming cell is valid text in the database's encoding. */
haul_inline bool
haul_text_acceptable(const haul_codec *codec, const haul_cell *cell)
{
    const haul_value_settings *settings = codec->settings;

    if (haul_text_trusted(codec) || haul_text_is_ascii(settings, cell))
        return true;
    if (settings->ascii_only || settings->encoding == HAUL_ENCODING_OTHER)
        return false;
    if (settings->encoding == HAUL_ENCODING_UTF8)
        return settings->kernel->host.valid_utf8(cell->data, cell->length) == cell->length;
    return settings->kernel->without_nul(cell->data, cell->length) == cell->length;
}

/* Whether outgoing text needs no conversion of its encoding. */
haul_inline bool
haul_text_printable(const haul_value_settings *settings, const haul_cell *cell)
{
    return !settings->ascii_only || haul_text_is_ascii(settings, cell);
}

/* Prints, in either form, a type that is stored as its text. */
haul_converter haul_text_out;

#endif
