/*
 * steps.h: the steps of detection, roughly in the order in which they run.
 *
 * A step keeps no state of its own: it reads the detector, and fills in a part of the profile.  Any
 * step may throw for a fault in the file or the options, and may record guesses.  `target` is the
 * columns of the table to be loaded.  detect.h has the overview.
 */
#ifndef HAUL_DETECT_STEPS_H
#define HAUL_DETECT_STEPS_H

#include "cli/detect/detector.h"

/* ---- recall.c: reads the record that input/record.h describes ---- */

/* For a file of rejects: completes the profile's options from the record, and keeps its rules. */
void haul_recall_options(haul_detector *detector, const char *path);

/* The number of fields that the input had, or 0 without a record. */
size_t haul_recalled_width(const haul_detector *detector);

/*
 * Sets a field's date order or decimal mark from the record.  The call for field 0 also sets the
 * profile's traits.  False if the record has no rule for the field, or an option overrides it.
 */
bool haul_recall_rule(haul_detector *detector, size_t field);

/* ---- recognise.c ---- */

/*
 * Reads the detector's start.  Sets the profile's compression, format, setup and skipped_lines, its
 * flags textual, delimited and has_named_rows, and for a textual file its charset.  Also sets the
 * detector's named_format.  Throws for a file that no format reads, such as a workbook, and for
 * options that do not apply to the format.
 */
void haul_recognise(haul_detector *detector, const char *path);

/* ---- unpackers.c ---- */

/* The unpacker that claims the detector's start, or NULL. */
const haul_unpacker *haul_find_unpacker(haul_detector *detector);

/* ---- json_shape.c ---- */

/*
 * Sets the profile's json_shape and array_path from the detector's start.  `name` is the format
 * that the options, the file's name or its content give, or NULL.  Returns the format that is to
 * read the file, or NULL for a delimited one.
 */
const char *haul_find_json_shape(haul_detector *detector, const char *path, const char *name);

/* ---- encoding.c ---- */

/* Sets the profile's charset from --encoding and the detector's start, or throws. */
void haul_find_encoding(haul_detector *detector);

/* ---- layout.c ---- */

/* Sets the dialect, the header, the lines above it and the field count.  target may be NULL. */
void haul_find_layout(haul_detector *detector, const haul_column_list *target);

/* ---- delimiter.c ---- */

/*
 * Sets the profile's dialect as CSV, and leaves the detector's sample taken in it; or throws.
 * target may be NULL.
 */
void haul_find_dialect(haul_detector *detector, const haul_column_list *target);

/* ---- other_dialects.c ---- */

/* Says so if the sample seems to need --widths or a longer --delimiter.  True if it warned. */
bool haul_doubt_delimiter(haul_detector *detector, const haul_column_list *target);

/* Once the header is known: says so if the sample's rows seem to include comments. */
void haul_doubt_comments(haul_detector *detector);

/* ---- backslash.c ---- */

/*
 * Whether the file is in COPY's text format.  HAUL_DETECT means that it could as well be CSV, which
 * would give other values.  May set the profile's may_be_text, text_has_octal and
 * text_has_line_ends.
 */
haul_choice haul_is_copy_text(haul_detector *detector, bool has_header);

/* Recognises the CSV that MySQL writes.  This may change the dialect and take the sample anew. */
void haul_find_mysql_escapes(haul_detector *detector);

/* ---- column_names.c ---- */

/* Sets the profile's mappings from --columns, a list with commas between. */
void haul_parse_mappings(haul_file_profile *profile);

/* Valid and distinct column names, as close to those written as can be.  written may be NULL. */
const char **haul_valid_names(haul_arena *arena, const char *const *written, size_t count);

/*
 * The name of the column that each field is to fill, going by --columns, or NULL for a field that
 * is left out.  `place` is where messages say that the file has its names: "header" or "file".
 */
const char **haul_mapped_names(haul_detector *detector, const char *place);

/* ---- match.c: each of the first four sets the profile's column_of ---- */

/* For a file whose fields are known: by header_names and --columns, or else by position. */
void haul_match_header(haul_detector *detector, const haul_column_list *target);

/*
 * For a format that lists the file's names, such as Parquet.  The fields are those that a column
 * takes.  This begins the last pass, since a pipe's names cannot be read twice.
 */
void haul_match_listed(haul_detector *detector, const haul_column_list *target);

/* For a format that has no names, such as binary: the fields are the target's columns. */
void haul_match_columns(haul_detector *detector, const haul_column_list *target);

/* For fields that are to fill the columns of these names. */
void haul_match_names(haul_detector *detector, const haul_column_list *target, const char **names);

/* Notes that a field is left out because its name is a generated column's. */
void haul_note_generated(haul_file_profile *profile, const char *name);

/* ---- keys.c ---- */

/*
 * Sets up the detector's key map, and the profile's fields: the columns that any key could fill.
 * This reads on until the rows have shown each name in --columns, and each column of a merge's key.
 */
void haul_match_keys(haul_detector *detector, const haul_column_list *target);

/* ---- bind.c ---- */

/*
 * Binds each field to the column that column_of names: sets the profile's columns, and rules that
 * have a role but no date order or decimal mark yet.  A second call resets the rules.
 */
void haul_bind(haul_detector *detector, const haul_column_list *target);

/* Whether --set reads a field, by either of its names. */
bool haul_is_read(const haul_file_profile *profile, const haul_column_list *target, size_t field);

/* Warns of a column whose values the server reads by its own settings, despite an option. */
void haul_warn_of_idle_options(haul_file_profile *profile);

/* ---- scan_values.c ---- */

/*
 * Reads rows, and fills in the detector's stats.  With infers_types this reads the whole file.
 * Otherwise it reads the start, and goes on while some field is haul_in_doubt().  haul_bind() must
 * have run.  If `tolerant`, bad rows are passed over and not thrown.
 *
 * Rows at the end of the file that look like a footer do not widen the first field's type to text.
 * Returns the first such row's value, or an example with line 0 if there is none.
 */
haul_example haul_scan_values(haul_detector *detector, bool infers_types, bool tolerant);

/* As haul_inferred_join(), but under --timezone, times without a zone mix with those that have one.
 */
haul_inferred_type haul_join_types(const haul_file_options *options, haul_inferred_type a,
                                   haul_inferred_type b);

/* ---- commas.c ---- */

/*
 * After a scan for a new table: marks the fields whose commas could as well separate a list.
 * `chosen` says which columns have their type from --type.
 */
void haul_judge_commas(haul_detector *detector, const bool *chosen);

/* ---- resolve.c ---- */

/* Whether the field's rule does not follow from its stats so far, but might from more rows. */
bool haul_in_doubt(const haul_detector *detector, size_t field);

/* Completes the profile's rules from the stats, or throws if some value has two readings. */
void haul_resolve(haul_detector *detector);

/* ---- summary.c ---- */

/* Sets the profile's summary, and its charset to what all passes so far have shown. */
void haul_summarise(haul_detector *detector);

#endif
