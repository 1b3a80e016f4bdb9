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

/*
 * Appends the options that the user has written, but no password.  libpq's own list would not do,
 * since it has defaults that an older pg_dump does not know.  Secrets that have no environment
 * variable, such as sslpassword, go in a service file that exists only in memory.
 */
static void
put_given_options(haul_clone_source *source, haul_buffer *conninfo, haul_strings *environment)
{
    haul_arena *arena = &source->arena;
    PQconninfoOption *options = PQconninfoParse(source->login.dbname, NULL); /* NULL for a name */
    bool has_service = getenv("PGSERVICE") != NULL;
    haul_strings secrets = {0};
    const char *service;
    int file;

    for (const PQconninfoOption *at = options; at != NULL && at->keyword != NULL; at++)
    {
        if (at->val == NULL || strcmp(at->keyword, "password") == 0)
            continue;
        has_service = has_service || strcmp(at->keyword, "service") == 0;
        if (at->dispchar[0] == '*' || strncmp(at->keyword, "scram_", strlen("scram_")) == 0)
            haul_arena_push(arena, &secrets, "%s=%s", at->keyword, at->val);
        else
            haul_put_conninfo_option(conninfo, at->keyword, at->val);
    }
    PQconninfoFree(options);
    if (secrets.count == 0)
        return;
    if (has_service)
        haul_throw_usage("with a service, put secrets such as sslpassword in the service's file");
    service = haul_arena_format(arena, "[source]\n%s\n", haul_strings_join(arena, &secrets, "\n"));
    file = memfd_create("service", 0);
    haul_arena_push(arena, environment, "PGSERVICEFILE=%s", share_descriptor(file, arena));
    haul_write_all(file, service, strlen(service), "a temporary file for pg_dump");
    haul_put_conninfo_option(conninfo, "service", "source");
}

/* Adds what leads pg_dump to the very server that the leader has reached.  Later options win. */
static void
add_connection(haul_clone_source *source, haul_strings *arguments, haul_strings *environment)
{
    PGconn *leader = source->leader;
    haul_buffer conninfo = {0};

    put_given_options(source, &conninfo, environment);
    haul_put_conninfo_option(&conninfo, "host", PQhost(leader));
    haul_put_conninfo_option(&conninfo, "hostaddr", PQhostaddr(leader));
    haul_put_conninfo_option(&conninfo, "port", PQport(leader));
    haul_put_conninfo_option(&conninfo, "dbname", PQdb(leader));
    haul_arena_push(&source->arena, arguments, "--dbname=%s", conninfo.data);
    haul_buffer_free(&conninfo);
    if (*PQpass(leader) != '\0')
        haul_arena_push(&source->arena, environment, "PGPASSWORD=%s", PQpass(leader));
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
    {
        haul_arena_push(arena, arguments, "--table=%s.%s", schema_pattern,
                        pattern_of(tables->items, tables->count, arena));

        /* That pattern would match other sessions' temporary tables too. */
        haul_arena_push(arena, arguments, "--exclude-table=pg_*.*");
    }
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
