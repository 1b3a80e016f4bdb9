/*
 * codec.h: tells the core's converters about the server's types and the session's settings.
 *
 * Helper threads cannot call the server, so this folder copies what they need into plain tables:
 * codec.c describes a column, and codec_enum.c and codec_zone.c tabulate enums and time zones.
 * trial.c checks the converter of an extension's type before it is used.
 * session.c notices when a setting changes in mid-statement, after which those copies are stale.
 *
 * Everything is allocated in the current memory context.
 */
#ifndef HAUL_SERVER_TYPES_CODEC_H
#define HAUL_SERVER_TYPES_CODEC_H

#include "access/tupdesc.h"

#include "core/value/value.h"

/* What the core needs to know of one of the server's encodings. */
haul_encoding haul_codec_encoding(int encoding);

/* The session's settings; see session.h.  The caller sets text_is_valid and ascii_only. */
haul_value_settings *haul_codec_settings(const haul_kernel *kernel);

/*
 * Describes an attribute to the converters and, but for has_default, to the format.  A domain is
 * described as its base type; the result says whether it has constraints for the caller to check.
 */
bool haul_codec_describe(haul_value_settings *settings, Form_pg_attribute attribute,
                         haul_codec *codec, haul_column *column);

/* Sets column->vector_width, for a plug-in that reads.  For such a column, this reads the catalogs.
 */
void haul_codec_describe_vector(const haul_codec *codec, haul_column *column);

/*
 * The Datum for a HAUL_FORM_WORD cell that the converter left alone, or the server's error for it.
 */
Datum haul_codec_word_datum(const haul_codec *codec, const haul_cell *cell);

/* The session's time zone, valid until the backend exits; NULL if it cannot be tabulated. */
const struct haul_zone *haul_session_zone(void);

/* The labels of an enum that this transaction may use. */
const struct haul_labels *haul_enum_labels(Oid type);

#endif
