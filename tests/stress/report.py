"""The command line and the Markdown output that the soak and the micro-benchmarks share."""

import argparse
import statistics
from pathlib import Path


def parts_parser(description, parts):
    def part(name):
        if name not in parts:
            raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(parts)}")
        return parts[name]

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", type=part, help=f"{', '.join(parts)}; default: all")
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), default="build")
    return parser


def show(cell):
    if isinstance(cell, str):
        return cell
    return f"{cell:,.0f}" if abs(cell) >= 100 or cell == int(cell) else f"{cell:.3g}"


def print_row(*cells):
    print("| " + " | ".join(map(show, cells)) + " |", flush=True)


def print_table_head(title, *columns):
    print(f"\n#### {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def median_and_range(values, digits=2):
    middle, least, most = (f"{pick(values):.{digits}f}" for pick in (statistics.median, min, max))
    return f"{middle} ({least}–{most})"


def paired_ratio(numerators, denominators):
    return median_and_range([above / below for above, below in zip(numerators, denominators)])
