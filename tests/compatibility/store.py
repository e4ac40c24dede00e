"""Stores a release's builds, for all later releases to load: python tests/compatibility/store.py release_0_1

Run it once for each release. The archive goes in that release's folder, and is never made again.
"""

import io
import platform
import sys
import tarfile
import tempfile
from pathlib import Path

import adcc

OLDEST_CPUS = {"x86_64": "x86-64", "aarch64": "generic"}


def store(release):
    """A folder for each architecture. Only this machine's can have the extension module."""
    with tempfile.TemporaryDirectory() as folder:
        for machine, cpu in OLDEST_CPUS.items():
            options = {"cpu": cpu, "target": f"{machine}-linux-gnu", "extension": machine == platform.machine()}
            adcc.build(release / "model.py", Path(folder, machine, "libstored.so"), prefix="stored", **options)
        contents = {str(path.relative_to(folder)): path.read_bytes() for path in sorted(Path(folder).glob("*/*"))}
    for place in release.parent, folder, sys.prefix, sys.base_prefix:
        assert not any(f"{place}/".encode() in content for content in contents.values()), f"a file names {place}"
    with tarfile.open(release / "stored.tar.xz", "x:xz") as archive:
        for name, content in contents.items():
            member = tarfile.TarInfo(name)  # with no owner and no date
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    store(Path(__file__).resolve().with_name(sys.argv[1]))
