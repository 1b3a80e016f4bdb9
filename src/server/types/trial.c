/*
 * trial.c: recognises an extension's type, and compares its first values; see trial.h.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "core/value/types.h"
#include "server/runtime/settings.h"
#include "server/types/trial.h"

/* How many values must agree. */
#define VALUES_TO_CHECK 8

/* What the rest of a row is taken to add to a value, in judging whether the statement is large. */
#define ROW_BYTES 64

/* A geometry that is longer than this is no point, and not worth a copy to find that out. */
#define LONGEST_POINT 64

typedef enum trial_state
{
    WAITING, /* for the statement to prove large */
    CHECKING,
    PASSED,
    UNTESTED_VERSION,
    DIFFERED
} trial_state;

typedef struct haul_trial
{
    atomic_bool verified; /* first, so that a codec's pointer to it leads to the trial */
    Oid oid;              /* of the extension's type, even if the column holds arrays of it */
    haul_type type;
    trial_state state;
    size_t bytes_seen;
    int agreements;
} haul_trial;

static haul_trial *
trial_of(const haul_codec *codec)
{
    return (haul_trial *) unconstify(atomic_bool *, codec->verified);
}

void
haul_trial_begin(haul_codec *codec, Oid oid, haul_type type)
{
    haul_trial *trial = palloc(sizeof(haul_trial));

    *trial = (haul_trial){.oid = oid, .type = type, .state = WAITING};
    codec->verified = &trial->verified;
}

bool
haul_trial_knows_extension(const haul_codec *codec)
{
    const haul_trial *trial = trial_of(codec);
    Oid extension = trial != NULL ? getExtensionOfObject(TypeRelationId, trial->oid) : InvalidOid;
    bool tested = false;
    Relation catalog;
    ScanKeyData key;
    SysScanDesc scan;
    HeapTuple tuple;

    if (!OidIsValid(extension))
        return false;
    catalog = table_open(ExtensionRelationId, AccessShareLock);
    ScanKeyInit(&key, Anum_pg_extension_oid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(extension));
    scan = systable_beginscan(catalog, ExtensionOidIndexId, true, NULL, 1, &key);
    if (HeapTupleIsValid(tuple = systable_getnext(scan)))
    {
        bool is_null;
        Datum version =
            heap_getattr(tuple, Anum_pg_extension_extversion, RelationGetDescr(catalog), &is_null);

        tested = !is_null &&
                 haul_extension_is_tested(trial->type,
                                          NameStr(((Form_pg_extension) GETSTRUCT(tuple))->extname),
                                          TextDatumGetCString(version));
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return tested;
}

bool
haul_trial_is_promising(const haul_codec *codec)
{
    return trial_of(codec) != NULL && trial_of(codec)->state <= PASSED;
}

const char *
haul_trial_reason(const haul_codec *codec)
{
    if (trial_of(codec) == NULL)
        return NULL;
    switch (trial_of(codec)->state)
    {
        case UNTESTED_VERSION:
            return "the column's type is not from an extension and version that pg_haul was "
                   "tested with";
        case DIFFERED:
            return "pg_haul's converter and the type's own function differed on one of the first "
                   "values";
        default:
            return "these values of an extension's type came first and checked pg_haul's "
                   "converter, or are of a kind that it does not take";
    }
}

/* ---- Running the converter on one value ---- */

/* Grows an arena in the current memory context.  A converter must not be left by an error. */
static char *
grow_in_context(haul_arena *arena, size_t size)
{
    char *block = palloc_extended(size + HAUL_PADDING, MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);

    if (block != NULL)
        *arena = (haul_arena){.next = block, .end = block + size, .grow = grow_in_context};
    return block;
}

/* Parses or prints a cell, as its state says, whatever the verdict.  False if it is declined. */
static bool
convert(haul_codec codec, haul_form form, haul_cell *cell)
{
    haul_arena arena = {.grow = grow_in_context};

    codec.verified = NULL;
    return (cell->state == HAUL_CELL_VALUE ? haul_value_parse
                                           : haul_value_print)(&codec, form, cell, 1, &arena) == 0;
}

/* Prints a Datum into *cell, whatever the verdict.  False if the converter declines it. */
static bool
print_datum(const haul_codec *codec, haul_form form, Datum value, haul_cell *cell)
{
    struct varlena *whole;
    size_t length;

    if ((codec->type == HAUL_TYPE_GEOMETRY || codec->type == HAUL_TYPE_GEOGRAPHY) &&
        toast_raw_datum_size(value) > LONGEST_POINT)
        return false;
    whole = PG_DETOAST_DATUM_PACKED(value);
    length = VARSIZE_ANY_EXHDR(whole);
    *cell = (haul_cell){.data = memcpy(palloc_extended(length + HAUL_PADDING, MCXT_ALLOC_HUGE),
                                       VARDATA_ANY(whole), length),
                        .length = (uint32) length,
                        .state = HAUL_CELL_STORED};
    return convert(*codec, form, cell);
}

/* ---- The trial ---- */

/* Counts a value of that length, and returns whether it is one to compare. */
static bool
wants_value(const haul_codec *codec, size_t length)
{
    haul_trial *trial = trial_of(codec);

    if (trial->state == WAITING &&
        (trial->bytes_seen += length + ROW_BYTES) > (size_t) haul_setting.min_bytes)
        trial->state = haul_trial_knows_extension(codec) ? CHECKING : UNTESTED_VERSION;
    return trial->state == CHECKING;
}

/* Whether a value is an array with no element but NULLs, which proves nothing. */
static bool
lacks_elements(const haul_codec *codec, Datum value)
{
    const ArrayType *array = codec->type == HAUL_TYPE_ARRAY ? DatumGetArrayTypeP(value) : NULL;

    return array != NULL && ARR_DATA_OFFSET(array) >= ARR_SIZE(array);
}

/* Records whether the converter's result for a value has the bytes that the server's has. */
static void
record_comparison(const haul_codec *codec, Datum value, haul_cell ours, const char *data,
                  size_t length)
{
    haul_trial *trial = trial_of(codec);

    if (ours.length != length || memcmp(ours.data, data, length) != 0)
        trial->state = DIFFERED;
    else if (!lacks_elements(codec, value) && ++trial->agreements == VALUES_TO_CHECK)
    {
        trial->state = PASSED;
        atomic_store(&trial->verified, true);
    }
}

bool
haul_trial_check_input(const haul_codec *codec, haul_form form, haul_cell given, Datum value)
{
    if (!haul_trial_is_promising(codec))
        return false;
    if (wants_value(codec, given.length) && convert(*codec, form, &given))
    {
        struct varlena *whole = PG_DETOAST_DATUM_PACKED(value);

        record_comparison(codec, value, given, VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole));
    }
    return !haul_trial_is_promising(codec);
}

bool
haul_trial_check_output(const haul_codec *codec, haul_form form, Datum value, haul_cell printed)
{
    haul_cell ours;

    if (!haul_trial_is_promising(codec))
        return false;
    if (wants_value(codec, printed.length) && print_datum(codec, form, value, &ours))
        record_comparison(codec, value, ours, printed.data, printed.length);
    return !haul_trial_is_promising(codec);
}

bool
haul_trial_parse(const haul_codec *codec, haul_form form, haul_cell given, Datum *value)
{
    if (trial_of(codec) == NULL || trial_of(codec)->state != PASSED ||
        !convert(*codec, form, &given))
        return false;

    /* A text is a varlena like any other. */
    *value = PointerGetDatum(cstring_to_text_with_len(given.data, (int) given.length));
    return true;
}

bool
haul_trial_print(const haul_codec *codec, haul_form form, Datum value, haul_cell *printed)
{
    return trial_of(codec) != NULL && trial_of(codec)->state == PASSED &&
           print_datum(codec, form, value, printed);
}
