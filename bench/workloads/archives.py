"""`pg_haul load` from archives, against unpacking them first."""

import shutil
import tarfile
import zipfile
from pathlib import Path

from ..data import LINEITEM, split
from ..method import Bench, Workload
from ..trial import PG_HAUL, Action, Session, Side, Trial
from .command_load import command

ORDER = 72
UNPACKED = "unpacked first"


def _unpack_and_load(archive: Path, folder: Path) -> Action:
    def run(session: Session) -> None:
        shutil.unpack_archive(archive, folder)
        command(folder, "--no-analyze")(session)
        shutil.rmtree(folder)

    return run


def archives(bench: Bench) -> None:
    bench.create(LINEITEM)
    whole = bench.file(LINEITEM)
    one, many = bench.folder / "one.zip", bench.folder / "many.tar.gz"
    with zipfile.ZipFile(one, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        packed.write(whole, "lineitem.csv")
    with tarfile.open(many, "w:gz", compresslevel=1) as tar:
        for number, part in enumerate(split(whole, bench.folder, 1000)):
            tar.add(part, f"{number}.csv")
            part.unlink()
    for name, path in (("a zip of one file", one), ("a tar.gz of 1,000 files", many)):
        bench.compare(Trial(
            f"lineitem, {name}",
            [Side(UNPACKED, _unpack_and_load(path, bench.folder / "unpacked"), against=""),
             Side(PG_HAUL, command(path, "--no-analyze"), against=UNPACKED)],
            inputs=[path]))
        path.unlink()


WORKLOADS = [Workload("archives", "pg_haul load from a zip and a tar.gz, against unpacking first",
                      archives, [LINEITEM])]
