/*
 * copy_sql.c: words the COPY statements of a feed.
 */
#include "cli/send/copy_sql.h"

#include "cli/merge/stage.h"

static void
put_column_option(haul_buffer *sql, const haul_feed *feed, const haul_option *option)
{
    bool any = false;

    for (size_t i = 0; i < feed->loaded_count; i++)
        if (option->columns[feed->strands[i].field])
        {
            haul_putf(sql, any ? ", " : ", %s (", option->name);
            haul_putf(sql, "%s", feed->strands[i].sql_name);
            any = true;
        }
    haul_putf(sql, "%s", any ? ")" : "");
}

static void
put_verbatim_options(haul_buffer *sql, const haul_feed *feed)
{
    const haul_setup *setup = &feed->input->setup;

    haul_putf(sql, "%s", feed->input->format->name);
    for (const haul_option *option = setup->options; option < setup->options + setup->option_count;
         option++)
        if (option->value == NULL)
            put_column_option(sql, feed, option);
        else if (strcmp(option->name, "header") != 0)
        {
            haul_putf(sql, ", %s ", option->name);
            haul_put_literal(sql, option->value);
        }
    if (*feed->verbatim_header != '\0')
        haul_putf(sql, ", HEADER");
}

char *
haul_copy_sql(const haul_feed *feed, haul_wire wire, const bool *left_out)
{
    const haul_load *load = feed->load;
    haul_buffer sql = {0};
    const char *before = "(";

    haul_putf(&sql, "COPY %s ",
              load->stage != NULL ? HAUL_STAGE_TABLE : load->destination.relation.sql_name);
    for (size_t i = 0; i < feed->strand_count; i++)
        if (left_out == NULL || !left_out[i])
        {
            haul_putf(&sql, "%s%s", before, feed->strands[i].sql_name);
            before = ", ";
        }
    haul_putf(&sql, ") FROM STDIN (FORMAT ");
    if (wire == HAUL_WIRE_VERBATIM)
        put_verbatim_options(&sql, feed);
    else
        haul_putf(&sql, wire == HAUL_WIRE_BINARY ? "binary" : "text");
    if (wire == HAUL_WIRE_TEXT && feed->server_takes_marker)
        haul_putf(&sql, ", DEFAULT '%s'", feed->default_marker);
    haul_putf(&sql, "%s)", load->freezes ? ", FREEZE" : "");
    return sql.data;
}
