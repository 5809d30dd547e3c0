"""CPU time and peak memory of reading each format: python benchmarks/speed_readers.py [YEARS...]"""

import resource
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from dosefit.readers import read
from dosefit.readers.inspection import inspect_record

sys.path.append(str(Path(__file__).parents[1] / "tests" / "readers"))
import made_up


def write(name: str, years: float, folder: Path) -> Path:
    return getattr(made_up, name)(made_up.person(365 * years), folder)


def write_large_apple_export(folder: Path) -> Path:
    """A month of glucose and insulin among a gigabyte of heart rates."""
    steps = made_up.person(30)
    with zipfile.ZipFile(made_up.apple_health(steps, folder)) as archive:
        records, end = archive.read("health/export.xml").decode().split("</HealthData>")
    beats = "\n".join(made_up.apple_record("HeartRate", "count/min", 70, s.local) for s in steps)
    with (path := folder / "export.xml").open("w") as stream:
        stream.writelines([records, *[beats] * (10**9 // len(beats)), "</HealthData>", end])
    return path


def measure(path: Path) -> tuple[float, float, float]:
    start = time.process_time()
    record = read(path, timezone=made_up.ZONE)
    middle = time.process_time()
    inspect_record(record)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return middle - start, time.process_time() - middle, peak_mb


def main() -> None:
    print("| Format | Years | Read, s | Inspect, s | Peak memory, MB |\n|---|---|---|---|---|")
    # A fresh process for each step keeps one step's memory out of the next one's figure.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for years in map(float, sys.argv[1:] or ["1"]):
            for name in (writer.__name__ for writer in (*made_up.WRITERS, made_up.mysugr)):
                with tempfile.TemporaryDirectory() as folder:
                    path = pool.submit(write, name, years, Path(folder)).result()
                    read_s, inspect_s, peak_mb = pool.submit(measure, path).result()
                print(f"| {name} | {years:g} | {read_s:.2f} | {inspect_s:.2f} | {peak_mb:.0f} |")
        with tempfile.TemporaryDirectory() as folder:
            path = pool.submit(write_large_apple_export, Path(folder)).result()
            read_s, _, peak_mb = pool.submit(measure, path).result()
        print(f"1 GB of Apple Health XML: {read_s:.1f} s, {peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
