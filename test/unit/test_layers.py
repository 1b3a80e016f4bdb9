"""Checks the structure of the product's C, from its includes and the symbols of its objects.

These tests start no server. docs/internals/README.md gives the reasons for the rules.
"""

import os
import re
import subprocess
from collections import defaultdict
from pathlib import PurePosixPath

import pytest

from harness import ROOT, make

pytestmark = pytest.mark.any_major

# Each layer, and the layers directly below it. A layer may use all that lie below it, however far.
# A file belongs to the longest path here that holds it; each folder of formats/ is a layer too.
LAYERS = {
    "src/server/hook.c": ["src/server/copy/from", "src/server/copy/to", "src/server/insert"],
    "src/server/insert": ["src/server/copy"],
    "src/server/copy/from": ["src/server/copy", "src/server/upsert"],
    "src/server/upsert": ["src/server/writer"],
    "src/server/copy/to": ["src/server/copy"],
    "src/server/copy": ["src/server/writer"],
    "src/server/writer": ["src/server/defaults", "src/server/expression",
                          "src/server/foreign_key", "src/server/heap", "src/server/index"],
    "src/server/foreign_key": ["src/server/runtime"],
    "src/server/heap": ["src/server/types"],
    "src/server/index": ["src/server/types"],
    "src/server/defaults": ["src/server/types"],
    "src/server/expression": ["src/server/types"],
    "src/server/types": ["src/server/runtime"],
    "src/server/runtime": ["src/server/compat"],
    "src/server/compat": ["src/core"],

    "src/cli/commands": ["src/cli/send", "src/cli/merge", "src/cli/schema", "src/cli/clone"],
    "src/cli/clone": ["src/cli/restore"],
    "src/cli/restore": ["src/cli/db"],
    "src/cli/send": ["src/cli/rejects"],
    "src/cli/merge": ["src/cli/rejects"],
    "src/cli/schema": ["src/cli/detect"],
    "src/cli/rejects": ["src/cli/input", "src/cli/db"],
    "src/cli/detect": ["src/cli/input", "src/cli/db"],
    "src/cli/input": ["src/cli/net"],
    "src/cli/net": ["src/cli/common"],
    "src/cli/db": ["src/cli/common"],
    "src/cli/common": ["src/core"],

    "src/core": ["src/support"],
    "src/support": ["include"],
    "include": [],
}
BELOW_A_PLUG_IN = ["src/support"]

# Files, without their suffix, that may use one more layer than their neighbours.
EXCEPTIONS = {"src/cli/input/remote_reader": "src/cli/db"}

LIBRARIES = ("src/core/", "src/support/")
WRITER_AND_BELOW = ("src/server/writer/", "src/server/foreign_key/", "src/server/heap/",
                    "src/server/index/")
PARSER_HEADER = "commands/copyfrom_internal.h"
PARSER_FILES = {"src/server/copy/from/server_parser.c", "src/server/compat/copy_from.h"}
PLUG_IN_ENTRY = "haul_format_entry"

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)
COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)

# clang-format starts a line with the name of a function that is being defined.
DEFINITION = re.compile(r"""
    ^(haul_\w+)\(
  | \b(?:struct|union|enum)\s+(haul_\w+)\s*\{
  | ^\}[^;\n]*?\b(haul_\w+);
  | ^typedef\s[^;{(]*\(\*?(haul_\w+)\)
  | ^typedef\s(?!struct|union)[^;{(]*?\b(haul_\w+)\s*[;(\[]
""", re.MULTILINE | re.VERBOSE)


# ---- The tree, as {path: text}, and graphs, as {path: {path that it uses: how}} ----

@pytest.fixture(scope="module")
def tree():
    return {str(path.relative_to(ROOT)): path.read_text()
            for folder in ("src", "formats", "include") for path in (ROOT / folder).rglob("*")
            if path.suffix in (".c", ".cc", ".h")}


@pytest.fixture(scope="module")
def symbols(tree):
    """For each source, the global symbols that its object defines, and those that it lacks."""
    make()
    folders = [make(f"print-{name}").strip() for name in ("OUT", "SHARED")]
    not_built = make("print-LINT_UNREADABLE").split()
    found = {}
    for source in tree:
        if source.endswith(".h") or source in not_built:
            continue
        name = PurePosixPath(source).with_suffix(".o")
        built, = (path for folder in folders if (path := ROOT / folder / name).exists())
        rows = [line.split() for line in
                subprocess.check_output(["nm", "-P", "-g", built], text=True).splitlines()]
        found[source] = ({row[0] for row in rows if row[1] in "TDBR"},
                         {row[0] for row in rows if row[1] == "U"})
    return found


def include_graph(tree):
    """A header from outside the tree is a leaf, under the name by which it is included."""
    def resolve(name, path):
        places = (os.path.normpath(f"{folder}/{name}")
                  for folder in (os.path.dirname(path), "src", "include"))
        return next((place for place in places if place in tree), name)

    return {path: {resolve(name, path): "#include" for name in INCLUDE.findall(text)}
            for path, text in tree.items()}


def call_graph(symbols):
    """A symbol comes from the nearest object of the same program, or else from a library."""
    definers = defaultdict(list)
    for source, (defined, _) in symbols.items():
        for symbol in defined:
            definers[symbol].append(source)

    graph = {source: {} for source in symbols}
    for source, (_, needed) in symbols.items():
        program = "/".join(source.split("/")[:2]) + "/"
        for symbol in sorted(needed):
            linked = [path for path in definers[symbol] if path.startswith((program, *LIBRARIES))]
            if linked:
                nearest = max(linked, key=lambda path: len(os.path.commonpath([path, source])))
                graph[source].setdefault(nearest, symbol)
    return graph


def reachable(graph, start):
    """What `start` leads to in one step or more."""
    seen, waiting = set(), [start]
    while waiting:
        new = set(graph.get(waiting.pop(), ())) - seen
        seen |= new
        waiting += new
    return seen


# ---- The rules. Each returns its faults, as lines that name the files. ----

def layer_of(path):
    if path.startswith("formats/"):
        return "/".join(path.split("/")[:2])
    return max((layer for layer in LAYERS if PurePosixPath(path).is_relative_to(layer)),
               key=len, default=None)


def layer_faults(graph):
    faults = []
    for path, uses in sorted(graph.items()):
        layer = layer_of(path)
        if layer is None:
            faults.append(f"{path} is in no layer")
            continue
        allowed = {None, layer, EXCEPTIONS.get(os.path.splitext(path)[0]),
                   *reachable({layer: BELOW_A_PLUG_IN, **LAYERS}, layer)}
        faults += [f"{path} uses {used} ({how})" for used, how in sorted(uses.items())
                   if layer_of(used) not in allowed]
    return faults


def cycle_faults(graph):
    """Every step that is part of a cycle."""
    leads_to = {path: reachable(graph, path) for path in graph}
    return [f"{path} uses {used} ({how}), which leads back to it"
            for path, uses in sorted(graph.items()) for used, how in sorted(uses.items())
            if path in leads_to.get(used, ())]


def parser_faults(tree):
    includes = include_graph(tree)
    return [f"{path} names CopyFromState" for path, text in sorted(tree.items())
            if path.startswith(WRITER_AND_BELOW) and "CopyFromState" in text] + [
        f"{path} sees {PARSER_HEADER}" for path in sorted(tree.keys() - PARSER_FILES)
        if PARSER_HEADER in reachable(includes, path)]


def version_faults(tree):
    return [f"{path} names PG_VERSION_NUM" for path, text in sorted(tree.items())
            if "PG_VERSION_NUM" in text and layer_of(path) != "src/server/compat"]


def name_faults(tree, symbols):
    """The text shows types and inline functions, and the symbols show what macros define."""
    places = defaultdict(set)
    for path, text in tree.items():
        for match in DEFINITION.finditer(COMMENT.sub("", text)):
            places[match[match.lastindex]].add(path)
    for source, (defined, _) in symbols.items():
        for symbol in defined:
            places[symbol].add(source)
    return [f"{name} is defined in {' and '.join(sorted(paths))}"
            for name, paths in sorted(places.items())
            if name.startswith("haul_") and name != PLUG_IN_ENTRY and len(paths) > 1]


def report(faults):
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


# ---- The product keeps the rules. ----

def test_no_include_goes_up_a_layer(tree):
    report(layer_faults(include_graph(tree)))


def test_no_call_goes_up_a_layer(symbols):
    graph = call_graph(symbols)
    assert graph["src/server/hook.c"], "nm's listing was not understood"
    report(layer_faults(graph))


def test_no_header_includes_itself_through_others(tree):
    report(cycle_faults(include_graph(tree)))


def test_no_file_calls_back_into_itself_through_others(symbols):
    report(cycle_faults(call_graph(symbols)))


def test_one_module_sees_the_state_of_the_servers_parser(tree):
    report(parser_faults(tree))


def test_only_compat_knows_the_major_version(tree):
    report(version_faults(tree))


def test_no_name_is_defined_twice(tree, symbols):
    report(name_faults(tree, symbols))


# ---- Each rule finds the faults of a made-up tree, and nothing else. ----

@pytest.mark.parametrize("user, used, allowed", [
    ("src/server/hook.c", "src/support/a.h", True),
    ("src/server/types/a.c", "src/server/runtime/b.h", True),
    ("src/server/writer/a.c", "src/server/copy/b.h", False),
    ("src/server/heap/a.c", "src/server/index/b.h", False),
    ("src/server/copy/to/a.c", "src/server/copy/from/b.h", False),
    ("src/server/copy/a.c", "src/cli/common/b.h", False),
    ("src/cli/send/a.c", "src/cli/merge/b.h", False),
    ("src/cli/input/a.c", "src/cli/db/b.h", False),
    ("src/cli/input/remote_reader.c", "src/cli/db/b.h", True),
    ("formats/a/a.c", "src/support/b.h", True),
    ("formats/a/a.c", "src/core/b.h", False),
    ("formats/a/a.c", "formats/b/b.h", False),
])
def test_a_use_of_another_layer_is_judged(user, used, allowed):
    name = os.path.relpath(used, os.path.dirname(user))
    graph = include_graph({user: f'#include <stdio.h>\n#include "{name}"\n', used: ""})
    assert layer_faults(graph) == ([] if allowed else [f"{user} uses {used} (#include)"])


def test_a_file_in_no_layer_is_found():
    assert layer_faults({"src/server/stray.c": {}}) == ["src/server/stray.c is in no layer"]


def test_a_call_up_a_layer_is_found_without_an_include():
    graph = call_graph({"src/cli/db/a.c": (set(), {"up", "elsewhere", "memcpy"}),
                        "src/cli/send/b.c": ({"up"}, set()),
                        "src/server/hook.c": ({"elsewhere"}, set())})
    assert layer_faults(graph) == ["src/cli/db/a.c uses src/cli/send/b.c (up)"]


def test_a_cycle_of_calls_is_found():
    calls = {"a": "b", "b": "c", "c": "a", "outside": "a"}
    graph = call_graph({f"src/core/{name}.c": ({name}, {called}) for name, called in calls.items()})
    assert [line.split()[0] for line in cycle_faults(graph)] == [f"src/core/{n}.c" for n in "abc"]


def test_a_cycle_of_includes_is_found():
    graph = include_graph({"src/core/a.h": '#include "core/b.h"', "src/core/b.h": '#include "a.h"',
                           "src/core/c.c": '#include "a.h"'})
    assert [line.split()[0] for line in cycle_faults(graph)] == ["src/core/a.h", "src/core/b.h"]


def test_a_leak_of_the_parsers_state_is_found():
    assert parser_faults({
        "src/server/compat/copy_from.h": f'#include "{PARSER_HEADER}"',
        "src/server/copy/from/server_parser.c": '#include "server/compat/copy_from.h"',
        "src/server/copy/from/a.c": '#include "server/compat/copy_from.h"',
        "src/server/heap/b.h": "void haul_b(CopyFromState state);",
    }) == ["src/server/heap/b.h names CopyFromState",
           f"src/server/copy/from/a.c sees {PARSER_HEADER}"]


def test_a_version_test_outside_compat_is_found():
    text = "#if PG_VERSION_NUM >= 170000"
    assert version_faults({"src/server/compat/a.h": text, "src/server/heap/b.c": text}) == [
        "src/server/heap/b.c names PG_VERSION_NUM"]


@pytest.mark.parametrize("text", [
    "struct haul_x\n{\n\tint a;\n};", "typedef enum\n{\n\tA\n} haul_x;", "typedef int haul_x;",
    "typedef void (*haul_x)(int);", "typedef void haul_x(int);", "static int\nhaul_x(void)\n{\n}"])
def test_a_name_that_is_defined_twice_is_found(text):
    mentions = "typedef struct haul_x haul_x;\nint haul_x(void);\n/*\nhaul_x() */"
    assert name_faults({"a.h": text, "b.h": mentions}, {"c.c": ({"haul_x"}, set())}) == [
        "haul_x is defined in a.h and c.c"]
