/*
 * schema_dump.c: writes pg_dump's arguments, and runs it.
 *
 * --schema-only would also leave out the values of sequences, large objects and the refreshing of
 * materialized views, so the tables' rows are excluded by name.  Any user of the machine can read
 * a program's arguments, so no password is among them.
 */
#include "cli/clone/schema_dump.h"

#include "cli/common/atomic_file.h"
#include "cli/restore/program.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Each pattern costs pg_dump a query, and becomes a regular expression that must stay small. */
#define NAMES_IN_A_PATTERN 50

/*
 * The leader has the locks already.  If pg_dump waits for one, it is behind a session that waits
 * for the leader, and only that session's giving up can end the wait.
 */
#define LOCK_WAIT "--lock-wait-timeout=60s"

/* Returns the path, in the arena, of a descriptor that child processes are to inherit. */
static const char *
share_descriptor(int file, haul_arena *arena)
{
    if (file < 0 || fcntl(file, F_SETFD, 0) != 0)
        haul_throw_errno("could not make a temporary file for pg_dump");
    return haul_arena_format(arena, "/proc/self/fd/%d", file);
}

/* The value of an option that leads to the very server that the connection has reached. */
static const char *
pinned_value(PGconn *connection, const PQconninfoOption *option)
{
    if (strcmp(option->keyword, "host") == 0)
        return PQhost(connection);
    if (strcmp(option->keyword, "hostaddr") == 0)
        return PQhostaddr(connection);
    if (strcmp(option->keyword, "port") == 0)
        return PQport(connection);

    /* The service's settings are among the options already. */
    if (strcmp(option->keyword, "service") == 0 || strcmp(option->keyword, "password") == 0)
        return NULL;
    return option->val;
}

/*
 * Adds what makes pg_dump connect as the leader has.  Options that have their built-in defaults
 * are left out, since pg_dump's libpq may be too old to know them.  Secrets that have no
 * environment variable, such as sslpassword, go in a service file that exists only in memory.
 */
static void
add_connection(haul_clone_source *source, haul_strings *arguments, haul_strings *environment)
{
    haul_arena *arena = &source->arena;
    PQconninfoOption *options = haul_need(PQconninfo(source->leader));
    haul_buffer conninfo = {0}, secrets = {0};

    for (const PQconninfoOption *option = options; option->keyword != NULL; option++)
    {
        const char *value = pinned_value(source->leader, option);
        bool is_in_environment = option->envvar != NULL && getenv(option->envvar) != NULL;

        if (value == NULL || (option->compiled != NULL && !is_in_environment &&
                              strcmp(value, option->compiled) == 0))
            continue;
        if (option->dispchar[0] == '*' || strncmp(option->keyword, "scram_", 6) == 0)
            haul_putf(&secrets, "%s=%s\n", option->keyword, value);
        else
        {
            haul_putf(&conninfo, "%s=", option->keyword);
            haul_put_escaped(&conninfo, value, '\'', '\\');
            haul_putf(&conninfo, " ");
        }
    }
    if (secrets.length > 0)
    {
        int file = memfd_create("service", 0);
        const char *service = haul_arena_format(arena, "[source]\n%s", secrets.data);

        haul_arena_push(arena, environment, "PGSERVICEFILE=%s", share_descriptor(file, arena));
        haul_write_all(file, service, strlen(service), "a temporary file for pg_dump");
        haul_putf(&conninfo, "service=source");
    }
    if (*PQpass(source->leader) != '\0')
        haul_arena_push(arena, environment, "PGPASSWORD=%s", PQpass(source->leader));
    haul_arena_push(arena, arguments, "--dbname=%s", conninfo.data);
    haul_buffer_free(&secrets);
    haul_buffer_free(&conninfo);
    PQconninfoFree(options);
}

/* Returns a pattern, in the arena, that matches just these names; or any name, if there is none. */
static const char *
pattern_of(const char *const *names, size_t count, haul_arena *arena)
{
    haul_buffer choices = {0};
    const char *pattern;

    if (count == 0)
        return "*";
    for (size_t i = 0; i < count; i++)
    {
        haul_putf(&choices, "%s", i > 0 ? "|" : "");
        haul_put_double_quoted(&choices, names[i]);
    }
    pattern = haul_arena_format(arena, "%s", choices.data);
    haul_buffer_free(&choices);
    return pattern;
}

/* Keeps pg_dump from the tables that -n and -t leave out, which the role may be unable to read. */
static void
add_selection(haul_clone_source *source, haul_strings *arguments)
{
    haul_arena *arena = &source->arena;
    const haul_strings *schemas = &source->selection.schemas, *tables = &source->selection.tables;
    const char *schema_pattern = pattern_of(schemas->items, schemas->count, arena);

    if (tables->count > 0)
        haul_arena_push(arena, arguments, "--table=%s.%s", schema_pattern,
                        pattern_of(tables->items, tables->count, arena));
    else if (schemas->count > 0)
        haul_arena_push(arena, arguments, "--schema=%s", schema_pattern);
}

/* Excludes the rows of every listed table. */
static void
add_exclusions(haul_clone_source *source, haul_strings *arguments)
{
    const haul_clone_tables *tables = &source->tables;

    for (size_t next = 0; next < tables->count;)
    {
        const char *schema = tables->items[next].schema;
        const char *names[NAMES_IN_A_PATTERN];
        size_t count = 0;

        while (count < NAMES_IN_A_PATTERN && next < tables->count &&
               strcmp(tables->items[next].schema, schema) == 0)
            names[count++] = tables->items[next++].name;
        haul_arena_push(&source->arena, arguments, "--exclude-table-data=%s.%s",
                        pattern_of(&schema, 1, &source->arena),
                        pattern_of(names, count, &source->arena));
    }
}

/* Returns a copy of a list, in the arena, that ends with NULL. */
static const char *const *
terminated(const haul_strings *list, haul_arena *arena)
{
    const char **copy = haul_arena_array(arena, list->count + 1, sizeof(*copy));

    for (size_t i = 0; i < list->count; i++)
        copy[i] = list->items[i];
    return copy;
}

const char *
haul_clone_dump_schema(haul_clone_source *source, const char *bindir)
{
    static const char *const fixed[] = {"pg_dump",   "--format=custom", "--compress=0",
                                        "--no-sync", "--no-password",   LOCK_WAIT};
    haul_arena *arena = &source->arena;
    const char *path = share_descriptor(haul_scratch_file(), arena);
    haul_strings arguments = {0}, environment = {0};
    haul_buffer output = {0};

    for (size_t i = 0; i < haul_lengthof(fixed); i++)
        haul_arena_push(arena, &arguments, "%s", fixed[i]);
    haul_arena_push(arena, &arguments, "--file=%s", path);
    haul_arena_push(arena, &arguments, "--snapshot=%s", source->snapshot);
    haul_arena_push(arena, &arguments, "--encoding=%s", source->encoding);
    add_connection(source, &arguments, &environment);
    add_selection(source, &arguments);
    add_exclusions(source, &arguments);
    haul_program_run(&(haul_program_call){.bindir = bindir,
                                          .arguments = terminated(&arguments, arena),
                                          .environment = terminated(&environment, arena)},
                     &output);
    haul_buffer_free(&output);
    return path;
}
