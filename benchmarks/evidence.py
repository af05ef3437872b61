"""Score classification, fingerprints and excerpts on the labelled logs: python -m benchmarks.evidence"""

from tests.evidence.corpus import cases, judge


def main() -> None:
    for name in dict.fromkeys(case["set"] for case in cases()):
        print(f"{name} set")
        for measure, outcomes in judge([case for case in cases() if case["set"] == name]).items():
            misses = ", ".join(each for each, right in outcomes.items() if not right)
            print(f"  {measure:<26}{sum(outcomes.values()):>4} of {len(outcomes):<5}{misses}".rstrip())


if __name__ == "__main__":
    main()
