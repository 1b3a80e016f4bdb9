"""ALTER EXTENSION UPDATE leads from every version to what CREATE EXTENSION makes.

A new sql/pg_haul--OLD--NEW.sql is picked up without an edit here.
"""

from harness import ROOT, Cluster

# For each catalog that holds a member of the extension: what defines the member "objid".
DEFINITIONS = {
    "pg_namespace": "SELECT nspacl::text FROM pg_namespace WHERE oid = objid",
    "pg_proc": "SELECT (pg_get_functiondef(oid), proacl)::text FROM pg_proc WHERE oid = objid",
    "pg_am": "SELECT (amhandler, amtype)::text FROM pg_am WHERE oid = objid",
    "pg_type": "SELECT (typtype, typacl)::text FROM pg_type WHERE oid = objid",
    "pg_class": """
        SELECT (relkind, relacl, reloptions, pg_get_viewdef(oid), ARRAY(
                   SELECT (attname, format_type(atttypid, atttypmod), attnotnull, attacl)::text
                   FROM pg_attribute WHERE attrelid = objid AND attnum > 0 AND NOT attisdropped
                   ORDER BY attnum))::text
        FROM pg_class WHERE oid = objid""",
}

# How a made-up earlier version differs, the statement that updates it, and the member concerned.
CHANGES = [
    ("ALTER FUNCTION haul.last_copy() STABLE", "ALTER FUNCTION haul.last_copy() VOLATILE",
     "function haul.last_copy()"),
    ("GRANT CREATE ON SCHEMA haul TO PUBLIC", "REVOKE CREATE ON SCHEMA haul FROM PUBLIC",
     "schema haul"),
    ("ALTER VIEW haul.stats RENAME bytes TO size", "ALTER VIEW haul.stats RENAME size TO bytes",
     "view haul.stats"),
    ("CREATE FUNCTION haul.old() RETURNS int RETURN 1", "DROP FUNCTION haul.old()",
     "function haul.old()"),
]


def members_after(conn, statements):
    """The definition and comment of each member of the extension, by its name."""
    cases = " ".join(f"WHEN '{name}' THEN ({query})" for name, query in DEFINITIONS.items())
    with conn.transaction(force_rollback=True):
        conn.execute(statements)
        rows = conn.execute(f"""
            SELECT pg_describe_object(classid, objid, 0), CASE classid::regclass::text {cases} END,
                   obj_description(objid, classid::regclass::name)
            FROM pg_depend JOIN pg_extension AS e ON refobjid = e.oid
            WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e' AND extname = 'pg_haul'
            """).fetchall()
    assert [name for name, definition, _ in rows if definition is None] == [], "add to DEFINITIONS"
    return {name: details for name, *details in rows}


def differences(conn):
    """For each version that can be installed: the members that are wrong once it is updated."""
    fresh = members_after(conn, "CREATE EXTENSION pg_haul")
    assert {"function haul.last_copy()", "access method haul_blackhole"} < fresh.keys()
    found = {}
    for version, in conn.execute("SELECT version FROM pg_available_extension_versions "
                                 "WHERE name = 'pg_haul'").fetchall():
        updated = members_after(conn, f"CREATE EXTENSION pg_haul VERSION '{version}'; "
                                      "ALTER EXTENSION pg_haul UPDATE")
        found[version] = {name for name in fresh | updated if fresh.get(name) != updated.get(name)}
    return found


def test_every_version_can_be_installed_and_updates_to_a_fresh_installation(server):
    versions = {version for script in (ROOT / "sql").iterdir()
                for version in script.stem.split("--")[1:]}
    with server.connect() as conn:
        assert differences(conn) == dict.fromkeys(versions, set())


def test_an_update_script_that_forgets_a_change_is_noticed(own_installation):
    scripts = own_installation.sharedir / "extension"
    with Cluster(own_installation) as cluster, cluster.connect() as conn:
        current, = conn.execute("SELECT default_version FROM pg_available_extensions "
                                "WHERE name = 'pg_haul'").fetchone()
        # The server installs a version that has no script of its own by way of another.
        (scripts / f"pg_haul--{current}--0.0.sql").write_text(";".join(c[0] for c in CHANGES))
        for forgotten in [None, *CHANGES]:
            (scripts / f"pg_haul--0.0--{current}.sql").write_text(
                ";".join(change[1] for change in CHANGES if change is not forgotten))
            assert differences(conn)["0.0"] == ({forgotten[2]} if forgotten else set())
