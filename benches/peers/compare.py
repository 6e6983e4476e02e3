#!/usr/bin/env python3
"""Runs sparse-mirt and its packaged peers on the same files, and prints time, memory and accuracy.

The peers are installed on first use, under the target folder: R mirt, mirtCAT, TAM, glmnet and qgraph from
conda-forge (this needs micromamba), and Python mirt and polyagamma from PyPI.
"""

import argparse
import functools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
ONE_THREAD = {"RAYON_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

# name: design, traits, our job, the peer, its job, the target ratio, whether on one thread
ROWS = {
    "explore-binary3": ("binary3", 3, "explore", "Python mirt", "dense", 750, False),
    "explore-graded3": ("graded3", 3, "explore", "Python mirt", "dense", 4000, False),
    "explore-binary5": ("binary5", 5, "explore", "R mirt MHRM", "dense", 2500, False),
    "explore-bfi": ("bfi", 5, "explore", "R mirt MHRM", "dense", 2500, False),
    "explore-binary10": ("binary10", 10, "explore", "R mirt MHRM", "dense", 2500, False),
    "confirm": ("binary5", 5, "confirm", "R mirt MHRM", "confirm", 3000, False),
    "stochastic-em": ("binary5", 5, "stochastic-em", "R mirt MHRM", "confirm", 200, False),
    "path": ("prenet1000", 3, "path", "Python mirt", "path", 200, False),
    "polya-gamma": ("one-item", 3, "polya-gamma", "Python polyagamma", "polya-gamma", 8.7, True),
    "map": ("binary5", 5, "map", "R mirt", "map", 3500, True),
    "adaptive": ("bank", 3, "adaptive", "R mirtCAT", "adaptive", 3000, True),
    "lasso": ("one-item", 3, "lasso", "R glmnet", "lasso", 10, True),
}
# The peer's name for the job: our bench and its flags, how our row begins, the peer, the target ratio
FITS = {
    "sat12": (("models", "--seeds", "1"), "sat12", "R mirt", 100),
    "mixed": (("models", "--seeds", "1"), "mixed", "R mirt", 100),
    "bifactor": (("models", "--seeds", "1"), "ability", "R mirt bfactor", 500),
    "scalar": (("groups", "--only", "real times"), "bfi N1 to N5", "R mirt", 100),
    "bias": (("groups", "--only", "8 by 0.8", "--seeds", "21"), "Two groups: 8 by 0.8", "R mirt DIF", 1000),
    "regression": (("groups", "--only", "regression"), "5,000 x 60", "TAM", 300),
}
NEED_DATA = ["explore-bfi", "fits", "questionnaires"]
OTHERS = ["fits", "questionnaires", "scale"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("rows", nargs="*", help=f"any of: {', '.join([*ROWS, *OTHERS])}. The default is all of them")
parser.add_argument("--data", type=Path, help="the folder of real data (see tests/fixtures/README.md), without which their rows are left out")
parser.add_argument("--seed", type=int, default=1, help="the seed of the simulated files")
parser.add_argument("--work", type=Path, default=ROOT / "target" / "peers", help="where peers, files and results are kept")
parser.add_argument("--reuse-peers", action="store_true", help="take the peers' results from an earlier run")
options = parser.parse_args()


def run(command, one_thread=False):
    """The command's last line of output, its wall time, and its peak memory in MiB."""
    environment = {**os.environ, **(ONE_THREAD if one_thread else {})}
    started = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, env=environment, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    kibibytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return (output.strip().splitlines() or [""])[-1], time.perf_counter() - started, kibibytes / 1024


@functools.cache
def programs():
    targets = ["--example", "explore", "--example", "confirm", "--example", "quadrature_study", "--bench", "jobs", "--bench", "questionnaires"]
    targets += ["--bench", "models", "--bench", "groups"]
    built = subprocess.check_output(["cargo", "build", "--release", "--message-format=json", *targets], cwd=ROOT, text=True)
    artifacts = [message for message in map(json.loads, built.splitlines()) if message.get("executable")]
    # Copies, so that a build during a long run changes nothing.
    (options.work / "bin").mkdir(parents=True, exist_ok=True)
    return {message["target"]["name"]: shutil.copy(message["executable"], options.work / "bin") for message in artifacts}


def rscript(name, *packages):
    prefix = options.work / name
    if not prefix.exists():
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", *packages], check=True, stdout=sys.stderr)
    return prefix / "bin" / "Rscript"


@functools.cache
def interpreter(language):
    if language == "R":
        return [rscript("r", "r-mirt=1.45.1", "r-mirtcat=1.12.2", "r-glmnet", "r-qgraph", "r-igraph", "r-jsonlite"), HERE / "peers.R"]
    prefix = options.work / "python"
    if not prefix.exists():
        subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
        subprocess.run([prefix / "bin" / "pip", "install", "-q", "mirt==1.2.0", "polyagamma==2.0.2"], check=True, stdout=sys.stderr)
    return [prefix / "bin" / "python", HERE / "peers.py"]


@functools.cache
def folder_of(design, seed=options.seed):
    folder = options.work / "data" / f"{design}-{seed}"
    if design == "bfi":
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(options.data / "bfi.csv", folder / "responses.csv")
    else:
        run([programs()["jobs"], "write", design, seed, folder])
    return folder


@functools.cache
def theirs(language, job, folder, traits, one_thread):
    kept = folder / f"{language}-{job}.json"
    if not (options.reuse_peers and kept.exists()):
        output, _, memory = run([*interpreter(language), job, folder, traits], one_thread)
        kept.write_text(json.dumps({**json.loads(output), "memory": memory}))
    return json.loads(kept.read_text())


def ours(job, folder, traits, one_thread=False, repeats=9):
    """The examples are timed as whole processes, from CSV to JSON."""
    if job not in ("explore", "confirm"):
        output, _, memory = run([programs()["jobs"], "time", job, folder], one_thread)
        return {**json.loads(output), "memory": memory}
    flags = ["--factors", traits] if job == "explore" else ["--pattern", folder / "pattern.csv"]
    command = [programs()[job], folder / "responses.csv", *flags, "--json", folder / "ours.json"]
    runs = [run([*command, "--seed", seed], one_thread) for seed in range(repeats)]
    result = json.loads((folder / "ours.json").read_text())
    return {**result, "seconds": statistics.median(run[1] for run in runs), "memory": max(run[2] for run in runs)}


def recovery(result, folder):
    (folder / "judged.json").write_text(json.dumps(result))
    return json.loads(run([programs()["jobs"], "judge", folder, folder / "judged.json"])[0])


def accuracy(our, their, folder):
    if "values" in our:
        return f"differ by at most {max(abs(a - b) for a, b in zip(our['values'], their['values'], strict=True)):.1g}"
    if not (folder / "truth.json").exists():
        return "no known truth"
    return " against ".join("CER {:.3f}, MSE {:.4f}".format(*recovery(result, folder)) for result in (our, their))


def duration(seconds):
    scale, unit = next((pair for pair in [(1, "s"), (1e-3, "ms"), (1e-6, "µs")] if seconds >= pair[0]), (1e-9, "ns"))
    return f"{seconds / scale:.3g} {unit}"


def table(*headings):
    print("\n| " + " | ".join(headings) + " |\n|" + "---|" * len(headings), flush=True)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def speed(names):
    table("Job", "Peer", "Peer's time", "Ours", "Ratio", "Target", "Peak MiB, ours / peer's", "Accuracy, ours against the peer's")
    for name in names:
        design, traits, job, peer, peer_job, target, one_thread = ROWS[name]
        folder = folder_of(design)
        their = theirs(peer.split()[0], peer_job, folder, traits, one_thread)
        our = ours(job, folder, traits, one_thread)
        ratio = their["seconds"] / our["seconds"]
        memory = f"{our['memory']:.0f} / {their['memory']:.0f}"
        row(name, peer, duration(their["seconds"]), duration(our["seconds"]), f"{ratio:,.{0 if ratio > 20 else 1}f}", target, memory, accuracy(our, their, folder))


def fits():
    folder = options.work / "data" / "fits"
    folder.mkdir(parents=True, exist_ok=True)

    @functools.cache
    def printed(bench, *flags):
        export = ["--export", folder] if bench == "groups" else []
        environment = {**os.environ, "SPARSE_MIRT_DATA": str(options.data)}
        return subprocess.check_output([programs()[bench], *flags, *export], env=environment, text=True)

    def our_seconds(command, start):
        return float(re.search(rf"^\| {re.escape(start)}.*?([\d.]+) ms", printed(*command), re.MULTILINE)[1]) / 1000

    our = {name: our_seconds(command, start) for name, (command, start, _, _) in FITS.items()}
    kept = folder / "R.json"
    if not (options.reuse_peers and kept.exists()):
        mixed = ROOT / "tests" / "fixtures" / "mixed.csv"
        by_mirt = run([interpreter("R")[0], HERE / "fits.R", folder / "bias.csv", options.data, mixed])[0]
        # TAM is built for a later R than this release of mirt.
        by_tam = run([rscript("r-tam", "r-tam", "r-sfsmisc", "r-mass"), HERE / "regression.R", folder / "regression.csv"])[0]
        kept.write_text(json.dumps({**json.loads(by_mirt), "regression": float(by_tam)}))
    their = json.loads(kept.read_text())
    table("Job", "Peer", "Peer's time", "Ours", "Ratio", "Target")
    for name, (_, _, peer, target) in FITS.items():
        row(name, peer, duration(their[name]), duration(our[name]), f"{their[name] / our[name]:,.0f}", target)


def explored(design, traits, *flags, repeats=3):
    """The median time of the `explore` example, its peak memory, and a few words on its result."""
    folder = folder_of(design)
    command = [programs()["explore"], folder / "responses.csv", "--factors", traits, "--json", folder / "ours.json", *flags]
    runs = [run(command) for _ in range(repeats)]
    result = json.loads((folder / "ours.json").read_text())
    words = f"CER {recovery(result, folder)[0]:.4f}" + ("" if result["status"] == "converged" else ", not converged")
    return statistics.median(run[1] for run in runs), max(run[2] for run in runs), words


def scale():
    def in_units(job, seconds, memory, words, most):
        # The unit is timed beside each job, since a shared machine's speed drifts.
        unit = ours("explore", folder_of("binary10"), 10)["seconds"]
        row(job, duration(seconds), f"{memory:.0f}", f"{seconds / unit:.1f} units of {duration(unit)}", f"{most} units", words)

    def in_times(job, large, small, most):
        row(job, duration(large[0]), f"{large[1]:.0f}", f"{large[0] / small[0]:.1f} times {duration(small[0])}", f"{most} times", large[2])

    table("Job", "Time", "Peak MiB", "Measured", "At most", "Result")
    in_units("64 traits, 256 items, 2,000 persons", *explored("sixty-four", 64, repeats=1), 40)
    in_units("500 persons, 30,000 items, 3 traits", *explored("models", 3, repeats=1), 60)
    in_units("150 items on 15 traits, with the report", *explored("long-test", 15, "--html", options.work / "report.html"), 8)
    chain = ours("explore-by-chain", folder_of("graded3"), 3)
    in_units("`graded3` by stochastic EM", chain["seconds"], chain["memory"], f"CER {recovery(chain, folder_of('graded3'))[0]:.4f}", 8)
    study = subprocess.check_output([programs()["quadrature_study"]], text=True).splitlines()
    grid = next(line for line in study if "Bock-Aitkin" in line).split("|")
    in_units("The quadrature study's fixed grid", float(grid[-2]), run([programs()["quadrature_study"]])[2], f"Log-likelihood {grid[2].strip()}", 5)
    in_times("30 answers each to 2,000 items, against a full table", explored("log", 5), explored("full", 5), 2)
    in_times("A million persons on `binary5`, against 100,000", explored("million", 5, repeats=1), explored("100k", 5), 10)
    scored = ours("score", folder_of("million-thirty"), 30)
    row("Scoring a million persons on 30 traits", duration(scored["seconds"]), f"{scored['memory']:.0f}", "", "1 GiB", "")

    one, two = (ours("explore", folder_of("binary10"), 10, one_thread)["seconds"] for one_thread in (True, False))
    print(f"\nOn `binary10`, {os.cpu_count()} threads are {one / two:.2f} times as fast as one.")
    print(f"A pass on one thread takes {duration(ours('pass', folder_of('binary10'), 10, True)['seconds'])} for each answer and point.")


def questionnaires():
    """Prints the tables of real questionnaires and of choosing the number of traits, and says whether all is met."""
    command = [programs()["questionnaires"], options.data, "--rscript", interpreter("R")[0]]
    met = subprocess.run(command, check=False).returncode == 0
    unit = ours("explore", folder_of("binary10"), 10)["seconds"]
    msscq = statistics.median(run([programs()["explore"], options.data / "keyed" / "msscq.csv"])[1] for _ in range(3))
    counting = ours("count", folder_of("thirty"), 30)
    exploring = ours("explore", folder_of("thirty"), 30, repeats=3)["seconds"]
    table("Job", "Time", "Against", "Ratio", "At most")
    row("msscq, with K chosen", duration(msscq), f"exploring `binary10`, {duration(unit)}", f"{msscq / unit:.1f}", 15)
    row(f"Choosing K on `thirty` ({counting['traits']})", duration(counting["seconds"]), f"exploring it, {duration(exploring)}", f"{counting['seconds'] / exploring:.2f}", 1)
    return met and msscq <= 15 * unit and counting["seconds"] <= exploring


chosen = options.rows or [name for name in [*ROWS, *OTHERS] if options.data or name not in NEED_DATA]
unknown = set(chosen) - {*ROWS, *OTHERS}
if unknown:
    parser.error(f"no such row: {', '.join(unknown)}")
if set(chosen) & set(NEED_DATA) and not options.data:
    parser.error(f"these need --data: {', '.join(NEED_DATA)}")
timed_rows = [name for name in chosen if name in ROWS]
programs()
if timed_rows:
    speed(timed_rows)
if "fits" in chosen:
    fits()
if "scale" in chosen:
    scale()
if "questionnaires" in chosen and not questionnaires():
    sys.exit("a target was missed")
