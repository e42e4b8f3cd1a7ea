"""The lab's own images: the pod sandbox, and databases under their stock names."""

import hashlib
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pilotage.install import conda, host, image_base, oci
from pilotage.lab import image_cassandra, image_elasticsearch, image_opensearch, ldap, object_stores

PAUSE = "localhost/pause:lab"
MYSQL_VERSION = "8.4.2"
MYSQL_KEEP = (
    *("bin/mysqld", "bin/mysql", "bin/mysqladmin", "bin/mysqldump"),
    *("lib/plugin", "share/mysql/english", "share/mysql/charsets"),
)
MYSQL_DROP = ("group_replication.so", "ha_example.so", "ha_mock.so", "rewrite_example.so")
MYSQL_FOLDERS = ("var/lib/mysql", "var/lib/mysql-files", "run/mysqld")
MY_CNF = """\
[mysqld]
skip-name-resolve
datadir=/var/lib/mysql
socket=/var/run/mysqld/mysqld.sock
secure-file-priv=/var/lib/mysql-files
pid-file=/var/run/mysqld/mysqld.pid
user=mysql

[client]
socket=/var/run/mysqld/mysqld.sock

!includedir /etc/mysql/conf.d/
"""


def pause() -> oci.Image:
    """Return the pod sandbox image. It is one static program: `catatonit -P` only waits and reaps."""
    program = Path(shutil.which("catatonit", path=host.search_path()) or "catatonit")
    digest = hashlib.sha256(program.read_bytes()).hexdigest()
    layer = oci.layer("pause", digest, lambda tree: shutil.copy(program, tree / "pause"))
    return oci.Image(PAUSE, [layer], {"Entrypoint": ["/pause", "-P"], "User": "65535:65535"})


def mysql(version: str = MYSQL_VERSION) -> oci.Image:
    """Return an image of conda-forge's MySQL, in the layout and under the name of the stock image."""
    user = image_base.ACCOUNTS["mysql"]
    server = oci.layer(
        "mysql",
        [version, MYSQL_KEEP, MYSQL_DROP, MYSQL_FOLDERS, MY_CNF],
        partial(_fill_mysql, version),
        dict.fromkeys(MYSQL_FOLDERS, oci.Access(user, user, 0o1777)),
    )
    config = {
        "User": f"{user}:{user}",
        "Cmd": ["mysqld"],
        "Env": [f"PATH={host.SYSTEM_PATH}", "TERMINFO_DIRS=/lib/terminfo"],
    }
    return oci.Image(f"docker.io/library/mysql:{version}", [image_base.layer(), server], config)


def _fill_mysql(version: str, tree: Path) -> None:
    # With /usr as its prefix, mysqld finds its libraries, plugins and messages from its own path.
    full, usr = tree / "full", tree / "usr"
    conda.install([f"mysql-server =={version}", f"mysql-client =={version}"], full, runs_at="/usr")
    conda.extract(full, usr, MYSQL_KEEP, MYSQL_DROP)
    shutil.rmtree(full)
    for folder in (*MYSQL_FOLDERS, "etc/mysql/conf.d", "usr/sbin", "usr/lib64/mysql"):
        (tree / folder).mkdir(parents=True)
    (usr / "bin/mysqld").rename(usr / "sbin/mysqld")
    (usr / "lib64/mysql/plugin").symlink_to("../../lib/plugin")
    (tree / "etc/my.cnf").write_text(MY_CNF)


EXTRAS: dict[str, Callable[[], oci.Image]] = {
    "mysql-8.4.0": partial(mysql, "8.4.0"),
    "mysql-9.6.0": partial(mysql, "9.6.0"),
    "opensearch": partial(image_opensearch.image, "3.5.0"),
    "opensearch-2.19": partial(image_opensearch.image, "2.19.1"),
    "opensearch-any-user": partial(image_opensearch.for_any_user, "3.5.0"),
    "elasticsearch": partial(image_elasticsearch.image, "8.19.21"),
    "elasticsearch-8.19.5": partial(image_elasticsearch.image, "8.19.5"),
    "elasticsearch-9.2": partial(image_elasticsearch.image, "9.2.0"),
    "cassandra": partial(image_cassandra.image, "5.0"),
    "cassandra-4.1": partial(image_cassandra.image, "4.1"),
    "ldap": ldap.image,
    "minio": object_stores.minio,
    "azurite": object_stores.azurite,
}
