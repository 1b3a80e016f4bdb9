"""A Citus cluster of throwaway servers, which reach each other through their sockets."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from .cluster import Cluster
from .installation import Installation


def has_extension(installation: Installation, name: str) -> bool:
    return (installation.sharedir / "extension" / f"{name}.control").exists()


@contextmanager
def citus_cluster(installation: Installation, config: Mapping[str, object] | None = None,
                  durable: bool = False) -> Iterator[list[Cluster]]:
    """The coordinator and two workers. The first worker lists the libraries in the other order."""
    with ExitStack() as stack:
        nodes = []
        for libraries in ("pg_haul, citus", "citus, pg_haul", "pg_haul, citus"):
            node = Cluster(installation, durable=durable)
            stack.callback(node.destroy)
            node.start({"shared_preload_libraries": libraries, "citus.local_hostname": node.folder,
                        "citus.node_conninfo": "sslmode=disable", **(config or {})})
            with node.connect() as conn:
                conn.execute("CREATE EXTENSION citus")
            nodes.append(node)
        with nodes[0].connect() as conn:
            for node in nodes:
                function = "citus_set_coordinator_host" if node is nodes[0] else "citus_add_node"
                conn.execute(f"SELECT {function}(%s, %s)", [str(node.folder), node.port])
        for node in nodes:
            with node.connect() as conn:
                conn.execute("SET citus.enable_ddl_propagation = off; CREATE EXTENSION pg_haul")
        yield nodes
