"""Loading from http:// and https://, from servers that are sound, limited and broken."""

import base64
import gzip
import io
import itertools
import random
import signal
import zipfile

import pytest

from harness.web import Fault, WebServer, make_certificate
from sites import FAILED, INTERRUPTED, REFUSED, REJECTS, USAGE, numbered, wait_for

# Longer than the first range, and than the start that a download keeps.
MANY = 120_000
LARGE = ("id,note\n" + numbered(1, MANY)).encode()
SMALL = "id,note\n" + numbered(1, 3)
SERVERS = {
    "ranges": {},
    "weak-tag": {"validator": "weak"},
    "date": {"validator": "date"},
    "no-ranges": {"has_ranges": False},
    "no-version": {"validator": None},
    "chunked": {"has_ranges": False, "headers": {"transfer-encoding": "chunked"}},
}


@pytest.fixture
def site(desk):
    desk.site.sql("CREATE TABLE t (id int, note text)")
    return desk.site


def assert_loaded(site, count):
    assert site.rows("SELECT count(*), count(DISTINCT id) FILTER (WHERE note = 'row ' || id) "
                     "FROM t") == [(count, count)]


def data_requests(web):
    """Those that are neither for a file's first byte alone, nor for a file of reasons."""
    return [request for request in web.requests if not request.path.endswith(".reasons")
            and request.headers.get("range") != "bytes=0-0"]


def in_turn(web, *faults):
    """Each fault meets one request for data. A function is called first, and gives the fault."""
    waiting = list(faults)

    def next_fault(request):
        if not waiting or not any(request is other for other in data_requests(web)):
            return None
        fault = waiting.pop(0)
        return fault() if callable(fault) else fault

    web.fault = next_fault
    return waiting


@pytest.mark.parametrize("kind", SERVERS)
def test_a_cut_download_is_resumed_and_loaded_once(site, web, kind):
    vars(web).update(SERVERS[kind])
    cuts = [Fault(cut_after=700_000), Fault(cut_after=300_001)]
    web.fault = lambda r: cuts.pop() if cuts and r.path == "/t.csv" and (
        kind == "chunked" or r.headers.get("range") != "bytes=0-0") else None
    url = web.put("t.csv", LARGE)
    assert "trying again" in site.load(url, "--once").stderr
    assert not cuts
    if kind == "ranges":
        assert data_requests(web)[1].headers["range"].startswith("bytes=300001-")
    assert site.load(url, "--once").summary["loaded"] == 0
    assert_loaded(site, MANY)


def test_a_compressed_file_makes_a_table_named_after_its_path(desk, web):
    url = web.put("my dir/Sales.csv.gz", gzip.compress(LARGE, 1)).replace("%20", " ")
    assert b"CREATE TABLE" in desk.run("sniff", f"{url}?version=2#top").stdout
    desk.run("load", f"{url}?version=2#top", "--create")
    assert desk.rows("SELECT count(*), max(id) FROM sales") == [(str(MANY), str(MANY))]
    assert web.requests[0].target == "/my%20dir/Sales.csv.gz?version=2"


@pytest.mark.parametrize("kind", ["ranges", "no-ranges", "chunked"])
def test_a_zip_is_a_folder_on_any_server(site, web, kind):
    vars(web).update(SERVERS[kind])
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", LARGE)
        archive.writestr("b.csv", "id,note\n" + numbered(MANY + 1, MANY + 2))
    web.fault = lambda r: None if r.target.endswith("?sig=1") else Fault((403, {}, b""))
    site.load(web.put("t.zip", packed.getvalue()) + "?sig=1", "-t", "t")
    assert_loaded(site, MANY + 2)


@pytest.mark.parametrize("kind", ["ranges", "no-ranges", "chunked"])
def test_an_empty_file_has_no_rows(site, web, kind):
    vars(web).update(SERVERS[kind])
    assert site.load(web.put("t.csv", "")).summary["read"] == 0


def test_a_download_whose_end_is_not_marked_is_loaded_with_a_warning(site, web):
    web.has_ranges, web.headers = False, {"connection": "close"}
    assert "would look whole" in site.load(web.put("t.csv", SMALL)).summary["warnings"][0]
    assert len(data_requests(web)) == 0, "the first response is the only one"
    assert_loaded(site, 3)


def test_passing_errors_and_a_stall_are_outlasted(site, web):
    site.env["PG_HAUL_HTTP_TIMEOUT"] = "0.3"
    left = in_turn(web, Fault((503, {}, b"busy")), Fault(cut_after=9, stalls=True),
                   Fault((429, {}, b"")))
    said = site.load(web.put("t.csv", SMALL)).stderr
    assert not left and "503 Service Unavailable" in said and "silent for 0.3 s" in said
    assert_loaded(site, 3)


@pytest.mark.parametrize("fault, saying, attempts", [
    (Fault((503, {}, b"")), "503 Service Unavailable, at the last of 2 attempts", 2),
    (Fault(cut_after=0), "the connection was cut", 2),
    (Fault((403, {}, b"")), "403 Forbidden", 1),
    (Fault((404, {}, b"")), "404 Not Found", 1),
])
def test_an_error_that_lasts_fails_the_load(site, web, fault, saying, attempts):
    site.env["PG_HAUL_HTTP_ATTEMPTS"] = "2"
    in_turn(web, None, *[fault] * 9)
    assert saying in site.load(web.put("t.csv", LARGE), status=FAILED).stderr
    assert len(data_requests(web)) == 1 + attempts
    assert_loaded(site, 0)


@pytest.mark.parametrize("kind", ["ranges", "weak-tag", "date", "no-ranges"])
def test_a_file_that_changes_fails_the_load(site, web, kind):
    vars(web).update(SERVERS[kind])
    in_turn(web, Fault(cut_after=500_000), lambda: web.put("t.csv", LARGE.upper()) and None)
    assert "changed on the server" in site.load(web.put("t.csv", LARGE), status=FAILED).stderr
    assert_loaded(site, 0)


@pytest.mark.parametrize("status, headers, saying", [
    (206, {"content-range": f"bytes 0-{len(SMALL) - 1}/{len(SMALL)}"}, "not as long"),
    (206, {"content-range": f"bytes 8-{len(SMALL) - 1}/{len(SMALL)}"}, "another range"),
    (206, {}, "another range"),
    (206, {"content-range": f"bytes 0-7/{len(SMALL)}"}, "another range"),
    (200, {"connection": "close"}, "not as long"),
    (200, {}, "changed on the server"),
])
def test_a_response_with_other_bytes_than_were_asked_for_fails(site, web, status, headers, saying):
    url = web.put("t.csv", SMALL)
    headers = {**headers, "etag": f'"{web.files["/t.csv"][1]}"'}
    in_turn(web, Fault((status, headers, SMALL[:16].encode())))
    assert saying in site.load(url, status=FAILED).stderr
    assert_loaded(site, 0)


@pytest.mark.parametrize("habit", ["416", "200", "200-unmarked", "200-unversioned", "own-size"])
def test_a_server_that_mistreats_ranges_loses_no_rows(site, web, habit):
    def mistreat(request):
        status, headers, body = web.answer(request)
        if status != 206:
            return None
        if habit == "own-size":
            headers["content-range"] = f"bytes 0-{len(body) - 1}/{len(body)}"
        headers.pop({"200-unmarked": "content-range", "200-unversioned": "etag"}.get(habit), None)
        return Fault((416, {}, b"") if habit == "416" else
                     (206 if habit == "own-size" else 200, headers, body))

    web.fault = mistreat
    site.load(web.put("t.csv", SMALL))
    assert_loaded(site, 3)


@pytest.mark.parametrize("headers", [{"etag": 'W/"same"'}, dict.fromkeys(
    ("date", "last-modified"), "Thu, 01 Jan 2026 00:00:00 GMT")])
def test_answers_that_are_made_anew_are_not_joined(site, web, headers):
    rows = numbered(1, 4).splitlines(keepends=True)
    cuts = [16, 16]

    def rotate(request):
        rows.append(rows.pop(0))
        return Fault((200, headers, "".join(rows).encode()), cuts.pop() if cuts else None)

    web.fault = lambda request: rotate(request) if request.path == "/t.csv" else None
    site.load(f"{web.origin}/t.csv", "--no-header")
    assert_loaded(site, 4)


def test_a_content_encoding_is_undone_or_named(site, web):
    web.headers = {"content-encoding": "gzip"}
    site.load(url := web.put("t.csv", gzip.compress(SMALL.encode())))
    web.headers = {"content-encoding": "br"}
    assert 'Content-Encoding "br"' in site.load(url, status=FAILED).stderr
    assert {request.headers["accept-encoding"] for request in web.requests} == {"identity"}
    assert_loaded(site, 3)


def test_a_load_that_failed_is_resumed(site, web):
    url = web.put("t.csv", LARGE)
    site.sql("ALTER TABLE t ADD CONSTRAINT small CHECK (id < 100000)")
    site.load(url, "--commit-every", "40000", status=4)
    site.sql("ALTER TABLE t DROP CONSTRAINT small")
    assert site.load(url, "--commit-every", "40000", "--resume").summary["loaded"] == 40_000
    assert_loaded(site, MANY)


def test_an_interrupt_ends_a_stalled_download(site, web):
    left = in_turn(web, None, Fault(cut_after=5, stalls=True))
    process = site.start(web.put("t.csv", LARGE))
    wait_for(lambda: not left, "the stall")
    process.send_signal(signal.SIGINT)
    site.finish(process, INTERRUPTED)
    assert_loaded(site, 0)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_a_bad_row_ends_a_load_whose_download_has_stalled(site, web, name):
    site.env["PG_HAUL_HTTP_TIMEOUT"] = "1000"
    content = b"id,note\n" + b"".join(
        b"%d,%s\n" % (n, random.Random(n).randbytes(500).hex().encode()) for n in range(12_000))
    content = content.replace(b"\n3000,", b"\nx,")
    content = gzip.compress(content, 1) if name.endswith(".gz") else content
    in_turn(web, None, Fault(cut_after=len(content) * 7 // 10, stalls=True))
    assert "line 3002" in site.load(web.put(name, content), "-j2", status=4).stderr


# ---- Secrets ----

def with_login(url, login):
    return url.replace("://", f"://{login}@")


@pytest.mark.parametrize("typed", ["hush%40up/x", "hush@up%2Fx"])
def test_a_password_and_a_query_are_sent_but_neither_shown_nor_stored(site, web, typed):
    url = with_login(web.put("t.csv", SMALL + "x,bad\n"), f"ann:{typed}") + "?key=hush"
    outcome = site.load(url, "--once", "--rejects", "bad.csv", "--verbose", status=REJECTS)
    assert {(r.headers["authorization"], r.target.partition("?")[2]) for r in web.requests} == {
        ("Basic " + base64.b64encode(b"ann:hush@up/x").decode(), "key=hush")}
    shown = [outcome, site.read("bad.csv.reasons"), site.rows("TABLE pg_haul_loads"),
             site.load(url.replace("t.csv", "gone.csv"), status=FAILED),
             site.load(url, "--tables", status=USAGE), site.load(url, url, "-t", "none", status=1)]
    assert "hush" not in str(shown) and f"{web.origin}/t.csv" in shown[1]


def test_the_secrets_of_a_url_without_a_path_stay_with_its_host(site, web):
    web.put("", SMALL)
    site.load(f"{web.origin}?key=hush", "-t", "t")
    assert {request.path for request in web.requests} == {"/", "/.reasons"}
    assert_loaded(site, 3)


@pytest.mark.parametrize("scheme", ["htp://", "ht tp://"])
def test_a_proxy_that_is_mistyped_shows_no_password(site, web, scheme):
    site.env["PG_HAUL_HTTP_ATTEMPTS"] = "1"
    site.env["http_proxy"] = with_login(web.origin, "ann:hush").replace("http://", scheme)
    said = site.load(web.put("t.csv", SMALL), status=FAILED).stderr
    assert "proxy" in said and "hush" not in said


def test_a_redirect_is_followed_without_the_password(site, web):
    web.put("t.csv", SMALL)
    web.fault = lambda r: Fault((302, {"location": "/t.csv"}, b"")) if r.path == "/old" else None
    site.load(with_login(f"{web.origin}/old?key=1", "ann:hu%2Fs%40h"), "-t", "t")
    assert {(r.target, "authorization" in r.headers) for r in web.requests
            if "reasons" not in r.target} == {("/old?key=1", True), ("/t.csv", False)}
    assert_loaded(site, 3)


def test_a_password_is_not_sent_with_the_next_url(site, web):
    site.load(with_login(web.put("a.csv", SMALL), "ann:hush"), web.put("b.csv", SMALL), "-t", "t")
    assert {(r.path[:2], "authorization" in r.headers) for r in web.requests} == {
        ("/a", True), ("/b", False)}


@pytest.mark.parametrize("target, saying", [("/t.csv", "more than 10 times"),
                                            ("file:///dev/null", "other than HTTP")])
def test_a_redirect_to_no_file_fails(site, web, target, saying):
    web.fault = lambda request: Fault((307, {"location": target}, b""))
    assert saying in site.load(f"{web.origin}/t.csv", status=FAILED).stderr


def test_urls_are_told_apart_by_their_query_but_not_by_its_signature(site, web):
    days = {"1": numbered(1, 2), "2": numbered(3, 4), "3": numbered(5, 6)}
    web.fault = lambda r: Fault((200, {}, days[r.target.split("day=")[1][0]].encode()))
    signatures = itertools.count()

    def load(*wanted, status=0):
        return site.load(*(f"{web.origin}/t.csv?day={day}&sig={next(signatures)}"
                           for day in wanted), "-t", "t", "--once", status=status).summary

    assert load("1", "2")["loaded"] == 4
    assert load("2", "3")["loaded"] == 2
    assert_loaded(site, 6)
    days["3"] = numbered(7, 8)
    load("3", status=REFUSED)


def test_a_parameter_with_a_short_name_is_no_signature_by_itself(site, web):
    web.fault = lambda r: Fault((200, {}, numbered(*[int(r.target[-1])] * 2).encode()))
    for state in "12":
        site.load(f"{web.origin}/t.csv?st={state}", "--once", "--no-header")
    assert_loaded(site, 2)


# ---- Rejects ----

def test_a_file_of_rejects_is_read_by_the_reasons_beside_it(site, web):
    site.load(site.write("t.csv", "id,note\n1,row 1\nx,NIL\n"), "--null", "NIL", "--rejects",
              "bad.csv", status=REJECTS)
    web.put("bad.csv.reasons", site.read("bad.csv.reasons"))
    site.load(web.put("bad.csv", site.read("bad.csv").replace("x,", "2,")), "-t", "t")
    assert site.rows() == [(1, "row 1"), (2, None)]


def test_a_server_may_refuse_to_say_whether_there_are_reasons(site, web):
    web.fault = lambda r: Fault((403, {}, b"")) if r.path.endswith(".reasons") else None
    assert site.load(web.put("t.csv", SMALL), "-q").stderr == ""
    assert_loaded(site, 3)


def test_rejects_dumps_and_restores_take_no_url(desk, site, web):
    url = with_login(f"{web.origin}/out.csv", "ann:hush")
    said = desk.load(SMALL, "--rejects", url, status=USAGE).said
    said += desk.run("dump", "-t", "t", "-o", url, status=USAGE).said
    said += desk.run("dump", "-t", "t", "-o", url.replace(".csv", "/"), status=USAGE).said
    said += desk.run("restore", url, "-d", "none", status=FAILED).said
    assert "on this machine" in said
    assert "hush" not in said and site.files() == ["t.csv"]


# ---- HTTPS ----

@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE"])
def test_a_certificate_needs_an_authority_that_the_user_trusts(site, variable):
    with WebServer(certificate := make_certificate(site.folder / "own.pem")) as secure:
        url = secure.put("t.csv", LARGE)
        assert "SSL_CERT_FILE" in site.load(url, status=FAILED).stderr
        assert secure.requests == []
        site.env[variable] = str(certificate)
        in_turn(secure, Fault(cut_after=100_000))
        site.load(url)
    assert_loaded(site, MANY)


def test_a_certificate_for_another_host_is_refused(site):
    certificate = make_certificate(site.folder / "own.pem", "DNS:other.invalid")
    site.env["SSL_CERT_FILE"] = str(certificate)
    with WebServer(certificate) as secure:
        assert "subject name" in site.load(secure.put("t.csv", SMALL), status=FAILED).stderr
        assert secure.requests == []


def test_a_redirect_from_https_to_http_is_refused(site, web):
    site.env["SSL_CERT_FILE"] = str(certificate := make_certificate(site.folder / "own.pem"))
    with WebServer(certificate) as secure:
        secure.fault = lambda request: Fault((302, {"location": web.put("t.csv", SMALL)}, b""))
        assert "not secure" in site.load(f"{secure.origin}/t.csv", status=FAILED).stderr
    assert web.requests == []


# ---- Parquet and Arrow ----

@pytest.fixture
def columnar(desk, installation):
    """columnar(suffix) is a file with the columns of t, and a large one between them."""
    if not (installation.pkglibdir / "pg_haul/pg_haul_arrow").exists():
        pytest.skip("Apache Arrow is not installed")

    def make(suffix):
        desk.run("dump", "-o", f"wide.{suffix}", "--query",
                 "SELECT n AS id, (SELECT string_agg(sha512((n * 99 + k)::text::bytea), '') "
                 "FROM generate_series(1, 32) k) AS blob, 'row ' || n AS note "
                 "FROM generate_series(1, 2000) n")
        return (desk.folder / f"wide.{suffix}").read_bytes()

    return make


def test_only_the_wanted_columns_of_a_parquet_file_are_fetched(site, web, columnar):
    content = columnar("parquet")
    site.env["TMPDIR"] = str(site.folder / "missing")
    site.load(web.put("t.parquet", content), "--columns", "id=id,note=note")
    assert_loaded(site, 2000)
    assert sum(request.answered for request in web.requests) < len(content) / 3


@pytest.mark.parametrize("suffix, kind", [("parquet", "ranges"), ("parquet", "no-ranges"),
                                          ("arrow", "ranges"), ("parquet", "chunked")])
def test_a_columnar_file_loads_as_the_local_one_does(desk, web, columnar, suffix, kind):
    vars(web).update(SERVERS[kind])
    in_turn(web, None, Fault(cut_after=10))
    desk.run("load", web.put("far", columnar(suffix)), "--create")
    desk.run("load", f"wide.{suffix}", "--create")
    assert desk.rows("SELECT count(*) FROM far NATURAL JOIN wide") == [("2000",)]


def test_a_parquet_file_that_changes_fails_the_load(site, web, columnar):
    content = columnar("parquet")
    in_turn(web, None, lambda: web.put("t.parquet", content[::-1]) and None)
    assert "changed on the server" in site.load(web.put("t.parquet", content), status=1).stderr
