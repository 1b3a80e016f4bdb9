"""Loading from s3:// and dumping to it, against a server that checks signatures."""

import gzip
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT, s3
from harness.web import Fault, Proxy, make_certificate
from sites import FAILED, INTERRUPTED, USAGE, numbered, wait_for

ODD_KEYS = ["a b.csv", "a+b.csv", "100%.csv", "%41.csv", "q?x=1&y#z.csv", "é ü/日本.csv",
            "<a>&'\".csv", "~!$(),;=:@^|.csv", "tab\there.csv", "back\\slash.csv"]

# Three parts, of which the last is short.
ROWS = 17_000
LONG_QUERY = f"SELECT n, repeat('x', 1000) FROM generate_series(1, {ROWS}) n"


@pytest.fixture
def site(desk):
    desk.site.sql("CREATE TABLE t (id int, note text)")
    return desk.site


def ids(site):
    return [number for number, _ in site.rows()]


def error(status, code, more="", **headers):
    return Fault((status, headers, f"<Error><Code>{code}</Code>{more}</Error>".encode()))


def once_each(bucket, *pairs):
    """Each fault meets the first request whose method and target have its words."""
    waiting = list(pairs)

    def next_fault(request):
        for words, fault in waiting:
            if all(word in f"{request.method} {request.target}" for word in words.split()):
                waiting.remove((words, fault))
                return fault
        return None

    bucket.proxy.fault = next_fault
    return waiting


# ---- Loading ----

def test_keys_with_odd_names_are_read_by_name_and_from_a_listing(site, bucket):
    urls = [bucket.put(f"a +%é/{key}", numbered(n, n)) for n, key in enumerate(ODD_KEYS)]
    site.load(*urls, "-t", "t")
    assert ids(site) == list(range(len(ODD_KEYS)))
    site.load(bucket.url("a +%é"), "--recursive", "-t", "t", "--truncate")
    assert ids(site) == list(range(len(ODD_KEYS)))


def test_a_folder_of_several_pages_costs_one_request_for_each_key(site, bucket):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: bucket.put(f"d/{n:04}.csv", f"{n},x\n" * (n % 100 == 3)),
                      range(1005)))
    left = once_each(bucket, ("continuation-token", error(503, "SlowDown")),
                     ("continuation-token", Fault(cut_after=100)))
    site.load(bucket.url("d/"), "-t", "t")
    assert ids(site) == list(range(3, 1005, 100)) and not left

    # An empty object is not even fetched.
    assert len([r for r in bucket.proxy.requests if "list-type" not in r.target]) == 11
    assert len([r for r in bucket.proxy.requests if "list-type" in r.target]) == 5


def test_a_bucket_is_a_folder_of_tables(desk, site, bucket):
    site.sql("CREATE TABLE u (LIKE t)")
    bucket.put("t.csv.gz", gzip.compress(numbered(1, 2).encode()))
    bucket.put("u/", "")
    bucket.put("u/1.csv", numbered(3, 3))
    desk.run("load", f"s3://{bucket.name}", "--tables")
    assert site.rows("TABLE t UNION ALL TABLE u") == [(n, f"row {n}") for n in (1, 2, 3)]


def listing(*entries, more=""):
    page = f"<ListBucketResult>{more}{''.join(entries)}</ListBucketResult>"
    return Fault((200, {}, page.encode()))


def test_a_key_beside_its_namesake_and_a_doubled_slash_hide_no_rows(site, web):
    """SeaweedFS cannot hold such keys, so a web server gives the answers that S3 would."""
    def key(name, number):
        web.put(f"b/{name}", numbered(number, number))
        return f"<Contents><Key>{name}</Key><Size>8</Size></Contents>"

    def folder(name):
        return f"<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>"

    pages = {"d%2F": listing(key("d/a", 1), folder("d//"), folder("d/a/")),
             "d%2F%2F": listing(key("d//x+y", 2)), "d%2Fa%2F": listing(key("d/a/z", 3))}
    web.fault = lambda request: pages.get(request.target.partition("prefix=")[2])
    site.env["AWS_ENDPOINT_URL"] = web.origin
    site.load("s3://b/d/", "--recursive", "-t", "t")
    assert ids(site) == [1, 2, 3]


def test_pages_that_overlap_double_no_rows_and_a_circle_of_them_ends(site, web):
    def page(following, *numbers):
        for number in numbers:
            web.put(f"b/d/{number}.csv", numbered(number, number))
        return listing(*(f"<Contents><Key>d/{n}.csv</Key><Size>8</Size></Contents>"
                         for n in numbers),
                       more=f"<NextContinuationToken>{following}</NextContinuationToken>")

    pages = {"": page("a", 1, 2), "a": page("b", 2, 3), "b": page("c", 3), "c": page("", 4)}
    web.fault = lambda r: pages[r.target.partition("token=")[2][:1]] if "?" in r.target else None
    site.env["AWS_ENDPOINT_URL"] = web.origin
    site.load("s3://b/d/", "-t", "t")
    assert ids(site) == [1, 2, 3, 4]
    pages["c"] = page("b", 4)
    assert "incomplete" in site.load("s3://b/d/", "-t", "t", status=FAILED).stderr


@pytest.mark.parametrize("fault, saying", [
    (Fault((200, {}, b"<html></html>")), "no listing"),
    (Fault((200, {}, b"<ListBucketResult><Contents>")), "no listing"),
    (listing(more="<IsTruncated>true</IsTruncated>"), "incomplete"),
    (listing("<Contents><Key>d/</Key><Size>8</Size></Contents>"), "holds data"),
])
def test_a_listing_that_could_hide_rows_fails_the_load(site, web, fault, saying):
    web.fault = lambda request: fault
    site.env["AWS_ENDPOINT_URL"] = web.origin
    assert saying in site.load("s3://b/d/", "-t", "t", status=FAILED).stderr


def test_an_object_that_is_replaced_after_the_listing_fails_the_load(site, bucket):
    bucket.put("d/a.csv", numbered(1, 2))
    bucket.proxy.fault = lambda r: (
        r.path.endswith(".csv") and bucket.put("d/a.csv", numbered(3, 4)) and None)
    assert "changed on the server" in site.load(bucket.url("d/"), "-t", "t", status=FAILED).stderr


def test_what_is_missing_is_named(site, bucket):
    for url, saying in ((bucket.url("gone.csv"), "No such file"),
                        (bucket.url("d/"), "No such file"),
                        ("s3://no-such-bucket/a.csv", "NoSuchBucket"), ("s3://", "no bucket")):
        said = site.load(url, "-t", "t", status=FAILED).stderr
        assert url in said and saying in said


def test_a_presigned_url_needs_no_credentials(site, bucket):
    bucket.put("a b/t.csv", numbered(1, 2))
    s3.isolate(site.env)
    assert site.load(bucket.presigned("a b/t.csv"), "--once").summary["loaded"] == 2
    assert site.load(bucket.presigned("a b/t.csv", 999), "--once").summary["loaded"] == 0
    said = site.load(bucket.presigned("a b/t.csv") + "0", status=FAILED).stderr
    assert "403" in said and "X-Amz" not in said + str(site.rows("TABLE pg_haul_loads"))


# ---- Credentials ----

def test_a_refusal_shows_no_credential(site, bucket):
    url = bucket.put("t.csv", numbered(1, 2))
    site.env["AWS_SECRET_ACCESS_KEY"] = "hush"
    said = site.load(url, status=FAILED).stderr
    assert "403 SignatureDoesNotMatch" in said

    site.env["AWS_SESSION_TOKEN"] = "hush-token"
    bucket.proxy.fault = lambda r: error(400, "InvalidToken", "<Message>hush-token?</Message>")
    said += site.load(url, status=FAILED).stderr
    assert "x-amz-security-token" in bucket.proxy.requests[-1].headers["authorization"]
    said += site.load("s3://id:hush/x@bucket/t.csv", status=USAGE).stderr
    assert "InvalidToken" in said and "hush" not in said and s3.KEY_ID not in said


def test_without_credentials_requests_go_unsigned(site, bucket):
    del site.env["AWS_ACCESS_KEY_ID"], site.env["AWS_SECRET_ACCESS_KEY"]
    assert "No credentials" in site.load(bucket.put("t.csv", "1,a\n"), status=FAILED).stderr
    assert not any("authorization" in request.headers for request in bucket.proxy.requests)


def test_settings_come_from_the_profile_files(site, bucket, s3_server):
    """AWS_ENDPOINT_URL stays, so that a fault here cannot lead to the default endpoint."""
    certificate = make_certificate(site.folder / "own.pem")
    with Proxy(s3_server.port, certificate) as secure:
        site.write(".aws/credentials", "[default]\naws_access_key_id=other\n\n[ work ] # ours\r\n"
                   f"aws_access_key_id = {s3.KEY_ID}\r\naws_secret_access_key={s3.SECRET}\r\n")
        site.write(".aws/config", "[default]\nregion = us-west-1\n[profile  work]\n"
                   f"region = ap-south-1 ; near\ns3 =\n  region = no\nca_bundle = {certificate}\n"
                   "[profile role]\nrole_arn = arn\n")
        site.env = {name: value for name, value in site.env.items() if not name.startswith("AWS_")}
        site.env.update(HOME=str(site.folder), AWS_PROFILE="work", AWS_ENDPOINT_URL=secure.origin)
        site.load(url := bucket.put("t.csv", numbered(1, 2)))
        assert ids(site) == [1, 2] and "/ap-south-1/" in secure.requests[0].headers["authorization"]
        for profile, saying in (("role", "uses role_arn"), ("wrok", "no keys"),
                                ("default", "only one of")):
            site.env["AWS_PROFILE"] = profile
            assert saying in site.load(url, status=FAILED).stderr


@pytest.mark.parametrize("lines", ["endpoint_url = {}/", "s3 =\n  endpoint_url = {}",
                                   "services = own\n[services own]\ns3 =\n  endpoint_url = {}"])
def test_an_endpoint_comes_from_the_profile(site, web, lines):
    """If the setting were missed, the request would end at the proxy, which is `web` too."""
    web.put("b/t.csv", numbered(1, 2))
    site.write("config", f"[default]\n{lines.format(web.origin)}\n")
    del site.env["AWS_ENDPOINT_URL"]
    site.env.update(AWS_CONFIG_FILE=str(site.folder / "config"), https_proxy=web.origin)
    site.load("s3://b/t.csv")
    assert ids(site) == [1, 2]


def test_a_bucket_in_another_region_is_asked_again_for_that_region(site, bucket):
    bucket.proxy.fault = lambda r: None if "/sa-east-1/" in r.headers["authorization"] else error(
        301, "PermanentRedirect", **{"x-amz-bucket-region": "sa-east-1"})
    site.load(bucket.put("t.csv", numbered(1, 2)))
    assert sum(s3.REGION in r.headers["authorization"] for r in bucket.proxy.requests) == 1


def test_no_credential_follows_a_redirect(desk, site, bucket, web):
    site.env["AWS_SESSION_TOKEN"] = "hush"
    target = web.put("t.csv", numbered(1, 2))
    bucket.proxy.fault = lambda request: Fault((307, {"location": target}, b""))
    site.load(bucket.url("t.csv"))
    bucket.proxy.fault = lambda r: Fault((307, {"location": target if "far" in r.path else "/far"},
                                          b""))
    site.load(bucket.url("t.csv"), "--truncate")
    moved = [request for request in bucket.proxy.requests if request.path == "/far"]
    assert moved and not any("authorization" in request.headers for request in moved)
    assert "does not follow" in dump(desk, bucket.url("t.csv"), "TABLE t", status=FAILED).said
    assert ids(site) == [1, 2]
    assert {name for request in web.requests for name in request.headers} <= {
        "host", "accept", "accept-encoding", "user-agent", "range", "if-match"}


# ---- Dumping ----

def dump(desk, url, query=LONG_QUERY, **options):
    return desk.run("dump", "--query", query, "-o", url, **options)


@pytest.mark.parametrize("query", ["SELECT 1, 'é'", "SELECT 1 WHERE false"])
def test_a_small_dump_equals_the_local_file(desk, bucket, query):
    dump(desk, bucket.url("a +%é?/#.csv"), query)
    dump(desk, "local.csv", query)
    assert bucket.get("a +%é?/#.csv") == (desk.folder / "local.csv").read_bytes()
    assert bucket.uploads() == []


def test_a_large_dump_outlasts_errors_and_appears_only_when_whole(desk, bucket):
    left = once_each(bucket, ("POST uploads", error(503, "SlowDown")),
                     ("partNumber=1", Fault(cut_after=-1)),
                     ("partNumber=2", error(400, "RequestTimeout")),
                     ("POST uploadId", error(200, "InternalError")))
    next_fault, seen = bucket.proxy.fault, []
    bucket.proxy.fault = lambda request: seen.extend(bucket.keys()) or next_fault(request)
    dump(desk, bucket.url("big one.csv"))
    dump(desk, "local.csv")
    assert bucket.get("big one.csv") == (desk.folder / "local.csv").read_bytes()
    assert (left, seen, bucket.uploads()) == ([], [], [])


@pytest.mark.long
def test_parts_beyond_the_budget_of_memory_wait_in_temporary_files(desk, bucket):
    """Twelve files of 7 MB are written side by side. One is sent twice."""
    left = once_each(bucket, ("PUT k%3D7/", Fault(cut_after=-1)))
    arguments = ["dump", "--partition-by", "k", "--query",
                 "SELECT n % 12 AS k, repeat(md5(n::text), 32) FROM generate_series(1, 84000) n"]
    desk.run(*arguments, "-o", bucket.url("out/"))
    desk.run(*arguments, "-o", "out/")
    assert len(bucket.keys()) == 12 and not left
    assert all(bucket.get(key) == (desk.folder / key).read_bytes() for key in bucket.keys())
    desk.env["TMPDIR"] = str(desk.folder / "missing")
    assert "temporary" in desk.run(*arguments, "-o", bucket.url("more/"), status=FAILED).said


@pytest.mark.parametrize("cause", ["query", "part", "completion", "interrupt"])
def test_a_dump_that_fails_leaves_the_old_object_and_no_parts(desk, bucket, cause):
    url = bucket.put("t.csv", "old")
    left = once_each(bucket, *{"query": [], "part": [("partNumber=2", error(403, "AccessDenied"))],
                               "completion": [("POST uploadId", error(200, "InvalidPart"))],
                               "interrupt": [("partNumber=2", Fault(cut_after=-1, stalls=True))]
                               }[cause])
    query = LONG_QUERY + (f" WHERE 1 / (n - {ROWS}) < 9" if cause == "query" else "")
    with subprocess.Popen([desk.command, "dump", "--query", query, "-o", url], env=desk.env) as run:
        if cause == "interrupt":
            wait_for(lambda: not left, "the second part")
            assert bucket.uploads() == ["t.csv"]
            run.send_signal(signal.SIGINT)
        assert run.wait(60) in ((INTERRUPTED,) if cause == "interrupt" else (FAILED, 4))
    assert any("partNumber=1" in request.target for request in bucket.proxy.requests)
    assert (bucket.get("t.csv"), bucket.uploads()) == (b"old", [])


@pytest.mark.any_major
def test_the_parts_that_s3_allows_hold_its_largest_object(folder):
    """S3 takes 10,000 parts of 5 MiB to 5 GiB each, and objects of 5 TiB."""
    subprocess.run(["cc", "-xc", "-", "-o", folder / "parts", f"-I{ROOT}/src", f"-I{ROOT}/include"],
                   check=True, text=True, input="""
        #include "cli/net/upload.h"
        #include <stdio.h>
        int main(void) {
            for (unsigned n = 1; n <= HAUL_MOST_PARTS; n++) printf("%lu ", haul_part_bytes(n));
        }""")
    sizes = list(map(int, subprocess.check_output([folder / "parts"]).split()))
    assert len(sizes) <= 10_000 and 5 << 20 <= min(sizes) and max(sizes) <= 5 << 30
    assert sum(sizes) >= 5 << 40
