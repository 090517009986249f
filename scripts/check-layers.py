#!/usr/bin/env python3
"""Checks which parts of the C code may use which, and prints each violation."""

import argparse
import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# The folders of shim/, from top to bottom.
LAYERS = ("hooks", "calls", "process", "writer", "socket", "policy", "sys", "common")

SHIM = Path("shim")
CLI = Path("cli")
EBPF = Path("ebpf")
REPLAY = EBPF / "replay"
STATE_OWNER = SHIM / "socket/socket.c"

# Those of ISO C11. A header of POSIX or Linux would let the policy call the system.
C_HEADERS = {f"{name}.h" for name in """
    assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal
    stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string tgmath
    threads time uchar wchar wctype""".split()}

COMMENT_OR_LITERAL = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\\\n""", re.DOTALL)
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?P<opening>["<])(?P<name>[^">\n]+)', re.M)
MODE = re.compile(r"\bMODE_(?:AUTO|MERGE|DELAY|CORK)\b")
STATE_FIELD = r"(?:\.|->)\s*(?P<field>permission|batch_state)\b[\s)]*"
STATE_ASSIGNMENT = re.compile(STATE_FIELD + r"(?:[-+|&^]?=(?!=)|\+\+|--)")
STATE_ARGUMENT = re.compile(STATE_FIELD + r"\Z")
ATOMIC_WRITE = re.compile(
    r"\b(?:POKE|(?:__)?atomic_(?:store|init|exchange|compare_exchange|fetch)\w*)\s*\(")


@dataclass(frozen=True)
class Include:
    line: int
    name: str
    header: Path | None  # None if it is not in the tree


@dataclass(frozen=True)
class Source:
    path: Path  # from the root
    code: str  # with comments and literals blanked out
    includes: list[Include]

    def place(self, match: re.Match[str]) -> str:
        return f"{self.path}:{line_of(match)}"

    def own_includes(self) -> Iterator[tuple[str, Path]]:
        """Each header of the tree that it includes, after a phrase that says so."""
        for include in self.includes:
            if include.header:
                yield f"{self.path}:{include.line}: includes {include.header}", include.header


def line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


def find_header(root: Path, source: Path, include: re.Match[str]) -> Path | None:
    """Searches as the compiler does with the Makefile's -Ishim -I."""
    beside = [source.parent] if include["opening"] == '"' else []
    for folder in [*beside, root / SHIM, root]:
        header = (folder / include["name"]).resolve()
        if header.is_file() and header.is_relative_to(root):
            return header.relative_to(root)
    return None


def read_source(root: Path, file: Path) -> Source:
    text = file.read_text(encoding="utf-8")
    code = COMMENT_OR_LITERAL.sub(blank, text)
    includes = [Include(line_of(match), match["name"], find_header(root, file, match))
                for match in INCLUDE.finditer(text)
                if "#" in code[match.start():match.end()]]  # or else it is in a comment
    return Source(file.relative_to(root), code, includes)


def read_sources(root: Path, folder: Path) -> list[Source]:
    return [read_source(root, file) for file in sorted((root / folder).rglob("*.[ch]"))]


def layer_of(path: Path) -> str | None:
    return path.parts[1] if path.is_relative_to(SHIM) and path.parts[1] in LAYERS else None


def module_of(path: Path) -> Path:
    return path.with_suffix("")


def unknown_layers(root: Path) -> Iterator[str]:
    for entry in sorted((root / SHIM).iterdir()):
        if entry.name not in LAYERS and (entry.is_dir() or entry.match("*.[ch]")):
            yield f"{entry.relative_to(root)}: is not one of the layers ({', '.join(LAYERS)})"


def upward_includes(shim: list[Source]) -> Iterator[str]:
    for source in shim:
        own = layer_of(source.path)
        for phrase, header in source.own_includes():
            other = layer_of(header)
            if own and other and LAYERS.index(other) < LAYERS.index(own):
                yield f"{phrase}, but {other}/ is above {own}/"


def forbidden_tool_includes(tools: list[Source]) -> Iterator[str]:
    for source in tools:
        # The replay's very job is to run the shim's own policy.
        allowed = ("common", "policy") if source.path.is_relative_to(REPLAY) else ("common",)
        for phrase, header in source.own_includes():
            if header.is_relative_to(SHIM) and layer_of(header) not in allowed:
                yield f"{phrase}, but of shim/ the tools may use only common/"
            if header.is_relative_to(CLI) and source.path.is_relative_to(EBPF / "bpf"):
                yield f"{phrase}, but BPF programs may not use cli/"


def cycles(sources: list[Source]) -> Iterator[str]:
    users: dict[Path, dict[Path, str]] = defaultdict(dict)
    for source in sources:
        for phrase, header in source.own_includes():
            if module_of(header) != module_of(source.path):
                users[module_of(header)].setdefault(module_of(source.path), phrase)
    while True:
        try:
            graphlib.TopologicalSorter(users).prepare()
            return
        except graphlib.CycleError as error:
            modules = error.args[1]
        steps = [users[used][user] for user, used in zip(modules, modules[1:])]
        yield "\n    ".join(["these modules form a cycle:", *steps])
        # The sorter finds one cycle at a time, so break this one to see the next.
        del users[modules[-1]][modules[-2]]


def repeated_names(shim: list[Source]) -> Iterator[str]:
    by_name: dict[str, list[Path]] = defaultdict(list)
    for source in shim:
        by_name[source.path.stem].append(source.path)
    for name, paths in by_name.items():
        if len(set(map(module_of, paths))) > 1:
            yield f"{', '.join(map(str, paths))}: more than one module is named {name}"


def impure_policy(shim: list[Source]) -> Iterator[str]:
    for source in shim:
        if layer_of(source.path) != "policy":
            continue
        for include in source.includes:
            header = include.header
            allowed = (layer_of(header) in ("policy", "common") if header
                       else include.name in C_HEADERS)
            if not allowed:
                yield (f"{source.path}:{include.line}: includes {header or include.name}, "
                       "but policy/ may use only policy/, common/ and standard C headers")


def modes_outside_policy(shim: list[Source]) -> Iterator[str]:
    for source in shim:
        if layer_of(source.path) not in ("policy", "common"):
            for match in MODE.finditer(source.code):
                yield (f"{source.place(match)}: uses {match[0]}, "
                       "but only policy/ and common/ may name a mode")


def end_of_argument(code: str, start: int) -> int:
    depth = 0
    for at in range(start, len(code)):
        if depth == 0 and code[at] in ",)":
            return at
        depth += (code[at] in "([{") - (code[at] in ")]}")
    return len(code)


def state_writes(code: str) -> Iterator[re.Match[str]]:
    yield from STATE_ASSIGNMENT.finditer(code)
    for call in ATOMIC_WRITE.finditer(code):
        yield from STATE_ARGUMENT.finditer(code, call.end(), end_of_argument(code, call.end()))


def stray_state_writes(shim: list[Source]) -> Iterator[str]:
    for source in shim:
        if source.path != STATE_OWNER:
            for match in state_writes(source.code):
                yield (f"{source.place(match)}: assigns {match['field']}, "
                       f"but only {STATE_OWNER} may change a socket's state")


def violations(root: Path) -> Iterator[str]:
    shim = read_sources(root, SHIM)
    tools = read_sources(root, CLI) + read_sources(root, EBPF)
    yield from unknown_layers(root)
    yield from upward_includes(shim)
    yield from forbidden_tool_includes(tools)
    yield from cycles(shim + tools)
    yield from repeated_names(shim)
    yield from impure_policy(shim)
    yield from modes_outside_policy(shim)
    yield from stray_state_writes(shim)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).resolve().parents[1],
                        help="the folder that holds shim/, cli/ and ebpf/ (default: this tree)")
    root = parser.parse_args().root.resolve()
    if not (root / SHIM).is_dir():
        parser.error(f"{root} has no folder {SHIM}/")
    found = list(violations(root))
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
