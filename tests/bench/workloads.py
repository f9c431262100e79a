"""What the benchmark times, and the tree that it works on."""

import dataclasses
import random
import subprocess
import time
from pathlib import Path

FILES_PER_DIRECTORY = 12
MAX_DEPTH = 8
HEADERS = 200
UNITS = 20
BIG_MEGABYTES = 512


@dataclasses.dataclass(frozen=True)
class Workload:
    """COMMAND runs in the workspace. Its output must be the same natively and through a mount."""

    command: str
    warm: bool = False  # run once untimed, as an earlier command of the user's would have
    setup: str = "true"  # run natively first


def walk(tree: str) -> str:
    return f"find {tree} -name .git -prune -o -type f -printf '%s\\n' | sort -n | cksum"


SEARCH = "grep -rc --exclude-dir=.git needle tree | sort | cksum"
UNPACK = "mkdir out && tar -xf \"$ARCHIVE\" --no-same-owner -C out"
COMPILE = "ls cc/*.c | xargs -n1 -P{jobs} sh -c 'cc -c -Icc/a -Icc/b -Icc/c -Icc/inc $0 -o $0.o'"

WORKLOADS = {
    "walk-cold": Workload(walk("tree")),
    "grep-cold": Workload(SEARCH),
    "git-status-warm": Workload("git -C tree --no-optional-locks status --porcelain", warm=True),
    "grep-warm": Workload(SEARCH, warm=True),
    "compile-warm": Workload(COMPILE.format(jobs=1), warm=True),
    "untar": Workload(UNPACK),
    "remove": Workload("rm -r out", setup=UNPACK),
    "write-seq": Workload(f"dd if=/dev/zero of=written bs=1M count={BIG_MEGABYTES} status=none"),
    "read-seq": Workload("dd if=big of=/dev/null bs=1M status=none"),
    "random-4k": Workload("fio --name=job --filename=big --rw=randrw --bs=4k --io_size=80m"
                          " --invalidate=0 --norandommap --output=/dev/null"),
    "build-parallel": Workload(COMPILE.format(jobs="$(($(nproc) * 2))")),
    "walk-100k": Workload(walk("large")),
}

# These destroy what was there, so that a journal has the most to save. They run only when named.
OVERWRITING = {
    "overwrite-small": Workload("tar -xf \"$ARCHIVE\" --no-same-owner --overwrite -C out",
                                setup=UNPACK),
    "replace-small": Workload("find out -type f -exec sed -i s/needle/thread/ {} +", setup=UNPACK),
    "overwrite-large": Workload(WORKLOADS["write-seq"].command, setup="cp big written"),
    "remove-large": Workload("rm written", setup="cp big written"),
}


def shell(command: str, cwd: Path) -> str:
    return subprocess.run(["sh", "-ec", command], cwd=cwd, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def plant_tree(root: Path, files: int, median_lines: int) -> None:
    """Shaped like source code: shallow, with many small files and a few long ones."""
    rng = random.Random(files)
    root.mkdir()
    directories = [root]
    parents = [root]
    for number in range(files // FILES_PER_DIRECTORY):
        directory = rng.choice(parents) / f"dir{number}"
        directory.mkdir()
        directories.append(directory)
        if len(directory.relative_to(root).parts) < MAX_DEPTH:
            parents.append(directory)
    for number in range(files):
        lines = min(4000, round(median_lines * rng.lognormvariate(0, 1.1)))
        text = f"{number:39}\n" * lines + ("needle\n" if number % 7 == 0 else "")
        (rng.choice(directories) / f"file{number}.txt").write_text(text)


def plant_project(root: Path) -> None:
    """Each header is missed in three directories before it is found in the fourth."""
    for directory in ("a", "b", "c", "inc"):
        (root / directory).mkdir(parents=True)
    for header in range(HEADERS):
        declarations = (f"int call{header}_{line}(int);\n" for line in range(40))
        (root / f"inc/h{header}.h").write_text("".join(declarations))
    includes = "".join(f"#include <h{header}.h>\n" for header in range(HEADERS))
    for unit in range(UNITS):
        (root / f"u{unit}.c").write_text(f"{includes}int u{unit}(void) {{ return call0_0(1); }}\n")


def plant(source: Path, archive: Path) -> None:
    source.mkdir()
    plant_tree(source / "tree", 10_000, median_lines=55)
    plant_tree(source / "large", 100_000, median_lines=0)
    plant_project(source / "cc")
    subprocess.run(["tar", "-cf", archive, "tree"], cwd=source, check=True)
    shell(f"head -c {BIG_MEGABYTES}M /dev/urandom >big", source)
    time.sleep(1)  # git reads every file that is as young as its index
    shell("git init -q && git add . && git -c user.name=bench -c user.email=bench@example.org"
          " -c gc.auto=0 commit -qm tree && git gc -q", source / "tree")
