/*
 * trial.h: checks the converter of an extension's type against the type's own functions.
 *
 * An extension's library can be replaced by any other, so a column of such a type starts each
 * statement with its converter switched off (haul_codec.verified).  Its values are then deferred,
 * and the main thread converts them with the type's function as usual.  Once the column has proved
 * large, the trial looks up the type's extension and version, and compares each such result with
 * what the converter makes of the same value.  After a few that agree, the converter is switched
 * on. After one that differs, it stays off.  No unproved result is ever stored or written.
 *
 * Values that were deferred before the verdict need not go to the type's function after it, so the
 * caller offers each to haul_trial_parse() or haul_trial_print() first.
 *
 * All of this runs on the main thread, and allocates in the current memory context.  But for
 * haul_trial_begin(), each function does nothing for a codec that has no trial.
 */
#ifndef HAUL_SERVER_TYPES_TRIAL_H
#define HAUL_SERVER_TYPES_TRIAL_H

#include "core/value/value.h"

/* Switches off the converter of a column that holds that type, or arrays of it. */
void haul_trial_begin(haul_codec *codec, Oid oid, haul_type type);

/* Whether the type belongs to a tested version of its extension.  This reads the catalogs. */
bool haul_trial_knows_extension(const haul_codec *codec);

/* Whether the converter is on trial or has passed, so that later values may well be converted. */
bool haul_trial_is_promising(const haul_codec *codec);

/* Why the server converts the column's values, for haul.last_steps(); NULL without a trial. */
const char *haul_trial_reason(const haul_codec *codec);

/*
 * Compare the converter with what the type's function has made of a value.  `given` must be padded.
 * They return whether that has changed haul_trial_reason().
 */
bool haul_trial_check_input(const haul_codec *codec, haul_form form, haul_cell given, Datum value);
bool haul_trial_check_output(const haul_codec *codec, haul_form form, Datum value,
                             haul_cell printed);

/* Convert a value, if the converter has passed and takes the value.  `given` must be padded. */
bool haul_trial_parse(const haul_codec *codec, haul_form form, haul_cell given, Datum *value);
bool haul_trial_print(const haul_codec *codec, haul_form form, Datum value, haul_cell *printed);

#endif
