/*
 * bind.c: what a column's type means for the field that fills it.
 */
#include "cli/detect/steps.h"

#include "core/format/registry.h"

/* The role of a field that fills a column of this type. */
static haul_field_role
role_of(const haul_file_profile *profile, haul_type type)
{
    static const haul_field_role roles[] = {
        [HAUL_TYPE_BOOL] = HAUL_ROLE_TYPED,      [HAUL_TYPE_INT2] = HAUL_ROLE_INTEGER,
        [HAUL_TYPE_INT4] = HAUL_ROLE_INTEGER,    [HAUL_TYPE_INT8] = HAUL_ROLE_INTEGER,
        [HAUL_TYPE_FLOAT4] = HAUL_ROLE_DECIMAL,  [HAUL_TYPE_FLOAT8] = HAUL_ROLE_DECIMAL,
        [HAUL_TYPE_NUMERIC] = HAUL_ROLE_DECIMAL, [HAUL_TYPE_DATE] = HAUL_ROLE_DATE,
        [HAUL_TYPE_TIMESTAMP] = HAUL_ROLE_DATE,  [HAUL_TYPE_TIMESTAMPTZ] = HAUL_ROLE_DATE,
        [HAUL_TYPE_TIME] = HAUL_ROLE_TYPED,      [HAUL_TYPE_INTERVAL] = HAUL_ROLE_TYPED,
        [HAUL_TYPE_UUID] = HAUL_ROLE_TYPED,      [HAUL_TYPE_JSON] = HAUL_ROLE_TYPED,
        [HAUL_TYPE_JSONB] = HAUL_ROLE_TYPED,     [HAUL_TYPE_INET] = HAUL_ROLE_TYPED,
        [HAUL_TYPE_ARRAY] = HAUL_ROLE_TYPED};
    haul_field_role role = (size_t) type < haul_lengthof(roles) ? roles[type] : HAUL_ROLE_TEXT;

    /* Other formats have their own way to write a number, but JSON for one has none for a date. */
    return profile->delimited || (profile->textual && role == HAUL_ROLE_DATE) ? role
                                                                              : HAUL_ROLE_TEXT;
}

bool
haul_is_read(const haul_file_profile *profile, const haul_column_list *target, size_t field)
{
    return haul_field_is_read(target, profile->field_names[field]) ||
           (profile->header_names != NULL &&
            haul_field_is_read(target, profile->header_names[field]));
}

/*
 * Whether a format must give a type's values as text, for --timezone.  One such as Parquet would
 * itself take a timestamp without a zone for UTC.
 */
static bool
leaves_zone_to_server(const haul_file_profile *profile, haul_type type)
{
    return profile->options->timezone != NULL && type == HAUL_TYPE_TIMESTAMPTZ &&
           !profile->textual && (profile->format->flags & HAUL_FORMAT_BY_NAME) != 0;
}

void
haul_bind(haul_detector *detector, const haul_column_list *target)
{
    haul_file_profile *profile = detector->profile;
    size_t count = profile->field_count;

    profile->columns = haul_arena_array(&profile->arena, count, sizeof(haul_column));
    profile->rules = haul_arena_array(&profile->arena, count, sizeof(haul_field_rule));
    if (profile->field_names == NULL)
        profile->field_names = haul_arena_array(&profile->arena, count, sizeof(char *));
    if (detector->stats == NULL)
        detector->stats = haul_arena_array(&profile->arena, count, sizeof(haul_field_stats));
    for (size_t field = 0; field < count; field++)
    {
        haul_column *column = &profile->columns[field];
        int index = profile->column_of[field];

        *column =
            (haul_column){.name = "", .type_name = "text", .type = HAUL_TYPE_TEXT, .typmod = -1};
        profile->rules[field].role =
            detector->last_field_void && field + 1 == count ? HAUL_ROLE_VOID : HAUL_ROLE_IGNORED;
        if (index != HAUL_NO_COLUMN)
        {
            *column = target->columns[index];
            column->form = HAUL_FORM_TEXT;
            profile->rules[field].role = role_of(profile, column->type);
            profile->has_required |= target->not_null != NULL && target->not_null[index];
            if (profile->field_names[field] == NULL)
                profile->field_names[field] = column->name;
            if (leaves_zone_to_server(profile, column->type))
                column->type = HAUL_TYPE_TEXT;
            if (column->type == HAUL_TYPE_ARRAY &&
                leaves_zone_to_server(profile, column->element_type))
                column->element_type = HAUL_TYPE_TEXT;
        }
        else if (haul_is_read(profile, target, field))
            profile->rules[field].role = HAUL_ROLE_TEXT;
        if (!profile->delimited && profile->header_names[field] != NULL)
            column->name = profile->header_names[field];
    }
}

void
haul_warn_of_idle_options(haul_file_profile *profile)
{
    static const char *const ranges[] = {
        "daterange",    "tsrange",        "tstzrange", "datemultirange",
        "tsmultirange", "tstzmultirange", NULL};
    const haul_file_options *options = profile->options;

    for (size_t field = 0; field < profile->field_count; field++)
    {
        const haul_column *column = &profile->columns[field];
        haul_field_role inner = column->type == HAUL_TYPE_ARRAY
                                    ? role_of(profile, column->element_type)
                                    : HAUL_ROLE_TEXT;
        const char *idle = NULL;

        if (haul_names_include(ranges, column->type_name))
            inner = HAUL_ROLE_DATE;
        if (inner == HAUL_ROLE_DATE && options->date_order != HAUL_ORDER_UNKNOWN)
            idle = "--date-format";
        else if (options->decimal == ',' &&
                 (inner == HAUL_ROLE_DECIMAL || strcmp(column->type_name, "money") == 0))
            idle = "--decimal";
        if (idle != NULL)
            haul_guess(profile, "Write such values as the server reads them.",
                       "%s does not apply to column \"%s\", of type %s", idle, column->name,
                       column->type_name);
    }
}
