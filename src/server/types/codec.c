/*
 * codec.c: tells the core's converters about the server's types and the session's settings.
 *
 * This runs for every COPY, however small, so built-in types need no catalog lookup, and settings
 * that take work to find out are filled in only when a column depends on them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/bytea.h"
#include "utils/datetime.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "core/value/spelling.h"
#include "server/compat/types.h"
#include "server/types/codec.h"
#include "server/types/domain.h"
#include "server/types/trial.h"

haul_encoding
haul_codec_encoding(int encoding)
{
    if (encoding == PG_UTF8)
        return HAUL_ENCODING_UTF8;
    return pg_encoding_max_length(encoding) == 1 ? HAUL_ENCODING_SINGLE_BYTE : HAUL_ENCODING_OTHER;
}

haul_value_settings *
haul_codec_settings(const haul_kernel *kernel)
{
    haul_value_settings *settings = palloc0(sizeof(haul_value_settings));

    settings->kernel = kernel;
    settings->server_major = PG_MAJORVERSION_NUM;
    settings->encoding = haul_codec_encoding(GetDatabaseEncoding());
    settings->iso_dates = DateStyle == USE_ISO_DATES;
    settings->postgres_intervals = IntervalStyle == INTSTYLE_POSTGRES;
    settings->hex_bytea = bytea_output == BYTEA_OUTPUT_HEX;
    settings->array_nulls = Array_nulls;
    settings->date_order = DateOrder == DATEORDER_MDY   ? HAUL_DATE_STYLE_MDY
                           : DateOrder == DATEORDER_DMY ? HAUL_DATE_STYLE_DMY
                                                        : HAUL_DATE_STYLE_YMD;
    settings->print_vector_element = float_to_shortest_decimal_bufn;
    settings->print_float4 = extra_float_digits > 0 ? float_to_shortest_decimal_bufn : NULL;
    settings->print_float8 = extra_float_digits > 0 ? double_to_shortest_decimal_bufn : NULL;
    return settings;
}

/* Whether the session's zone abbreviations leave the converters' words their usual meaning. */
static bool
check_zone_names(void)
{
    static const struct
    {
        const char *word;
        int kind;
    } words[] = {{"z", TZ},
                 {"utc", TZ},
                 {"t", UNKNOWN_FIELD},
                 {"infinity", UNKNOWN_FIELD},
                 {"-infinity", UNKNOWN_FIELD}};
    int offset = 0;

    for (int i = 0; i < (int) lengthof(words); i++)
    {
        if (haul_zone_abbreviation(i, words[i].word, &offset) != words[i].kind || offset != 0)
            return false;
    }
    for (const char *const *word = haul_spelling_words; *word != NULL; word++)
        if (haul_zone_abbreviation(0, *word, &offset) != UNKNOWN_FIELD)
            return false;
    return true;
}

/*
 * check_zone_names(), remembered for as long as the time zone and the table of abbreviations stay
 * the same.  A new table can have the address of an old one, so the setting's text is compared too.
 */
static bool
has_usual_zone_names(void)
{
    static const struct config_generic *setting;
    static const pg_tz *zone;
    static const void *table;
    static char name[MAXPGPATH];
    static bool usual;

    if (setting == NULL)
        setting = haul_find_setting("timezone_abbreviations");
    if (zone != session_timezone || table != setting->extra ||
        strcmp(name, *haul_string_variable(setting)) != 0)
    {
        usual = check_zone_names();
        zone = session_timezone;
        table = setting->extra;
        strlcpy(name, *haul_string_variable(setting), sizeof(name));
    }
    return usual;
}

/* Fills in the settings that only a column of this type needs. */
static void
prepare_settings(haul_value_settings *settings, haul_type type)
{
    if (!haul_type_is(type, HAUL_CATEGORY_DATETIME) || type == HAUL_TYPE_INTERVAL)
        return;
    if (!settings->usual_zone_names)
        settings->usual_zone_names = has_usual_zone_names();
    if ((type == HAUL_TYPE_TIMESTAMPTZ || type == HAUL_TYPE_TIMETZ) && settings->zone == NULL)
        settings->zone = haul_session_zone();
}

/* Whether the type's text is plain, as haul_column defines that, under the session's styles. */
static bool
is_plain(haul_type type)
{
    /* Other styles print the zone's abbreviation, which can be any text, or start with an @. */
    if (type == HAUL_TYPE_TIMESTAMPTZ)
        return DateStyle == USE_ISO_DATES;
    if (type == HAUL_TYPE_INTERVAL)
        return IntervalStyle != INTSTYLE_POSTGRES_VERBOSE;
    return haul_type_is(type, HAUL_CATEGORY_PLAIN);
}

/* What decides how a type that is not built in is converted. */
typedef struct type_facts
{
    Oid input;
    Oid output;
    Oid element;
    bool is_domain;
    haul_type by_name; /* the extension's type that it may be, or HAUL_TYPE_OTHER */
} type_facts;

/* The extension's type that has the name and the storage of this one, or HAUL_TYPE_OTHER. */
static haul_type
type_by_name(Form_pg_type row)
{
    haul_type type = haul_type_of_extension(NameStr(row->typname));
    int alignment = haul_type_entry_of(type)->alignment;

    if (row->typtype != TYPTYPE_BASE || row->typlen != -1 ||
        (alignment != 0 &&
         (row->typdelim != ',' || (int) att_align_nominal(1, row->typalign) != alignment)))
        return HAUL_TYPE_OTHER;
    return type;
}

static type_facts
look_up(Oid oid)
{
    HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(oid));
    Form_pg_type row;
    type_facts facts;

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for type %u", oid);
    row = (Form_pg_type) GETSTRUCT(tuple);
    facts = (type_facts){row->typinput, row->typoutput, row->typelem,
                         row->typtype == TYPTYPE_DOMAIN, type_by_name(row)};
    ReleaseSysCache(tuple);
    return facts;
}

/*
 * Fills in the codec of a range that is not built in.  Its bounds must be numbers, dates or times
 * in their usual order, and it must have no canonical function.
 */
static void
describe_range(Oid oid, haul_codec *codec)
{
    static const Oid comparisons[HAUL_TYPE_LIMIT] = {
        [HAUL_TYPE_INT2] = F_BTINT2CMP,          [HAUL_TYPE_INT4] = F_BTINT4CMP,
        [HAUL_TYPE_INT8] = F_BTINT8CMP,          [HAUL_TYPE_FLOAT4] = F_BTFLOAT4CMP,
        [HAUL_TYPE_FLOAT8] = F_BTFLOAT8CMP,      [HAUL_TYPE_NUMERIC] = F_NUMERIC_CMP,
        [HAUL_TYPE_DATE] = F_DATE_CMP,           [HAUL_TYPE_TIME] = F_TIME_CMP,
        [HAUL_TYPE_TIMESTAMP] = F_TIMESTAMP_CMP, [HAUL_TYPE_TIMESTAMPTZ] = F_TIMESTAMPTZ_CMP};
    const TypeCacheEntry *range = lookup_type_cache(oid, TYPECACHE_RANGE_INFO);
    haul_type bound;

    if (range->rngelemtype == NULL || OidIsValid(range->rng_canonical_finfo.fn_oid))
        return;
    bound = haul_public_type(haul_type_of_oid(range->rngelemtype->type_id, NULL));
    if (range->rng_cmp_proc_finfo.fn_oid != comparisons[bound])
        return;
    codec->type = HAUL_TYPE_RANGE;
    codec->bound_type = bound;
    codec->range_oid = oid;
}

/*
 * Fills in the codec of a type, looking through domains, and sets *element if the type is an array.
 * Returns whether there is a domain with constraints.
 */
static bool
resolve(haul_value_settings *settings, Oid oid, int32 typmod, haul_codec *codec, Oid *element)
{
    bool constrained = false;
    bool is_array;
    haul_type type = haul_type_of_oid(oid, &is_array);
    type_facts facts = {0};

    if (type == HAUL_TYPE_OTHER)
        facts = look_up(oid);
    if (facts.is_domain)
    {
        constrained = haul_domain_may_have_constraints(oid);
        typmod = -1;
        oid = getBaseTypeAndTypmod(oid, &typmod);
        type = haul_type_of_oid(oid, &is_array);
        facts = look_up(oid);
    }

    *codec = (haul_codec){.type = type, .typmod = typmod, .settings = settings};
    *element = InvalidOid;
    if (is_array || (facts.input == F_ARRAY_IN && facts.output == F_ARRAY_OUT))
    {
        codec->type = HAUL_TYPE_ARRAY;
        *element = is_array ? haul_type_entry_of(type)->oid : facts.element;
    }
    else if (facts.input == F_ENUM_IN && facts.output == F_ENUM_OUT)
    {
        codec->type = HAUL_TYPE_ENUM;
        codec->labels = haul_enum_labels(oid);
    }
    else if (type == HAUL_TYPE_OTHER && facts.input == F_RANGE_IN && facts.output == F_RANGE_OUT)
        describe_range(oid, codec);
    else if (facts.by_name != HAUL_TYPE_OTHER)
    {
        codec->type = facts.by_name;
        haul_trial_begin(codec, oid, codec->type);
    }
    prepare_settings(settings, codec->type);
    prepare_settings(settings, codec->type == HAUL_TYPE_RANGE
                                   ? codec->bound_type
                                   : haul_type_entry_of(codec->type)->bound_type);
    return constrained;
}

/*
 * Gives an array's codec that of its elements, and returns their type.  Nobody would check the
 * constraints of elements, so an array with such elements, or nested ones, is left to the server.
 */
static haul_type
describe_element(haul_value_settings *settings, Oid oid, haul_codec *array)
{
    haul_codec *element = palloc(sizeof(haul_codec));
    Oid nested;
    bool constrained = resolve(settings, oid, array->typmod, element, &nested);

    if (!constrained && !OidIsValid(nested) && haul_type_entry_of(element->type)->alignment != 0)
    {
        array->element = element;
        array->element_oid = oid;
        array->verified = element->verified;
    }
    return OidIsValid(nested) ? HAUL_TYPE_OTHER : haul_public_type(element->type);
}

static const char *
name_of(Oid oid)
{
    bool is_array;
    haul_type type = haul_type_of_oid(oid, &is_array);

    if (type == HAUL_TYPE_OTHER)
        return format_type_be(oid);
    return is_array ? haul_type_entry_of(type)->array_name : haul_type_entry_of(type)->name;
}

bool
haul_codec_describe(haul_value_settings *settings, Form_pg_attribute attribute, haul_codec *codec,
                    haul_column *column)
{
    Oid element;
    bool constrained =
        resolve(settings, attribute->atttypid, attribute->atttypmod, codec, &element);

    column->name = NameStr(attribute->attname);
    column->type_name = name_of(attribute->atttypid);
    column->type = haul_public_type(codec->type);
    column->element_type =
        OidIsValid(element) ? describe_element(settings, element, codec) : HAUL_TYPE_OTHER;
    column->typmod = codec->typmod;
    column->plain = is_plain(codec->type);
    column->form = HAUL_FORM_TEXT;
    return constrained;
}

void
haul_codec_describe_vector(const haul_codec *codec, haul_column *column)
{
    if (haul_vector_width(codec->type) != 0 && haul_trial_knows_extension(codec))
        column->vector_width = haul_vector_width(codec->type);
}

/* Makes a Datum with the input function of a built-in type. */
static Datum
call_input(const haul_codec *codec, char *text)
{
    Oid function;
    Oid parameter;

    getTypeInputInfo(haul_type_entry_of(codec->type)->oid, &function, &parameter);
    return OidInputFunctionCall(function, text, parameter, codec->typmod);
}

/* Makes a date or time from its stored number with the receive function, which checks its range. */
static Datum
call_receive(const haul_codec *codec, int64 word)
{
    StringInfoData message;
    Oid function;
    Oid parameter;

    initStringInfo(&message);
    if (codec->type != HAUL_TYPE_DATE)
        pq_sendint64(&message, (uint64) word);
    else if (word == PG_INT64_MIN || word == PG_INT64_MAX)
        pq_sendint32(&message, (uint32) (word < 0 ? PG_INT32_MIN : PG_INT32_MAX));
    else /* a finite day must not wrap around, or turn into an infinity */
        pq_sendint32(&message, (uint32) Max(PG_INT32_MIN + 1, Min(word, PG_INT32_MAX - 1)));
    getTypeBinaryInputInfo(haul_type_entry_of(codec->type)->oid, &function, &parameter);
    return OidReceiveFunctionCall(function, &message, parameter, codec->typmod);
}

Datum
haul_codec_word_datum(const haul_codec *codec, const haul_cell *cell)
{
    switch (codec->type)
    {
        case HAUL_TYPE_BOOL:
        case HAUL_TYPE_INT2:
        case HAUL_TYPE_INT4:
        case HAUL_TYPE_INT8:
            return call_input(codec, psprintf(INT64_FORMAT, (int64) cell->word));
        case HAUL_TYPE_NUMERIC:
            return call_input(codec,
                              psprintf(INT64_FORMAT "e-%u", (int64) cell->word, cell->length));
        case HAUL_TYPE_FLOAT4:
            return DirectFunctionCall1(dtof, Float8GetDatum(cell->real));
        case HAUL_TYPE_FLOAT8:
            return Float8GetDatum(cell->real);
        case HAUL_TYPE_DATE:
        case HAUL_TYPE_TIME:
        case HAUL_TYPE_TIMESTAMP:
        case HAUL_TYPE_TIMESTAMPTZ:
            return call_receive(codec, cell->word);
        default:
            elog(ERROR, "COPY format gave a word for a type that has no such form");
    }
}
