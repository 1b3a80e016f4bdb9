"""What the tests of files and of dump share: a way to run the command on bytes that they wrote."""

import json
import subprocess


class Desk:
    """A site whose files are given by their content, and whose table is named t."""

    def __init__(self, site):
        self.site, self.conn, self.folder, self.env = site, site.conn, site.folder, site.env
        self.command = site.cluster.installation.program("pg_haul")

    def save(self, content, name="t.csv"):
        return self.folder / self.site.write(name, content)

    def run(self, *arguments, status=0, **options):
        result = subprocess.run([self.command, *map(str, arguments)], env=self.env, timeout=120,
                                capture_output=True, cwd=self.folder, **options)
        result.said = result.stderr.decode(errors="replace")
        assert result.returncode == status, result.said
        return result

    def rows(self, query="SELECT * FROM t"):
        """Rows as the server prints their values, so that 1.50 differs from 1.5."""
        with self.conn.cursor().copy(f"COPY ({query}) TO STDOUT") as copy:
            return list(copy.rows())

    def load(self, content, *options, name="t.csv", **keywords):
        return self.run("load", self.save(content, name), "-t", "t", *options, **keywords)

    def warnings(self, content, *options, **keywords):
        """Loads under -q, and returns the warnings as one text. Each is printed and in the JSON."""
        result = self.load(content, "-q", "--json", *options, **keywords)
        self.summary = json.loads(result.stdout)
        assert len(self.summary["warnings"]) == result.said.count("warning: ")
        return result.said

    def refuse(self, content, *options, saying, status=4, **keywords):
        """The load fails with a message that has each of `saying`, and leaves no row."""
        said = self.load(content, *options, status=status, **keywords).said
        assert all(words in said for words in saying), said
        exists = self.conn.execute("SELECT to_regclass('t')").fetchone()[0]
        assert not exists if "--create" in options else self.rows() == []

    def sniff(self, content, *options, name="t.csv"):
        return json.loads(self.run("sniff", self.save(content, name), "--json", *options).stdout)

    def columns(self):
        return self.rows("SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute "
                         "WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum")
