"""Everyday commands on real files, for tests/bench/run.py. Nothing here needs a network."""

import base64
import dataclasses
import hashlib
import json
import shutil
import sysconfig
import tarfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import CHECKOUT, USER

TEST_MODULES = 100
TESTS_PER_MODULE = 15
COMMIT = ("git init -q; git add -A; git -c user.name=bench -c user.email=bench@example.org"
          " -c gc.auto=0 commit -qm files; git gc -q")


@dataclasses.dataclass(frozen=True)
class Job:
    """COMMAND runs in a workspace that PLANT has filled, and must print the same on every side."""

    plant: Callable[[Path, Path], None]  # takes the workspace, and a directory seen as /tmp/cache
    command: str
    makes: str | None = None  # removed before each run
    is_scratch: bool = False


def shell(script: str, cwd: Path) -> None:
    for path in (cwd.parent, *cwd.parent.rglob("*")):
        if not path.is_symlink():
            shutil.chown(path, USER.uid, USER.gid)
    USER.sh(script, cwd=cwd)


def installed_packages() -> list[Path]:
    """Those that npm itself is made of. Debian keeps them apart from it."""
    npm = Path(shutil.which("npm")).resolve().parents[1]
    top = npm.parent if npm.parent.name == "nodejs" else npm / "node_modules"
    return [npm, *sorted(path.parent for pattern in ("*/package.json", "@*/*/package.json")
                         for path in top.glob(pattern) if path.parent != npm)]


def pack(package: Path, manifest: dict, archive: Path) -> str:
    """Leaves out its dependencies and scripts. Returns the archive's integrity."""
    stub = archive.with_suffix(".json")
    stub.write_text(json.dumps(manifest))
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(stub, "package/package.json")
        for path in sorted(package.rglob("*")):
            name = path.relative_to(package)
            if path.is_file() and name.parts[0] not in ("node_modules", "package.json"):
                tar.add(path.resolve(), f"package/{name}")
    return "sha512-" + base64.b64encode(hashlib.sha512(archive.read_bytes()).digest()).decode()


def plant_node(source: Path, cache: Path) -> None:
    project = {"name": "project", "version": "1.0.0", "dependencies": {}}
    locked = {"": project}
    for number, package in enumerate(installed_packages()):
        name = f"package-{number}"
        integrity = pack(package, {"name": name, "version": "1.0.0"}, cache / f"{name}.tgz")
        project["dependencies"][name] = "1.0.0"
        locked[f"node_modules/{name}"] = {"version": "1.0.0", "integrity": integrity,
                                          "resolved": f"https://example.org/{name}.tgz"}
    (source / "package.json").write_text(json.dumps(project))
    (source / "package-lock.json").write_text(
        json.dumps({"name": "project", "lockfileVersion": 3, "packages": locked}))
    shell(f"npm cache add --offline --cache {cache} {cache}/*.tgz; {COMMIT}", source)


def plant_c(source: Path, cache: Path) -> None:
    shutil.copytree(CHECKOUT, source, dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns(".git", "build", "build-tests"))
    shell(COMMIT, source)


def plant_python(source: Path, cache: Path) -> None:
    for directory in ("package", "tests"):
        (source / directory).mkdir()
        (source / directory / "__init__.py").write_text("")
    for module in range(TEST_MODULES):
        cases = range(TESTS_PER_MODULE)
        (source / f"package/m{module}.py").write_text("import json\n" + "".join(
            f"def f{case}(text):\n    return json.loads(text)[{case}]\n" for case in cases))
        (source / f"tests/m{module}.json").write_text(json.dumps(list(cases)))
        (source / f"tests/test_m{module}.py").write_text(
            f"import pathlib\nfrom package import m{module}\n"
            "DATA = pathlib.Path(__file__).parent\n" + "".join(
                f"def test_{case}():\n    assert m{module}.f{case}("
                f"(DATA / 'm{module}.json').read_text()) == {case}\n" for case in cases))
    shell(COMMIT, source)


def plant_repository(source: Path, cache: Path) -> None:
    for directory in ("/usr/include", sysconfig.get_path("stdlib")):
        shutil.copytree(directory, source / Path(directory).name, ignore_dangling_symlinks=True,
                        ignore=shutil.ignore_patterns("__pycache__", "*.so", "*.a"))
    time.sleep(1)  # git reads every file that is as young as its index
    shell(COMMIT, source)


def plant_origin(source: Path, cache: Path) -> None:
    plant_repository(cache, cache)


JOBS = {
    "npm-ci": Job(plant_node, "npm ci --offline --cache /tmp/cache --no-audit --no-fund >/dev/null;"
                              "ls node_modules | wc -l", "node_modules", is_scratch=True),
    "c-build": Job(plant_c, "CC=cc meson setup -Dbuildtype=plain -Dtests=disabled build >/dev/null;"
                            "ninja -C build wsfs >/dev/null; build/wsfs --version",
                   "build", is_scratch=True),
    "pytest": Job(plant_python, "python3 -m pytest -q | tail -1 | cut -d' ' -f1,2"),
    "git-clone": Job(plant_origin,
                     "git clone -q file:///tmp/cache clone; git -C clone rev-parse HEAD", "clone"),
    "git-status-grep": Job(plant_repository, "git status --short; git grep -c static | cksum"),
}
