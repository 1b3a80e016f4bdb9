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

#include "core/value/types.h"
#include "server/compat/types.h"
#include "server/types/codec.h"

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
    settings->print_float4 = extra_float_digits > 0 ? float_to_shortest_decimal_bufn : NULL;
    settings->print_float8 = extra_float_digits > 0 ? double_to_shortest_decimal_bufn : NULL;
    return settings;
}

/* Whether timezone_abbreviations leaves the words that the converters know their usual meaning. */
static bool
has_usual_zone_names(void)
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

    for (int i = 0; i < (int) lengthof(words); i++)
    {
        int offset = 0;

        if (haul_zone_abbreviation(i, words[i].word, &offset) != words[i].kind || offset != 0)
            return false;
    }
    return true;
}

/* Fills in the settings that only a column of this type needs. */
static void
prepare_settings(haul_value_settings *settings, haul_type type)
{
    if (!haul_type_is(type, HAUL_CATEGORY_HAS_DATE))
        return;
    if (!settings->usual_zone_names)
        settings->usual_zone_names = has_usual_zone_names();
    if (type == HAUL_TYPE_TIMESTAMPTZ && settings->zone == NULL)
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
} type_facts;

static type_facts
look_up(Oid oid)
{
    HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(oid));
    Form_pg_type row;
    type_facts facts;

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for type %u", oid);
    row = (Form_pg_type) GETSTRUCT(tuple);
    facts =
        (type_facts){row->typinput, row->typoutput, row->typelem, row->typtype == TYPTYPE_DOMAIN};
    ReleaseSysCache(tuple);
    return facts;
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
        constrained = DomainHasConstraints(oid);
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
    prepare_settings(settings, codec->type);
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

    if (!constrained && !OidIsValid(nested))
    {
        array->element = element;
        array->element_oid = oid;
    }
    return OidIsValid(nested) ? HAUL_TYPE_OTHER : element->type;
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
    column->type = codec->type;
    column->element_type =
        OidIsValid(element) ? describe_element(settings, element, codec) : HAUL_TYPE_OTHER;
    column->typmod = codec->typmod;
    column->plain = is_plain(codec->type);
    column->form = HAUL_FORM_TEXT;
    return constrained;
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
