"""What a confined child may read."""

import mimetypes
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import all_suffixes
from pathlib import Path

from flow_assembler.catalog.installation import operator_files
from flow_assembler.settings import Settings

# Never a whole prefix: /usr/src and /usr/local/etc hold applications and their settings.
_UNDER_A_PREFIX = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "ssl/cacert.pem", "pyvenv.cfg")
_SYSTEM = (
    *("/etc/ld.so.cache", "/etc/localtime", "/etc/timezone", "/etc/os-release", "/etc/debian_version", "/etc/fonts"),
    *("/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf"),
    *("/etc/pki/ca-trust", "/etc/crypto-policies", *mimetypes.knownfiles),
    # Native libraries size themselves by these. DuckDB aborts if it finds one and cannot read it.
    *("/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/uptime", "/proc/version", "/proc/sys/vm"),
    *("/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/fs/cgroup", "/sys/kernel/mm"),
    *("/dev/zero", "/dev/random", "/dev/urandom"),
)
_PATH_VARIABLES = ("LD_LIBRARY_PATH", "TZDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_BESIDE_PACKAGES = (".dist-info", ".egg-info", ".libs")


def readable(settings: Settings) -> list[Path]:
    """Files, and folders with all that is in them."""
    prefixes = {"/", "/usr", "/usr/local", sys.prefix, sys.base_prefix}
    named = [each for name in _PATH_VARIABLES for each in os.environ.get(name, "").split(os.pathsep)]
    paths = [
        *(Path(prefix, name) for prefix in prefixes for name in _UNDER_A_PREFIX),
        *filter(Path.is_absolute, map(Path, (*_SYSTEM, *named, *settings.sandbox_readable))),
        *_installation(),
        *(part for folder in listable() for part in _importable(folder)),
        *filter(Path.is_file, map(Path, sys.path)),  # ZIPs.
        *operator_files(settings),
        Path(__file__).parents[2],
    ]
    return sorted({path.resolve() for path in paths if os.access(path, os.F_OK)})


def listable() -> list[Path]:
    """The folders that PYTHONPATH or an editable install adds. A project's `.env` lies there, beside its packages."""
    installation = _installation()
    folders = [Path(each).resolve() for each in sys.path if os.access(each, os.R_OK) and Path(each).is_dir()]
    return [folder for folder in folders if not any(map(folder.is_relative_to, installation))]


def _installation() -> list[Path]:
    folders = [*map(sysconfig.get_path, ("stdlib", "platstdlib")), *site.getsitepackages()]
    return [Path(each).resolve() for each in (*folders, *filter(sys.path.__contains__, [site.getusersitepackages()]))]


def _importable(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.endswith((*all_suffixes(), *_BESIDE_PACKAGES)) or _is_package(path):
            yield path


def _is_package(path: Path) -> bool:
    """A namespace package has its modules further down."""
    if not (path.name.isidentifier() and os.access(path, os.R_OK | os.X_OK)):
        return False
    return any(next(path.glob(pattern), None) for pattern in ("*.py", "*.pyc", "*/__init__.py", "*/*/__init__.py"))
