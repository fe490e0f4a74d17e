import argparse
import warnings

from benchmarks import (
    accuracy,
    answers,
    audit,
    commands,
    data,
    default,
    encoders,
    faces,
    files,
    gpu,
    neighbors,
    rates,
    scale,
    study,
    svm,
    sweep,
    timing,
)

SECTIONS = {
    function.__name__.replace("_", "-"): function
    for module in (
        default,
        encoders,
        answers,
        rates,
        audit,
        svm,
        neighbors,
        study,
        scale,
        files,
        faces,
        accuracy,
        sweep,
        commands,
        gpu,
    )
    for function in module.SECTIONS
}
WITHOUT_DATA = ["all-pairs", "one-per-class", "graph"]


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description="Time nearwise beside its peers, on the same cores, and print Markdown tables.",
        epilog="\n".join(f"{name:20}{function.__doc__}" for name, function in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"by default: {' '.join(WITHOUT_DATA)}")
    parser.add_argument("--data", help="the data folder; without it, generated data stands in")
    parser.add_argument("--sets", nargs="+", help="other data sets than a section's own")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown section {min(unknown)}")

    warnings.simplefilter("ignore")
    data.FOLDER, data.CHOSEN = arguments.data, arguments.sets
    print(timing.machine())
    for name in arguments.sections or WITHOUT_DATA:
        print(f"\n## {name}: {SECTIONS[name].__doc__}\n", flush=True)
        SECTIONS[name]()


if __name__ == "__main__":
    main()
