"""Installs the library as a packager would, and runs programs built against it through pkg-config."""

import json
import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

TESTS = Path(__file__).parent
STRICTLY = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
CASES = [
    (program, case)
    for program in ["counts", "mistakes", "threads"]
    for case in re.findall(r"TEST\((\w+)\)", (TESTS / f"{program}.c").read_text())
]


def run(*command: str | Path, cwd: Path | None = None, **variables: str) -> str:
    """The standard output of a command that must succeed."""
    inherited = {name: value for name, value in os.environ.items() if name != "CYCLOMETER_EVENTS"}
    done = subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode()


@dataclass(frozen=True)
class Installed:
    prefix: Path

    def pkg_config(self, *options: str) -> list[str]:
        return shlex.split(run("pkg-config", *options, "cyclometer", PKG_CONFIG_PATH=f"{self.prefix}/lib/pkgconfig"))

    def program(self, name: str, linkage: str) -> Path:
        """The test program of that name, linked `shared` or `static`."""
        program = self.prefix.parent / f"{name}-{linkage}"
        if linkage == "static":
            link = ["-static", *self.pkg_config("--cflags", "--libs", "--static")]
        else:
            link = [*self.pkg_config("--cflags", "--libs"), "-pthread", f"-Wl,-rpath,{self.prefix}/lib"]
        if not program.exists():
            run("cc", "-std=c99", *STRICTLY, TESTS / f"{name}.c", *link, "-o", program)
        return program


@pytest.fixture(scope="session")
def installed(tmp_path_factory: pytest.TempPathFactory) -> Installed:
    scratch = tmp_path_factory.mktemp("install")
    prefix, stage = scratch / "a prefix", scratch / "a stage"
    run("make", "-C", TESTS.parent, "install", f"PREFIX={prefix}", f"DESTDIR={stage}")
    assert not prefix.exists()
    (stage / prefix.relative_to("/")).rename(prefix)
    return Installed(prefix)


@pytest.mark.parametrize("linkage", ["shared", "static"])
@pytest.mark.parametrize(("program", "case"), CASES)
def test_case(installed: Installed, tmp_path: Path, program: str, case: str, linkage: str) -> None:
    run(installed.program(program, linkage), case, cwd=tmp_path)


@pytest.mark.parametrize(
    ("program", "case"),
    [
        ("counts", "each_value_has_its_mark"),
        ("counts", "a_report_to_read"),
        ("mistakes", "bad_arguments"),
        ("mistakes", "a_skipped_end"),
        ("threads", "threads_add_up"),
        ("threads", "a_thread_exits_inside_a_region"),
        ("threads", "results_outlive_main"),
    ],
)
def test_no_leak_or_bad_access(installed: Installed, tmp_path: Path, program: str, case: str) -> None:
    valgrind = ["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full"]
    run(*valgrind, installed.program(program, "shared"), case, cwd=tmp_path, UNDER_VALGRIND="1")


def test_nothing_is_allocated_in_a_window(installed: Installed) -> None:
    run(installed.program("window", "shared"))


def test_the_reports(installed: Installed, tmp_path: Path) -> None:
    program = installed.program("counts", "shared")
    text = run(program, "a_report_to_read", cwd=tmp_path, CYCLOMETER_EVENTS="page-faults,user-time,instructions")
    document = json.loads((tmp_path / "report.json").read_text())
    own, common = (
        json.loads((TESTS.parents[2] / f"schema/{name}.schema.json").read_text()) for name in ["regions", "common"]
    )
    registry = Registry().with_resource("common.schema.json", Resource.from_contents(common))
    Draft202012Validator(own, registry=registry).validate(document)

    # The first release's keys, which must stay.
    assert document.keys() >= {"schema", "cyclometer", "host", "regions", "warnings"}
    assert document["regions"][0].keys() >= {"name", "calls", "threads", "readings", "derived"}

    ended, still_open = document["regions"]
    faults, user_time, _ = ended["readings"]
    assert (ended["name"], ended["calls"], ended["threads"]) == ('"größe"\x1b[2J', 1, 1)
    assert (faults["quality"], user_time["quality"]) == ("exact", "estimated")
    assert 1000 <= faults["value"] <= 1040
    assert [reading["value"] for reading in still_open["readings"]] == [None] * 3
    assert document["warnings"] == ["a call was refused: the region's name is NULL"]
    assert [document["cyclometer"]] == installed.pkg_config("--modversion")

    assert text.startswith('"größe"\\u{1b}[2J: 1 call on 1 thread\n')
    assert re.search(rf"{faults['value']:,} +page-faults +calling thread only", text)
    assert re.search(r"≈.* user-time .*\[1\]", text)
    assert re.search(r"open: 0 calls on 1 thread\n.*\n +– +page-faults +\[\d\]", text)
    assert text.endswith("warning: a call was refused: the region's name is NULL\n")


def test_the_libraries_export_the_header_s_functions_and_nothing_else(installed: Installed) -> None:
    header = run("cc", "-E", "-P", installed.prefix / "include/cyclometer.h")
    declared = sorted(re.findall(r"\b(cyclometer_\w+)\(", header))
    assert "cyclometer_begin" in declared
    for table, library in [("--dynamic", "libcyclometer.so"), ("--extern-only", "libcyclometer.a")]:
        symbols = run("nm", table, "--defined-only", "--just-symbols", installed.prefix / "lib" / library)
        assert sorted(symbols.split()) == declared


def test_programs_depend_on_the_soname(installed: Installed) -> None:
    assert "[libcyclometer.so.0]" in run("readelf", "--dynamic", installed.program("counts", "shared"))


@pytest.mark.parametrize(("compiler", "standard"), [("cc", "c99"), ("cc", "c17"), ("c++", "c++98"), ("c++", "c++20")])
def test_the_header_stands_alone(installed: Installed, tmp_path: Path, compiler: str, standard: str) -> None:
    source, program = tmp_path / "version.c", tmp_path / "version"
    source.write_text("#include <cyclometer.h>\n#include <stdio.h>\nint main(void) { puts(cyclometer_version()); }\n")
    run(compiler, f"-std={standard}", *STRICTLY, source, *installed.pkg_config("--cflags", "--libs"), "-o", program)
    assert run(program, LD_LIBRARY_PATH=f"{installed.prefix}/lib").split() == installed.pkg_config("--modversion")
